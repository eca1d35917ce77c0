// Sums 1 + x + ... + x^terms by Horner's rule, for each x: one FMA a term, so compute-bound.
// `terms` is a multiple of 64, and each thread takes four values, whose chains overlap.
template <typename T>
__global__ void series(const T* x, T* y, unsigned long long count, int terms) {
    const unsigned long long first = 4 * ((unsigned long long)blockIdx.x * blockDim.x + threadIdx.x);
    if (first + 4 > count) return;
    T base[4], sum[4];
    for (int k = 0; k < 4; ++k) base[k] = x[first + k], sum[k] = 1;
    for (int done = 0; done < terms; done += 64) {
#pragma unroll
        for (int i = 0; i < 4 * 64; ++i) sum[i % 4] = fma(sum[i % 4], base[i % 4], T(1));
    }
    for (int k = 0; k < 4; ++k) y[first + k] = sum[k];
}
