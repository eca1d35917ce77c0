#include <adaptbench.hpp>

void fill(adaptbench::State& state) {
  void* bytes = nullptr;
  cudaMalloc(&bytes, state.size());
  state.add_writes(state.size());
  state.run([&] { return cudaMemsetAsync(bytes, 1, state.size(), state.stream()); });
  cudaFree(bytes);
}
ADAPTBENCH(fill);
