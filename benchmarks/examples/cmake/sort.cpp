#include <adaptbench.hpp>

#include <algorithm>
#include <vector>

void host_sort(adaptbench::State& state) {
  std::vector<unsigned> shuffled(state.get<size_t>("n")), keys;
  for (size_t i = 0; i < shuffled.size(); ++i) shuffled[i] = i * 2654435761u;
  state.set_items(shuffled.size());
  state.run([&] { std::sort(keys.begin(), keys.end()); },
            adaptbench::reset([&] { keys = shuffled; }),
            adaptbench::check([&] { return std::is_sorted(keys.begin(), keys.end()); }));
}
ADAPTBENCH(host_sort).axis("n", {1 << 10, 1 << 14}).device("cpu");
