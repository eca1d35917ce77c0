// What the CUB benchmarks share.
#pragma once

#include <adaptbench.hpp>
#include <thrust/device_vector.h>

#include <cstdint>
#include <vector>

inline auto sizes() { return adaptbench::powers_of_two(16, 24, 4); }

// Random whole numbers from 0 to limit - 1. The host makes them, so that it can also work out the answer.
template <class T>
std::vector<T> random_items(adaptbench::State& state, int n, uint64_t limit) {
  std::vector<T> items(n);
  uint64_t bits = state.seed();
  for (T& item : items) {
    bits = bits * 6364136223846793005u + 1442695040888963407u;
    item = static_cast<T>((bits >> 32) * limit >> 32);
  }
  return items;
}

template <class T>
T* raw(thrust::device_vector<T>& items) { return thrust::raw_pointer_cast(items.data()); }

template <class T>
std::vector<T> to_host(const thrust::device_vector<T>& items, size_t count) {
  std::vector<T> copy(count);
  thrust::copy_n(items.begin(), count, copy.data());
  return copy;
}

// A CUB algorithm is called once to size its temporary storage, and from then on with it.
template <class Algorithm, class... Hooks>
void run_cub(adaptbench::State& state, Algorithm algorithm, Hooks... hooks) {
  size_t bytes = 0;
  algorithm(nullptr, bytes);
  thrust::device_vector<char> storage(bytes);
  state.run([&] { return algorithm(raw(storage), bytes); }, hooks...);
}
