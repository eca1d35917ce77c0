// Host functions of each kind that cuda.build must find, and some that it must leave alone.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cstring>
#include <stdexcept>

struct Pair { int first, second; };
using Real = float;

extern "C" double dot(const Real* __restrict__ x, const Real* y, size_t n = 0) {
  const char* unbalanced = "}\"{{";
  double sum = unbalanced[0] == '{' ? 1'000 : 0;
  for (size_t i = 0; i < n; ++i) { sum += x[i] * y[i]; }
  return sum;
}

#define TWICE(name, T) extern "C" T name(T x) { return 2 * x; }
TWICE(twice_int, int)
TWICE(twice_word, uint64_t)

extern "C" size_t length(const char* text);
size_t length(const char* text) { return strlen(text); }

namespace outer::inner {
extern "C" {
int never_defined(int);
static int hidden() { return 1; }
float halves(__half a, __nv_bfloat16 b) noexcept { return hidden() * float(a) + float(b); }
void split(Pair pair, int& first, int* second) { first = pair.first, *second = pair.second; }
__global__ void kernel() {}
__device__ int on_device() { return 0; }
__host__ __device__ int on_both() { return 3; }
}
}  // namespace outer::inner

extern "C" size_t which_stream(int, cudaStream_t stream) { return reinterpret_cast<size_t>(stream); }
extern "C" void throws() { throw std::out_of_range("beyond"); }
extern "C" cudaError_t status(int code) { return static_cast<cudaError_t>(code); }
int mangled() { return 0; }
#if 0
extern "C" void absent() {}
#endif

// A file's macros must not reach the code that wraps it.
#define real float
#define Type float
#define function 1
