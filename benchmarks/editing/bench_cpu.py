"""The same for the host, which spins for a time that follows STEPS. It is copied and run."""

import time

import numpy  # noqa: F401  # for a fork server to import

import adaptbench as ab

STEPS = 1000


@ab.benchmark(device="cpu", axes={"n": [100, 200, 400]})
def chain(state: ab.State, n: int) -> None:
    def spin() -> None:
        end = time.perf_counter_ns() + n * STEPS
        while time.perf_counter_ns() < end:
            pass

    state.run(spin)
