// Thrust's algorithms, which allocate, wait and free, each beside the CUB call that launches its kernels.
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

extern "C" void thrust_reduce(const float* x, int n, cudaStream_t stream) {
  thrust::reduce(thrust::cuda::par.on(stream), x, x + n);
}
extern "C" cudaError_t cub_reduce(const float* x, float* y, int n, void* storage, size_t bytes, cudaStream_t stream) {
  return cub::DeviceReduce::Reduce(storage, bytes, x, y, n, cuda::std::plus<float>(), 0.0f, stream);
}

extern "C" void thrust_scan(const float* x, float* y, int n, cudaStream_t stream) {
  thrust::inclusive_scan(thrust::cuda::par.on(stream), x, x + n, y);
}
extern "C" cudaError_t cub_scan(const float* x, float* y, int n, void* storage, size_t bytes, cudaStream_t stream) {
  return cub::DeviceScan::InclusiveSum(storage, bytes, x, y, n, stream);
}
