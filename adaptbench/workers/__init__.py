"""Where a round is measured: in this process, or in a child that is forked for it."""
