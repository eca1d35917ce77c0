#include <cub/device/device_scan.cuh>

#include <numeric>

#include "common.cuh"

template <class T>
void cub_scan(adaptbench::State& state) {
  const int n = state.get<int>("n");
  thrust::device_vector<T> in = random_items<T>(state, n, 2), out(n);
  state.set_items(n);
  state.add_reads<T>(n);
  state.add_writes<T>(n);
  run_cub(
      state,
      [&](void* storage, size_t& bytes) {
        return cub::DeviceScan::ExclusiveSum(storage, bytes, raw(in), raw(out), n, state.stream());
      },
      adaptbench::inputs(in), adaptbench::outputs(out), adaptbench::reference([&] {
        std::vector<T> items = to_host(in, n);
        std::exclusive_scan(items.begin(), items.end(), items.begin(), T{});
        return items;
      }));
}
ADAPTBENCH_TYPES(cub_scan, "T", int32_t, int64_t).axis("n", sizes()).tag("cub");
