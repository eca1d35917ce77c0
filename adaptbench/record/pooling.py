"""--repeat: one specialization's measurements from several fresh processes, as one."""

import copy
import math
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from adaptbench.record.entry import rates
from adaptbench.stats.samples import t95
from adaptbench.stats.student import MEDIAN_FACTOR

Body = dict[str, Any]

_SUMMED_TELEMETRY = (
    "throttled_batches",
    "retaken_batches",
    "warming_secs",
    "cooling_secs",
    "resting_secs",
    "settling_secs",
)


def pool(bodies: Sequence[Body]) -> Body:
    """Counts add up, samples follow one another, and each process has one vote on the median.

    What cannot be combined, such as the energy or the kernels, is that of the process nearest the median.
    """
    medians = [body["time_secs"]["median"] for body in bodies]
    median = statistics.median(medians)
    pooled = copy.deepcopy(min(bodies, key=lambda body: abs(body["time_secs"]["median"] - median)))
    pooled |= {
        "time_secs": _times(bodies, median),
        "repeats": {"processes": len(bodies), "medians_secs": medians},
        "noise_timeout": any(body["noise_timeout"] for body in bodies),
        "noise_percent": max(_known(bodies, "noise_percent"), default=None),
        "checked": all(body["checked"] for body in bodies),
        "gpu_temp_celsius": {
            "start": bodies[0]["gpu_temp_celsius"]["start"],
            "end": bodies[-1]["gpu_temp_celsius"]["end"],
        },
        "warnings": _warnings(bodies),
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
    rates(pooled)
    return pooled


def _times(bodies: Sequence[Body], median: float) -> dict[str, Any]:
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
        "ci95": _interval(times, median),
        "process_spread": max(t.get("process_spread", 0.0) for t in times),
    }


def _interval(times: Sequence[Body], median: float) -> list[float]:
    """Each side joins Student's interval over the processes with the widest that one process had.

    The latter is not divided by √N: what it holds, such as the correction's error, may be common to all.
    """
    count = len(times)
    between = 0.0
    if count > 1:
        between = (
            t95(count - 1) * MEDIAN_FACTOR * statistics.stdev(_known(times, "median")) / math.sqrt(count)
        )
    below = math.hypot(between, max(t["median"] - t["ci95"][0] for t in times))
    above = math.hypot(between, max(t["ci95"][1] - t["median"] for t in times))
    low = max(median - below, 0.0)
    widest = max(t["ci95"][1] - t["ci95"][0] for t in times)
    return [low, max(median + above, low + widest)]


def _warnings(bodies: Sequence[Body]) -> list[dict[str, str]]:
    by_code: dict[str, dict[int, str]] = {}
    for process, body in enumerate(bodies):
        for warning in body["warnings"]:
            by_code.setdefault(warning["code"], {}).setdefault(process, warning["message"])
    return [
        {"code": code, "message": f"{seen[min(seen)]} Seen in {len(seen)} of {len(bodies)} processes."}
        for code, seen in by_code.items()
    ]


def _timeline(bodies: Sequence[Body]) -> dict[str, Any]:
    """End to end, without the time between the processes. The window is the last one's."""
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
    return [part[key] for part in parts if part[key] is not None]
