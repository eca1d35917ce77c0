"""The suite that benchmarks.decisions runs again and again. It imports no framework, so it starts quickly."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import adaptbench as ab
from adaptbench import cuda

SOURCE = Path(__file__).parent.parent / "kernels.cu"
BLOCK, FMA_BLOCKS = 256, 528
LONG_US = 20

# The cycles, float4s or steps that take an H100 about a microsecond. On another card only the sizes shift.
WORK_PER_US = {"spin": 2000, "copy": 100_000, "read": 200_000, "fma": 60}


def launchers(kind: str, us: int, *extra_percents: float) -> list[Callable[[], None]]:
    """Bind a kernel of about `us` microseconds once for each amount of extra work, on the same buffers."""
    amounts = [round(WORK_PER_US[kind] * us * (1 + percent / 100)) for percent in extra_percents]
    if kind == "spin":
        return [cuda.compile(SOURCE, "spin_cycles").bind(n, grid=1, block=1) for n in amounts]
    if kind == "fma":
        kernel, sink = cuda.compile(SOURCE, "fma_chains"), cuda.empty(1, np.float32)
        return [kernel.bind(sink, n, grid=FMA_BLOCKS, block=BLOCK) for n in amounts]
    # Neither kernel's time depends on the values, so the buffers are left as they come.
    kernel, source = cuda.compile(SOURCE, f"{kind}_quads"), cuda.empty(4 * max(amounts), np.float32)
    target = cuda.empty(source.size if kind == "copy" else 1, np.float32)
    return [kernel.bind(source, target, n, grid=-(-n // BLOCK), block=BLOCK) for n in amounts]


@ab.benchmark(axes={"kind": list(WORK_PER_US), "us": [2, 8, 25, 100, 400]}, options={"extra_percent": 0.0})
def kernel(state: ab.State, kind: str, us: int) -> None:
    # The short kernels never change, so that a slowdown must be found among unchanged results.
    (launch,) = launchers(kind, us, state.options["extra_percent"] if us >= LONG_US else 0)
    state.run(launch)


def rank(trials: int) -> Iterator[dict[str, Any]]:
    """ab.compare on each long kernel: against 1% more work `trials` times, and once against itself."""
    ab.measure(*launchers("spin", 50, 0))
    for extra_percent in [1] * trials + [0]:
        for kind in WORK_PER_US:
            for us in (25, 100):
                a, b = launchers(kind, us, 0, extra_percent)
                start = time.perf_counter()
                ranking = ab.compare({"a": a, "b": b})
                yield {
                    "wall_secs": time.perf_counter() - start,
                    "name": f"{kind} {us} µs",
                    "extra_percent": extra_percent,
                    "decided": bool(ranking.decided),
                    "fastest": ranking.fastest,
                    "verdict": ranking.verdicts["b"],
                    "ratio": ranking.ratios["b"],
                    "secs": [ranking.results[name].seconds for name in "ab"],
                    "ci95": [list(ranking.results[name].ci95) for name in "ab"],
                }
