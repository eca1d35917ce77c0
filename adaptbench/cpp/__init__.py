"""Building C++ with nvcc, and calling into the libraries that come of it."""
