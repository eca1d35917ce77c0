#pragma once

typedef unsigned long long u64;

// Real time in nanoseconds, which unlike clock64() does not depend on the SM clock.
__device__ inline u64 now_ns() {
    u64 ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}
