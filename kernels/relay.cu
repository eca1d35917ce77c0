#include "timer.cuh"

// A gate in the middle of a timed call (see gate.cu). It adds the time that it held the stream to flags[3],
// so that the host can take it off again.
extern "C" __global__ void adaptbench_relay(volatile u64* flags, u64 ticket, u64 limit_ns) {
    const u64 started = now_ns();
    const u64 waited_before = flags[3];
    while (flags[0] < ticket) {
        if (now_ns() - started > limit_ns) {
            flags[1] = ticket;
            break;
        }
    }
    flags[3] = waited_before + (now_ns() - started);
    __threadfence_system();
}
