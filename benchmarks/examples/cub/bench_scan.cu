#include <cub/device/device_scan.cuh>

#include <numeric>

#include "common.cuh"

template <class T>
void cub_scan(adaptbench::State& state) {
  const int n = state.get<int>("n");
  std::vector<T> items = random_items<T>(state, n, 2);
  thrust::device_vector<T> in = items, out(n);
  std::exclusive_scan(items.begin(), items.end(), items.begin(), T{});
  state.set_items(n);
  state.add_reads<T>(n);
  state.add_writes<T>(n);
  run_cub(
      state,
      [&](void* storage, size_t& bytes) {
        return cub::DeviceScan::ExclusiveSum(storage, bytes, raw(in), raw(out), n, state.stream());
      },
      [&] { return to_host(out, n) == items; });
}
ADAPTBENCH_TYPES(cub_scan, "T", int32_t, int64_t).axis("n", sizes()).tag("cub");
