"""CUPTI and NVBench on the very lambdas that the example suite gives to state.run."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from adaptbench.suite.plan import Specialization, plan

from adaptbench.suite.discovery import discover
from benchmarks.fresh import Row, failure
from benchmarks.launching import machine
from benchmarks.peers import nvbench
from benchmarks.peers.workloads import Call


class _State:
    """Stands in for adaptbench's State, and hands the call to `take` in place of the engine."""

    stream = 0

    def __init__(self, specialization: Specialization, take: Callable[[Call], None]) -> None:
        self.size, self.seed = specialization.settings.size, specialization.settings.seed
        self.options, self._take = specialization.options, take
        self.set_items = self.add_reads = self.add_writes = lambda count: None

    def run(self, fn: Call, **hooks: Any) -> None:
        for _ in range(2):
            fn()
        self._take(fn)


def _with_calls(
    left: Sequence[Specialization], calls: dict[str, Call], use: Callable[[dict[str, Call]], None]
) -> None:
    """A lambda lives only within its benchmark, and NVBench wants all at once. So the benchmarks nest."""
    if not left:
        return use(calls)
    left[0].call(_State(left[0], lambda fn: _with_calls(left[1:], calls | {left[0].name: fn}, use)))


def measure(tool: str, suite: str, pattern: str, cap_secs: float) -> Iterator[Row]:
    torch.zeros(1, device="cuda")
    yield {"machine": machine()}
    rows: dict[str, Row] = {}

    def use(calls: dict[str, Call]) -> None:
        if tool != "reference":
            rows.update(nvbench.measure(calls, entropy=tool == "nvbench-entropy", cap_secs=cap_secs))
            return
        from benchmarks.peers.reference import Reference

        reference = Reference()
        for name, call in calls.items():
            try:
                rows[name] = {"secs": reference.measure(call, samples=60)["secs"]}
            except Exception as error:
                rows[name] = failure(error)

    _with_calls(plan(discover([Path(suite)]), {}, {"filter": pattern}, {}, []).specializations, {}, use)
    yield from ({"name": name, **row} for name, row in rows.items())
