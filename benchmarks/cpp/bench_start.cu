// Notes when it is first called. It has the headers of a real CUB benchmark, which the cache must check.
#include <adaptbench.hpp>
#include <cub/device/device_reduce.cuh>
#include <thrust/device_vector.h>

#include <cstdio>

__global__ void idle() {}

void start(adaptbench::State& state) {
  bool is_first = true;
  state.run([&] {
    idle<<<1, 1, 0, state.stream()>>>();
    if (!is_first) return;
    is_first = false;
    timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    FILE* file = fopen("first_call", "a");
    fprintf(file, "%ld.%09ld\n", now.tv_sec, now.tv_nsec);
    fclose(file);
  });
}
ADAPTBENCH(start).setting("launches", 3);
