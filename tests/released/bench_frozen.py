"""The benchmarks behind the frozen host files."""

import os
import signal

import adaptbench as ab


@ab.benchmark(
    axes={"impl": {"sum": sum, "max": max}, "n": [10, 1000]},
    baseline={"impl": "sum"},
    options={"start": 0},
    tags="small",
    device="cpu",
)
def total(state, impl, n, start):
    values = list(range(start, start + n))
    state.set_items(n)
    state.add_reads(8 * n)
    state.add_writes(8)
    state.add_flops(n, "float64")
    state.run(lambda: {"sum": sum, "max": max}[impl](values))


@ab.benchmark(axes={"outcome": ["skips", "fails", "größe ±"]}, tags="small", device="cpu")
def odd(state, outcome):
    if outcome == "skips":
        state.skip("not here")
    state.run(lambda: sum(range(50)), check=lambda: outcome != "fails")


@ab.benchmark(axes={"n": range(110)}, tags="long", device="cpu", launches=3)
def sweep(state, n):
    if str(n) == os.environ.get("KILL_AT"):
        os.killpg(os.getpgid(int(os.environ["SUPERVISOR"])), signal.SIGKILL)
    state.run(lambda: sum(range(n)))
