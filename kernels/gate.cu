#include "timer.cuh"

// Holds the stream until the host has released this ticket, so that what the host queues behind it runs
// with no gaps. `flags` is mapped host memory: the host writes [0], and a gate that gives up writes [1].
// Tickets only rise, so no flag is ever reset while a gate might be reading it.
// Every gate leaves its number among the context's launches in [2].
extern "C" __global__ void adaptbench_gate(volatile u64* flags, u64 ticket, u64 limit_ns) {
    u64 launch;
    asm volatile("mov.u64 %0, %%gridid;" : "=l"(launch));
    flags[2] = launch;
    const u64 started = now_ns();
    while (flags[0] < ticket) {
        if (now_ns() - started > limit_ns) {
            flags[1] = ticket;
            __threadfence_system();
            return;
        }
    }
}
