"""How each tool is called: with its defaults, but asked for the median."""

import sys
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.fresh import Row
from benchmarks.peers.tools import OTHERS, REFERENCES, TOOLS
from benchmarks.peers.workloads import Call

_KEPT = ("warnings", "noise_percent", "noise_timeout", "calls", "correction", "method", "telemetry")
_COSTS = ("host_secs", "loop_secs", "writeback_secs", "first_call_secs", "peak_memory_bytes")


def timer(tool: str, cap_secs: float) -> Callable[[Call], Row]:
    """Return a function from a workload to its "secs", and whatever else the tool tells."""
    if tool in REFERENCES.values():
        return lambda call: _reference().measure(call, TOOLS[tool].flush)
    timers: dict[str, Callable[[Call], Row]] = {
        "adaptbench": _adaptbench,
        "adaptbench-hot": partial(_adaptbench, hot=True),
        "adaptbench-do_bench": _our_do_bench,
        "adaptbench-cupti": partial(_adaptbench, timer="cupti"),
        "primbench": partial(_adaptbench, preset="primbench"),
        "do_bench": partial(_triton, "do_bench"),
        "do_bench_cudagraph": partial(_triton, "do_bench_cudagraph"),
        "torch": _torch,
        "cupyx": partial(_cupyx, cap_secs),
    }
    return (timers | {other: timers[ours] for ours, other in OTHERS.items()})[tool]


def use_checkout(folder: str) -> None:
    """Make `import adaptbench` mean that checkout in this process. Only its public names are used."""
    sys.path.insert(0, folder)
    import adaptbench

    if Path(adaptbench.__file__).parent.parent != Path(folder):
        raise RuntimeError(f"adaptbench came from {adaptbench.__file__}, not from {folder}.")


@cache
def _reference() -> Any:
    from benchmarks.peers.reference import Reference

    return Reference()


def _adaptbench(call: Call, **settings: Any) -> Row:
    import adaptbench as ab

    return details(ab.measure(call, **settings).record)


def _our_do_bench(call: Call) -> Row:
    import adaptbench as ab

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        secs = ab.do_bench(call, return_mode="median") * 1e-3
    return {"secs": secs, "warnings": [{"code": str(each.message).partition(":")[0]} for each in caught]}


def details(record: Row) -> Row:
    """What is kept of one of adaptbench's results."""
    times = record["time_secs"]
    kept = {key: record[key] for key in (*_KEPT, "elapsed_secs")} | {key: record.get(key) for key in _COSTS}
    batches = record["timeline"]["time_secs"][-100:]
    return {"secs": times["median"], "ci95": times["ci95"], "batch_secs": batches, **kept}


def _triton(name: str, call: Call) -> Row:
    from triton import testing

    return {"secs": getattr(testing, name)(call, return_mode="median") * 1e-3}


def _torch(call: Call) -> Row:
    from torch.utils.benchmark import Timer

    return {"secs": Timer("call()", globals={"call": call}).blocked_autorange().median}


def _cupyx(cap_secs: float, call: Call) -> Row:
    from cupyx.profiler import benchmark

    # CuPy's current stream and PyTorch's are both the legacy default one.
    times = benchmark(call, name="call", max_duration=cap_secs).gpu_times
    return {"secs": float(np.median(times)), "samples": times.size, "capped": times.size < 10_000}
