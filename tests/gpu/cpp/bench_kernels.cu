// Kernels whose time or failure is known beforehand.
#include <adaptbench.hpp>
#include <thrust/device_vector.h>

#include <string>

using adaptbench::State;

__global__ void spin_for(unsigned long long ns) {
  unsigned long long started, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(started));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - started < ns);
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

ADAPTBENCH(fails).axis("how", {"refused", "late", "set-up", "thrust", "illegal"}).tag("fails");
ADAPTBENCH(spin).axis("own_stream", {false, true}).tag("works");
ADAPTBENCH(counted).tag("works");
