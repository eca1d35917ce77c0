// Kernels whose time or failure is known beforehand.
#include <adaptbench.hpp>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <unistd.h>

#include <string>

using adaptbench::State;

__device__ void pause_for(unsigned long long ns) {
  unsigned long long started, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(started));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - started < ns);
}
__global__ void spin_for(unsigned long long ns) { pause_for(ns); }
template <class T>
__global__ void negate(const T* in, T* out, int wrong_at) {
  out[threadIdx.x] = T(threadIdx.x == wrong_at ? 99.f : -float(in[threadIdx.x]));
}
__global__ void finish(int* is_done) {
  pause_for(*is_done ? 10'000 : 1'000'000);
  *is_done = 1;
}
__global__ void add_one(int* counter) { ++*counter; }

void spin(State& state) {
  cudaStream_t own;
  cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
  if (state.get<bool>("own_stream")) state.set_stream(own);
  state.run([&] { spin_for<<<1, 1, 0, state.stream()>>>(100'000); });
  cudaStreamDestroy(own);
}

void fails(State& state) {
  const std::string how = state.get<std::string>("how");
  thrust::device_vector<int> counter(1);
  int* address = how == "illegal" ? nullptr : thrust::raw_pointer_cast(counter.data());
  if (how == "set-up") add_one<<<1, 2048>>>(address);
  if (how == "thrust") counter.resize(size_t{1} << 40);
  int calls = 0;
  state.run([&] {
    const bool refused = how == "refused" || (how == "late" && ++calls == 8);
    add_one<<<1, refused ? 2048 : 1, 0, state.stream()>>>(address);
  });
}

void counted(State& state) {
  thrust::device_vector<int> counter(1);
  int* address = thrust::raw_pointer_cast(counter.data());
  state.run([&] { add_one<<<1, 1, 0, state.stream()>>>(address); },
            adaptbench::reset([&] { return cudaMemsetAsync(address, 0, sizeof(int), state.stream()); }),
            adaptbench::check([&] { return counter[0] == 1; }));
}

template <class T>
void negated(State& state) {
  const std::string how = state.get<std::string>("how");
  thrust::host_vector<T> items(256);
  for (int i = 0; i < 256; ++i) items[i] = T(float(i * 37 % 101 - 50));
  thrust::device_vector<T> in = items, stale = items, out(256), expected(256);
  T *from = (how == "stored" ? stale : in).data().get(), *to = out.data().get();
  if (how == "pinned") cudaMallocHost(&to, 256 * sizeof(T));
  auto call = [&] { negate<<<1, 256, 0, state.stream()>>>(from, to, how == "wrong" ? 42 : -1); };
  auto on_gpu = adaptbench::reference([&] {
    negate<<<1, 256>>>(in.data().get(), expected.data().get(), -1);
    return adaptbench::array(expected.data(), 256);
  });
  state.run(call, adaptbench::inputs(in), adaptbench::outputs(adaptbench::array(to, 256)), on_gpu);
  if (how == "pinned") cudaFreeHost(to);
}

void host_copy(State& state) {
  thrust::host_vector<float> items(256);
  for (int i = 0; i < 256; ++i) items[i] = i * 37 % 101;
  thrust::device_vector<float> in = items, out(256);
  state.run([&] { negate<<<1, 256, 0, state.stream()>>>(in.data().get(), out.data().get(), -1); },
            adaptbench::inputs(in, items), adaptbench::outputs(out), adaptbench::reference([&] {
              thrust::host_vector<float> expected = items;
              for (float& item : expected) item = -item;
              return expected;
            }));
}

void in_place(State& state) {
  const std::string how = state.get<std::string>("how");
  thrust::device_vector<int> is_done(1);
  auto call = [&] {
    finish<<<1, 1, 0, state.stream()>>>(is_done.data().get());
    if (how == "waits") cudaStreamSynchronize(state.stream());
  };
  if (how == "named") state.run(call, adaptbench::inputs(is_done));
  else state.run(call);
}

// Its first call is slow after every set-up, and yet it leaves nothing over.
void slow_start(State& state) {
  float* items = nullptr;
  const size_t bytes = 64 << 20;
  cudaMalloc(&items, bytes);
  bool has_handle = false;
  state.run([&] {
    if (!std::exchange(has_handle, true)) usleep(2000);
    for (size_t start = 0; start < bytes / sizeof(float); start += 1 << 20)
      negate<<<1, 256, 0, state.stream()>>>(items + start, items + start + 256, -1);
  });
  cudaFree(items);
}

ADAPTBENCH_TYPES(negated, "T", int64_t, float, __half, __nv_bfloat16)
    .axis("how", {"right", "pinned", "wrong", "stored"}).tag("reference");
ADAPTBENCH(host_copy).tag("reference");
ADAPTBENCH(in_place).axis("how", {"bare", "waits", "named"}).tag("leftovers");
ADAPTBENCH(slow_start).tag("leftovers");
ADAPTBENCH(fails).axis("how", {"refused", "late", "set-up", "thrust", "illegal"}).tag("fails");
ADAPTBENCH(spin).axis("own_stream", {false, true}).tag("works");
ADAPTBENCH(counted).tag("works");
