"""Our engine behind the timers of Triton, FlashInfer, CuPy and Inductor."""
