"""From CUDA C++ to a kernel that can be launched."""
