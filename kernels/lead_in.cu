// Runs between the start event and the launch. The GPU prepares a launch while the kernel before it runs,
// and how long that takes depends on the kernel's parameters and shared memory. Behind this short spin the
// preparation is hidden, so every kernel meets the same overhead as the empty one that measures it.
extern "C" __global__ void adaptbench_lead_in(long long cycles) {
    const long long started = clock64();
    while (clock64() - started < cycles) {
    }
}
