"""Whether wrong kernels are caught and honest ones pass, and what that costs."""
