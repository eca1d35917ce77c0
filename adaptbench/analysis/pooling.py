"""One specialization's rounds, as one measurement."""

import copy
import math
import statistics
from collections.abc import Hashable, Sequence
from typing import Any

from adaptbench.analysis.rounds import Error, combine, median_error
from adaptbench.analysis.student import Z95, quantile
from adaptbench.record.entry import rates
from adaptbench.record.kernels import with_launch_figures
from adaptbench.record.model import MeasurementRecord

Body = Any  # a MeasurementRecord, read here by keys that are variables

# Fewer processes say too little about their spread, so the assumed one stays beside what they measured.
FEWEST_PROCESSES = 3
# However well a GPU's rounds agree, its events tick in steps of 32 ns.
_LEAST_GPU_ERROR_SECS = 0.008e-6
# Of the fastest of host code's rounds, between runs.
_FASTEST_ROUND_SPREAD = 0.025

# What disturbs a few rounds does not move their median, and shows in its interval.
_OUTVOTED = ("drift", "multimodal", "noise_timeout", "throttled", "shared_gpu", "no_work", "above_peak")
_COSTS = ("host_secs", "loop_secs", "writeback_secs", "first_call_secs", "peak_memory_bytes", "energy")
_SUMMED_TELEMETRY = (
    "throttled_batches",
    "retaken_batches",
    "warming_secs",
    "cooling_secs",
    "resting_secs",
    "settling_secs",
)


def pool(bodies: Sequence[Body], processes: Sequence[Hashable] | None = None) -> MeasurementRecord:
    """Counts add up, samples follow one another, and each round has one vote on the median.

    `processes` names the process of each round; without it, each had its own and all are whole measurements.
    What cannot be combined, such as the kernels' times, is that of the round nearest the median, and the
    extra passes' figures are those of the first round that has them.
    """
    medians = [body["time_secs"]["median"] for body in bodies]
    grouped: dict[Hashable, list[float]] = {}
    for process, secs in zip(processes or range(len(bodies)), medians, strict=True):
        grouped.setdefault(process, []).append(secs)
    by_process = list(grouped.values())
    # Whatever else a host is doing only adds time, and can do so for most of a run.
    fastest = processes is not None and bodies[0]["device"] == "cpu"
    median = min(medians) if fastest else statistics.median(medians)
    nearest = min(bodies, key=lambda body: abs(body["time_secs"]["median"] - median))
    pooled = copy.deepcopy(nearest | {"timeline": None, "raw_samples_secs": None})
    times = _times(bodies, median)
    pooled |= _extras(bodies, pooled)
    pooled |= {
        "time_secs": times | (_of_fastest(nearest) if fastest else _interval(bodies, by_process, median)),
        "repeats": {
            "processes": len(by_process),
            "rounds": len(bodies),
            "medians_secs": [statistics.median(values) for values in by_process],
            "round_medians_secs": by_process,
        },
        "noise_percent": _noise_percent([nearest] if fastest else bodies, rounds=processes is not None),
        "checked": all(body["checked"] for body in bodies),
        "gpu_temp_celsius": {
            "start": bodies[0]["gpu_temp_celsius"]["start"],
            "end": bodies[-1]["gpu_temp_celsius"]["end"],
        },
        "warnings": _warnings(bodies, rounds=processes is not None),
        "timeline": _timeline(bodies),
        "raw_samples_secs": [sample for body in bodies for sample in body["raw_samples_secs"]],
    }
    if "batches" in pooled:
        pooled["batches"] = [batch for body in bodies for batch in body["batches"]]
    for key in ("host", "gpu"):
        secs = _known(_known(bodies, "elapsed_secs"), key)
        pooled["elapsed_secs"][key] = sum(secs) if secs else None
    for key in ("batches", "kernel_calls", "warmup_calls"):
        pooled["calls"][key] = sum(body["calls"][key] for body in bodies)
    pooled["method"]["gated"] = all(body["method"]["gated"] for body in bodies)
    pooled["method"]["all_streams"] = any(body["method"]["all_streams"] for body in bodies)
    if pooled["correction"] is not None:
        corrections = _known(bodies, "correction")
        pooled["correction"] = {key: statistics.median(_known(corrections, key)) for key in corrections[0]}
    if pooled["telemetry"] is not None:
        pooled["telemetry"] |= _telemetry(_known(bodies, "telemetry"))
    if fastest:
        pooled["calls"]["reference_secs"] = reference_secs(bodies)
    timeouts = sum(body["noise_timeout"] for body in bodies)
    pooled["noise_timeout"] = timeouts > 0 if processes is None else 2 * timeouts >= len(bodies)
    record: MeasurementRecord = pooled
    rates(record)
    return record


def _extras(bodies: Sequence[Body], nearest: Body) -> dict[str, Any]:
    """What only some rounds have, or each has its own of."""
    found = {key: next(iter(_known(bodies, key)), None) for key in _COSTS}
    found["kernels"] = with_launch_figures(nearest["kernels"], next(iter(_known(bodies, "kernels")), None))
    if counted := next((body for body in bodies if body.get("counters")), None):
        # With no bytes declared, only this round knows that the memory's limit applies.
        found |= {"counters": counted["counters"], "ceiling": counted["ceiling"]}
    if errors := _known(bodies, "reference_error"):
        found["reference_error"] = max(errors)
    for recorded in _known([*bodies, nearest], "recorded"):
        found["recorded"] = found.get("recorded", {}) | recorded
    return found


