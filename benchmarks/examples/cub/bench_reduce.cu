#include <cub/device/device_reduce.cuh>

#include <numeric>

#include "common.cuh"

template <class T>
void cub_reduce(adaptbench::State& state) {
  const int n = state.get<int>("n");
  const std::vector<T> items = random_items<T>(state, n, 2);  // zeros and ones, which a float sums exactly
  thrust::device_vector<T> in = items, out(1);
  state.set_items(n);
  state.add_reads<T>(n);
  state.add_writes<T>(1);
  run_cub(
      state,
      [&](void* storage, size_t& bytes) {
        return cub::DeviceReduce::Sum(storage, bytes, raw(in), raw(out), n, state.stream());
      },
      adaptbench::check([&] {
        return to_host(out, 1)[0] == static_cast<T>(std::accumulate(items.begin(), items.end(), 0.0));
      }));
}
ADAPTBENCH_TYPES(cub_reduce, "T", int32_t, float, double).axis("n", sizes()).tag("cub");
