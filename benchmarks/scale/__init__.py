"""The sections of benchmarks.scaling."""
