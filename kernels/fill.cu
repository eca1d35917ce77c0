// Fills a buffer with hashed bits under a mask. Zeros would let a card compress them or draw less power.
extern "C" __global__ void adaptbench_fill(unsigned* data, unsigned long long count, unsigned keep, unsigned set) {
    const unsigned long long stride = (unsigned long long)gridDim.x * blockDim.x;
    for (unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += stride) {
        unsigned bits = (unsigned)i * 2654435761u;
        bits = (bits ^ (bits >> 15)) * 2246822519u;
        data[i] = ((bits ^ (bits >> 13)) & keep) | set;
    }
}
