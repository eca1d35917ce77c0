// Copies 16 bytes a thread.
extern "C" __global__ void copy(const float4* from, float4* to, unsigned long long count) {
    const unsigned long long i = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) to[i] = from[i];
}
