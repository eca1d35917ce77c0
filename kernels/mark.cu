// Does nothing, under a name of its own: it marks the end of a call in a trace.
extern "C" __global__ void adaptbench_mark() {}
