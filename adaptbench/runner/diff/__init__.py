"""`adaptbench diff`: the working tree against a git revision, measured in turns."""
