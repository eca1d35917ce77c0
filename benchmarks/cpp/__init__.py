"""C++ benchmarks beside CUPTI and NVBench, and what building and loading them costs."""
