"""One fresh process: build the workloads, then time them with each of its tools."""

import re
import time
from collections.abc import Iterator, Sequence

import torch

from benchmarks.fresh import Row, failure
from benchmarks.launching import machine
from benchmarks.peers import nvbench
from benchmarks.peers.timers import timer, use_checkout
from benchmarks.peers.workloads import SETS, Call, throwaway

MOST_FAILURES = 3  # a tool that fails this often will fail on the rest too, and perhaps slowly


def measure(
    tools: Sequence[str], sets: Sequence[str], pattern: str, cap_secs: float, checkout: str | None
) -> Iterator[Row]:
    if checkout:
        use_checkout(checkout)
    yield {"machine": machine()}
    calls, homes = {}, {}
    for home in sets:
        for name, build in SETS[home].items():
            if not re.search(pattern, name):
                continue
            try:
                torch.manual_seed(0)
                call = build()
                for _ in range(2):
                    call()
                torch.cuda.synchronize()
                calls[name], homes[name] = call, home
            except Exception as error:
                yield {"workload": name, **failure(error)}
    for tool in tools:
        try:
            for name, figures in _figures(tool, calls, cap_secs):
                yield {"tool": tool, "set": homes[name], "workload": name, **figures}
        except Exception as error:
            yield {"tool": tool, **failure(error)}


def _figures(tool: str, calls: dict[str, Call], cap_secs: float) -> Iterator[tuple[str, Row]]:
    if tool.startswith("nvbench"):
        yield from nvbench.measure(calls, entropy=tool == "nvbench-entropy", cap_secs=cap_secs).items()
        return
    time_call = timer(tool, cap_secs)
    time_call(throwaway())
    failures = 0
    for name, call in calls.items():
        torch.cuda.synchronize()
        start = time.perf_counter()
        try:
            figures = time_call(call) | {"wall_secs": time.perf_counter() - start}
        except Exception as error:
            figures = failure(error)
            failures += 1
        yield name, figures
        if failures == MOST_FAILURES:
            return
