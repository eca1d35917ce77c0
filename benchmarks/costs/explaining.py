"""What the traced pass and the counters cost, what they leave behind, and the counters beside ncu's."""

import csv
import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import median
from typing import Any
from unittest import mock

import torch

import adaptbench as ab
from adaptbench.backends.cuda import backend
from adaptbench.backends.cuda.profiling.kernels import trace_kernels
from benchmarks.costs.rows import row
from benchmarks.fresh import ROOT, Row, environment
from benchmarks.output import at_most, within
from benchmarks.peers.workloads import SETS, Call, throwaway

WORKLOADS = SETS["ten"] | SETS["library"]
LARGE = ("copy 512 MiB", "GEMM 4096³", "GEMV", "transpose")  # one kernel each, and far larger than the L2
NCU_METRICS = {
    "dram_read_bytes": "dram__bytes_read.sum",
    "dram_write_bytes": "dram__bytes_write.sum",
    "l2_hit_percent": "lts__t_sector_hit_rate.pct",
    "achieved_occupancy_percent": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "sm_throughput_percent": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "memory_throughput_percent": "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed",
    "occupancy_percent": "sm__maximum_warps_per_active_cycle_pct",
}


def traced_pass() -> Iterator[Row]:
    calls = {name: make() for name, make in WORKLOADS.items()}
    took: list[float] = []

    def timed(*arguments: Any) -> Any:
        began = time.perf_counter()
        found = trace_kernels(*arguments)
        took.append(time.perf_counter() - began)
        return found

    _, before = ([ab.measure(call) for call in calls.values()] for _ in range(2))
    with mock.patch.object(backend, "trace_kernels", timed):
        ab.measure(throwaway(), trace_kernels=True)
        *_, traced = ([ab.measure(call, trace_kernels=True) for call in calls.values()] for _ in range(3))
    passes = [median(took[1 + index :: len(calls)]) for index in range(len(calls))]
    after = [ab.measure(call) for call in calls.values()]
    for name, result, secs in zip(calls, traced, passes, strict=True):
        kernels = result.record["kernels"]
        times = {"µs": result.seconds * 1e6, "kernels' µs": sum(k["time_secs"] for k in kernels) * 1e6}
        line = {"traced": name, "pass, ms": f"{secs * 1e3:.1f}", "kernels": str(len(kernels))}
        yield row(line | {heading: f"{us:.2f}" for heading, us in times.items()})
    loading = f"(and {took[0] * 1e3:.0f} ms for a process's first)"
    yield row(at_most("the longest traced pass", max(passes) * 1e3, 20, "{:.1f} ms", loading))
    for what, figure, share in (("GPU", "seconds", 0.01), ("host", "host_seconds", 0.03)):
        ratio = median(
            getattr(new, figure) / getattr(old, figure) for old, new in zip(before, after, strict=True)
        )
        yield row(within(f"{what} time after tracing, the median", ratio, 1, share, "{:.3f}", "as before"))


def counters() -> Iterator[Row]:
    theirs = _by_ncu()
    extra_secs = []
    for name, expected in zip(LARGE, theirs, strict=True):
        call = WORKLOADS[name]()
        ab.measure(call)
        plain, counted = (ab.measure(call, counters=wanted).record for wanted in (False, True))
        extra_secs.append(counted["elapsed_secs"]["host"] - plain["elapsed_secs"]["host"])
        if not counted.get("counters"):
            raise RuntimeError(counted["warnings"])
        ours = counted["kernels"][0] | counted["counters"]
        cells = {key: f"{ours[key]:.4g} ({expected[metric]:.4g})" for key, metric in NCU_METRICS.items()}
        yield row({"ours (ncu's)": name} | {key.rpartition("_")[0]: cell for key, cell in cells.items()})
        moved = ours["dram_read_bytes"] + ours["dram_write_bytes"]
        truth = expected["dram__bytes_read.sum"] + expected["dram__bytes_write.sum"]
        yield row(within(f"DRAM bytes, {name}", moved / 1e6, truth / 1e6, 0.05, "{:.1f} MB", "ncu"))
    loading = f"(and {extra_secs[0]:.2f} s for a process's first)"
    yield row(at_most("--counters, a specialization", max(extra_secs[1:]), 1, "{:.2f} s", loading))


def _by_ncu() -> list[dict[str, float]]:
    """The metrics of each large call."""
    flags = ["--clock-control", "none", "--profile-from-start", "off", "--csv", "--print-units", "base"]
    command = ["ncu", *flags, "--metrics", ",".join(NCU_METRICS.values()), sys.executable, "-m", __name__]
    done = subprocess.run(command, cwd=ROOT, env=environment(), capture_output=True, text=True, timeout=100)
    kernels: dict[str, dict[str, float]] = {}
    for line in csv.DictReader(line for line in done.stdout.splitlines() if line.startswith('"')):
        kernels.setdefault(line["ID"], {})[line["Metric Name"]] = float(line["Metric Value"].replace(",", ""))
    if len(kernels) != len(LARGE):
        raise RuntimeError(f"ncu saw {len(kernels)} kernels: {done.stdout[-600:]}{done.stderr[-600:]}")
    return list(kernels.values())


def _launch_for_ncu(calls: list[Call]) -> None:
    for call in calls:
        call()
        with torch.cuda.profiler.profile():
            call()
            torch.cuda.synchronize()


if __name__ == "__main__":
    _launch_for_ncu([WORKLOADS[name]() for name in LARGE])
