#include <cuda_fp16.h>

__global__ void scale_each(float* x, float by, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= by;
}
__global__ void copy_each(const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = x[i];
}

extern "C" void scale(float* x, __half by, int n, int block, cudaStream_t stream) {
  scale_each<<<(n + block - 1) / block, block, 0, stream>>>(x, __half2float(by), n);
}
extern "C" void copy(const float* x, float* y, int n, cudaStream_t stream) {
  copy_each<<<n / 256, 256, 0, stream>>>(x, y);
}
