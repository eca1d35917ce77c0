"""NVBench through cuda-bench. It runs all that is registered in one go, once in a process."""

import json
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from benchmarks.fresh import Row
from benchmarks.peers.workloads import Call, throwaway


class _CurrentStream:
    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, torch.cuda.current_stream().cuda_stream


def measure(calls: Mapping[str, Call], *, entropy: bool, cap_secs: float) -> dict[str, Row]:
    """Return each workload's figures. The quick criterion, entropy, is never capped."""
    from cuda import bench

    walls: dict[str, float] = {}

    def register(key: str, call: Call) -> None:
        def benchmark(state: Any) -> None:
            state.set_stream(_CurrentStream())
            start = time.perf_counter()
            # Only the cold measurement is compared, so the batched one must not cost it wall time.
            state.exec(lambda launch: call(), batched=False)
            walls[key] = time.perf_counter() - start

        bench.register(benchmark).set_name(key)

    names = {f"workload_{index}": name for index, name in enumerate(calls)}
    register("throwaway", throwaway())
    for key, name in names.items():
        register(key, calls[name])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "nvbench.json")
        options = ["--stopping-criterion", "entropy"] if entropy else ["--timeout", str(cap_secs)]
        device = str(torch.cuda.current_device())
        bench.run_all_benchmarks(["nvbench", "--quiet", "--json", str(path), "--devices", device, *options])
        states = {each["name"]: each["states"][0] for each in json.loads(path.read_text())["benchmarks"]}
    return {name: _figures(states[key], walls.get(key)) for key, name in names.items()}


def _figures(state: Row, wall_secs: float | None) -> Row:
    values = {
        summary["tag"]: item["value"]
        for summary in state["summaries"] or ()
        for item in summary.get("data") or ()
        if item["name"] == "value"
    }
    if wall_secs is None or "nv/cold/time/gpu/median" not in values:
        return {"error": f"NVBench gave no time: {state.get('skip_reason')}"}
    return {
        "secs": float(values["nv/cold/time/gpu/median"]),
        "mean_secs": float(values["nv/cold/time/gpu/mean"]),
        "samples": int(values["nv/cold/sample_size"]),
        "wall_secs": wall_secs,
        "capped": wall_secs >= float(state["timeout"]),
    }
