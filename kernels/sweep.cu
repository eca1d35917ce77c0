// Reads a buffer. Through one larger than the L2 that leaves the cache cold and clean, where writing would
// leave it dirty and make the next kernel pay for the write-back.
extern "C" __global__ void adaptbench_sweep(uint4* data, unsigned long long count) {
    const unsigned long long stride = (unsigned long long)gridDim.x * blockDim.x;
    unsigned seen = 0;
    for (unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += stride) {
        const uint4 value = __ldcg(data + i);
        seen |= value.x ^ value.y ^ value.z ^ value.w;
    }
    // Never true of the buffers that we fill, but the compiler cannot know that and must keep the loads.
    if (seen == 0x5eed) data->x = seen;
}