def reference_secs(bodies: Sequence[Body]) -> float | None:
    """The host's best speed in the rounds that are about as fast as the fastest.

    A slower round vouches for nothing, and the fastest alone may be that of code which a busy core leaves be.
    """
    most_secs = min(body["time_secs"]["median"] for body in bodies) * (1 + _FASTEST_ROUND_SPREAD)
    calls = [body["calls"] for body in bodies if body["time_secs"]["median"] <= most_secs]
    return min(_known(calls, "reference_secs"), default=None)


def error_of_rounds(by_process: Sequence[Sequence[float]], assumed_secs: float, *, on_gpu: bool) -> Error:
    """What the rounds measured, with what is assumed beside it."""
    return combine(
        median_error(by_process), (assumed_secs, math.inf), (_LEAST_GPU_ERROR_SECS * on_gpu, math.inf)
    )


def still_assumed(spread_secs: float, processes: int) -> float:
    """What is left of the spread that is assumed of one process."""
    return spread_secs / math.sqrt(processes) if processes < FEWEST_PROCESSES else 0.0


def _times(bodies: Sequence[Body], median: float) -> dict[str, Any]:
    import numpy as np  # here, so that a command that only compares need not wait for it

    times = _known(bodies, "time_secs")
    samples = np.concatenate(
        [
            np.subtract(b["raw_samples_secs"], (b["correction"] or {}).get("subtracted_secs", 0))
            for b in bodies
        ]
    )
    least, most = min(_known(times, "min")), max(_known(times, "max"))
    q1, q3 = np.clip(np.percentile(samples, [25, 75]), least, most).tolist()
    return {
        "median": median,
        "mean": statistics.fmean(_known(times, "mean")),
        "q1": min(q1, median),
        "q3": max(q3, median),
        "min": least,
        "max": most,
    }


def _interval(bodies: Sequence[Body], by_process: list[list[float]], median: float) -> dict[str, Any]:
    if len(bodies) == 1:
        return {key: bodies[0]["time_secs"].get(key, 0.0) for key in ("ci95", "process_spread")}
    assumed = still_assumed(
        max(body["time_secs"].get("process_spread", 0.0) for body in bodies), len(by_process)
    )
    error, dof = error_of_rounds(by_process, assumed, on_gpu=bodies[0]["device"] == "gpu")
    margin = quantile(0.05, dof) * error
    return {"ci95": [max(median - margin, 0.0), median + margin], "process_spread": assumed}


def own_margin_secs(body: Body) -> float:
    """A slow spell within a host's round widens its interval, but leaves the quicker samples be."""
    times = body["time_secs"]
    low, high = times["ci95"]
    return float(min((high - low) / 2, times["median"] - times["q1"]))


def _of_fastest(body: Body) -> dict[str, Any]:
    median = body["time_secs"]["median"]
    assumed = _FASTEST_ROUND_SPREAD * median
    margin = math.hypot(own_margin_secs(body), Z95 * assumed)
    return {"ci95": [max(median - margin, 0.0), median + margin], "process_spread": assumed}


def _noise_percent(bodies: Sequence[Body], *, rounds: bool) -> float | None:
    """A disturbed round is outvoted, but each whole measurement answers for itself."""
    known: list[float] = _known(bodies, "noise_percent")
    if not known:
        return None
    return statistics.median(known) if rounds else max(known)


def _warnings(bodies: Sequence[Body], *, rounds: bool) -> list[dict[str, str]]:
    by_code: dict[str, dict[int, str]] = {}
    for number, body in enumerate(bodies):
        for warning in body["warnings"]:
            by_code.setdefault(warning["code"], {}).setdefault(number, warning["message"])
    return [
        {
            "code": code,
            "message": f"{seen[min(seen)]} Seen in {len(seen)} of {len(bodies)} "
            f"{'rounds' if rounds else 'processes'}.",
        }
        for code, seen in by_code.items()
        if not (rounds and code in _OUTVOTED and 2 * len(seen) < len(bodies))
    ]


def _timeline(bodies: Sequence[Body]) -> dict[str, Any]:
    """End to end, without the time between the rounds. The window is the last one's."""
    timelines = _known(bodies, "timeline")
    joined: dict[str, Any] = {"at_secs": []}
    offset = 0.0
    for body, timeline in zip(bodies, timelines, strict=True):
        joined["at_secs"] += [offset + at for at in timeline["at_secs"]]
        offset += max([body["elapsed_secs"]["host"], *timeline["at_secs"]])
    for key in ("time_secs", "samples", "temp_celsius", "sm_clock_mhz", "power_watts"):
        values = [value for t in timelines for value in t[key] or [None] * len(t["at_secs"])]
        joined[key] = values if _known(timelines, key) else None
    return joined | {"window": timelines[-1]["window"]}


def _telemetry(all_of: Sequence[Body]) -> dict[str, Any]:
    joined: dict[str, Any] = {key: sum(_known(all_of, key)) for key in _SUMMED_TELEMETRY}
    for key in ("temp_celsius", "sm_clock_mhz", "power_watts"):
        if ranges := _known(all_of, key):
            joined[key] = {
                "min": min(_known(ranges, "min")),
                "median": statistics.median(_known(ranges, "median")),
                "max": max(_known(ranges, "max")),
            }
    if reasons := _known(all_of, "throttle_reasons"):
        joined["throttle_reasons"] = sorted(set().union(*reasons))
    return joined | {"other_processes": max(_known(all_of, "other_processes"), default=None)}


def _known(parts: Sequence[Body], key: str) -> list[Any]:
    return [part[key] for part in parts if part.get(key) is not None]
