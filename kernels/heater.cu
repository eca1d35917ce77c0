#include "timer.cuh"

// Keeps the FMA units busy for a fixed real time. The map is chaotic, so that the bits keep toggling.
extern "C" __global__ void adaptbench_heater(float* sink, u64 duration_ns) {
    const u64 started = now_ns();
    float x[8];
    for (int k = 0; k < 8; ++k) x[k] = 1e-4f * (threadIdx.x + 997 * k + 1);
    while (now_ns() - started < duration_ns) {
#pragma unroll
        for (int i = 0; i < 512; ++i) x[i % 8] = fmaf(x[i % 8], x[i % 8], -1.9f);
    }
    float total = 0;
    for (int k = 0; k < 8; ++k) total += x[k];
    if (total > 100) *sink = total;  // never, since |x| < 2
}
