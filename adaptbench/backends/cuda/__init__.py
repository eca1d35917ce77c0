"""The CUDA back end: the only code that imports the bindings or NVML."""
