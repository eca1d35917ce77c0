"""CUPTI and NVBench on the lambdas of the example suite."""

from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.cpp.lambdas import Call, with_lambdas
from benchmarks.fresh import Row, failure
from benchmarks.launching import machine
from benchmarks.peers import nvbench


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

    with_lambdas(Path(suite), pattern, use)
    yield from ({"name": name, **row} for name, row in rows.items())
