"""Host code, before and after a benchmark that leaves a busy thread behind."""

import threading
import time

import adaptbench as ab


def work() -> None:
    for _ in range(20):
        sum(range(1000))
        time.sleep(0)  # lets go of the interpreter's lock, as NumPy and I/O do


def spin(until: float) -> None:
    while time.monotonic() < until:
        pass


@ab.benchmark(axes={"step": ["before", "leaving a thread", "after"]}, device="cpu", noise_timeout_secs=0.5)
def host(state: ab.State, step: str) -> None:
    state.run(work)
    if step == "leaving a thread":
        threading.Thread(target=spin, args=(time.monotonic() + 10,), daemon=True).start()
