#include <cub/device/device_select.cuh>

#include "common.cuh"

template <class T>
struct Below {
  T limit;
  __host__ __device__ bool operator()(T item) const { return item < limit; }
};

template <class T>
void cub_select(adaptbench::State& state) {
  const int n = state.get<int>("n");
  const Below<T> wanted{state.get<T>("percent")};
  std::vector<T> items = random_items<T>(state, n, 100);
  thrust::device_vector<T> in = items, out(n);
  thrust::device_vector<int> count(1);
  int kept = 0;
  for (const T item : items) {
    items[kept] = item;
    kept += wanted(item);
  }
  items.resize(kept);
  state.set_items(n);
  state.add_reads<T>(n);
  state.add_writes<T>(kept);
  run_cub(
      state,
      [&](void* storage, size_t& bytes) {
        return cub::DeviceSelect::If(storage, bytes, raw(in), raw(out), raw(count), n, wanted, state.stream());
      },
      adaptbench::check([&] { return to_host(count, 1)[0] == kept && to_host(out, kept) == items; }));
}
ADAPTBENCH_TYPES(cub_select, "T", int32_t, double).axis("n", sizes()).option("percent", 50).tag("cub");
