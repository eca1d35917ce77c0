"""Where a callable runs and is timed: on a CUDA GPU, or on the host."""
