// The hand-written workloads, and the two kernels of the CUPTI reference. Every loop is bounded.

__device__ unsigned long long now_ns() {
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// The store all but never happens, and keeps the compiler from removing the load.
__device__ void read_quad(const float4* in, float* sink, int quads) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= quads) return;
    float4 v = in[i];
    if (v.x + v.y + v.z + v.w == -12345.0f) *sink = v.x;
}

extern "C" __global__ void spin_cycles(int cycles) {
    long long start = clock64();
    while (clock64() - start < cycles) {}
}

extern "C" __global__ void spin_ns(int ns) {
    unsigned long long start = now_ns();
    while (now_ns() - start < ns) {}
}

extern "C" __global__ void copy_quads(const float4* in, float4* out, int quads) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < quads) out[i] = in[i];
}

extern "C" __global__ void read_quads(const float4* in, float* sink, int quads) {
    read_quad(in, sink, quads);
}

extern "C" __global__ void fma_chains(float* sink, int steps) {
    float a = threadIdx.x, b = a + 1, c = a + 2, d = a + 3;
#pragma unroll 8
    for (int i = 0; i < steps; i++) {
        a = fmaf(a, 0.999f, 0.5f);
        b = fmaf(b, 0.999f, 0.5f);
        c = fmaf(c, 0.999f, 0.5f);
        d = fmaf(d, 0.999f, 0.5f);
    }
    if (a + b + c + d == -12345.0f) *sink = a;
}

// Notes when it started and ended. It only stores, so that it never waits for memory.
extern "C" __global__ void stamped_spin(unsigned long long* stamps, int cycles) {
    unsigned long long started = now_ns();
    long long start = clock64();
    while (clock64() - start < cycles) {}
    stamps[1] = now_ns();
    stamps[0] = started;
}

// The same as read_quads, under a name that tells it from a workload in CUPTI's records.
extern "C" __global__ void reference_sweep(const float4* in, float* sink, int quads) {
    read_quad(in, sink, quads);
}

// Holds the stream until the host sets `flag`, which is in pinned host memory.
extern "C" __global__ void reference_gate(const volatile int* flag, int limit_ns) {
    unsigned long long start = now_ns();
    while (*flag == 0 && now_ns() - start < limit_ns) {}
}
