#include <cub/device/device_radix_sort.cuh>

#include <algorithm>
#include <numeric>

#include "common.cuh"

// The same for any order of the same keys, and quicker to work out than their order.
template <class T>
uint64_t fingerprint(const std::vector<T>& keys) {
  return std::accumulate(keys.begin(), keys.end(), uint64_t{}, [](uint64_t sum, T key) {
    const uint64_t mixed = static_cast<uint64_t>(key) * 0x9e3779b97f4a7c15u;
    return sum + (mixed ^ mixed >> 29);
  });
}

template <class T>
void cub_radix_sort(adaptbench::State& state) {
  const int n = state.get<int>("n");
  const std::vector<T> keys = random_items<T>(state, n, uint64_t{1} << 32);
  thrust::device_vector<T> in = keys, out(n);  // The input stays unsorted, so no reset is needed.
  state.set_items(n);
  state.add_reads<T>(n);
  state.add_writes<T>(n);
  run_cub(
      state,
      [&](void* storage, size_t& bytes) {
        return cub::DeviceRadixSort::SortKeys(storage, bytes, raw(in), raw(out), n, 0, 8 * sizeof(T),
                                              state.stream());
      },
      adaptbench::check([&] {
        const std::vector<T> sorted = to_host(out, n);
        return std::is_sorted(sorted.begin(), sorted.end()) && fingerprint(sorted) == fingerprint(keys);
      }));
}
ADAPTBENCH_TYPES(cub_radix_sort, "T", uint32_t, float).axis("n", sizes()).tag("cub");
