// Stands in for the callable, to show what the timer costs by itself.
extern "C" __global__ void adaptbench_empty() {}
