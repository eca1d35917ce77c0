#include "timer.cuh"

// Watches real time for a while and writes the longest jump. The GPU shares itself among processes in time
// slices, so a long jump means that this kernel was set aside for somebody else's work.
extern "C" __global__ void adaptbench_listen(volatile u64* longest_ns, u64 duration_ns) {
    const u64 started = now_ns();
    u64 longest = 0;
    for (u64 before = started; before - started < duration_ns;) {
        const u64 now = now_ns();
        longest = max(longest, now - before);
        before = now;
    }
    *longest_ns = longest;
}
