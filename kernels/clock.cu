#include "timer.cuh"

// Counts SM cycles against real time. NVML reports a fall of the clock about 0.1 s late; this has no lag.
// It writes the middle of three readings in kHz, since a switch to another process can spoil one.
extern "C" __global__ void adaptbench_clock(volatile u64* khz, u64 window_ns) {
    u64 readings[3];
    // Every window starts and ends on a tick, so a coarse timer adds no error.
    u64 from = now_ns();
    for (const u64 before = from; from == before;) from = now_ns();
    long long cycles = clock64();
    for (int i = 0; i < 3; ++i) {
        u64 to = from;
        while (to - from < window_ns) to = now_ns();
        const long long later = clock64();
        readings[i] = (later - cycles) * 1000000 / (to - from);
        from = to;
        cycles = later;
    }
    *khz = max(min(readings[0], readings[1]), min(max(readings[0], readings[1]), readings[2]));
}
