"""One specialization's rounds, as one measurement."""

import math
import statistics
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, cast

from adaptbench.analysis.estimate import deviation
from adaptbench.analysis.spread import Body, Spread, spread_of, which_count
from adaptbench.analysis.student import MEDIAN_FACTOR
from adaptbench.record.entry import rates
from adaptbench.record.kernels import with_launch_figures
from adaptbench.record.model import MeasurementRecord, WarningRecord

# What disturbs a few rounds does not move their figure, and shows in its interval.
_OUTVOTED = ("drift", "multimodal", "noise_timeout", "throttled", "shared_gpu", "no_work", "above_peak")
# The record keeps the samples of as many rounds as fit in these, so that more rounds do not swell the file.
_MOST_BATCHES, _MOST_SAMPLES = 200, 2000
_NORMAL_DOF = 1000  # JSON has no infinity, and with so many, Student's t is the normal distribution.
_COSTS = ("host_secs", "loop_secs", "writeback_secs", "first_call_secs", "peak_memory_bytes", "energy")
_SUMMED_TELEMETRY = (
    "throttled_batches",
    "retaken_batches",
    "warming_secs",
    "cooling_secs",
    "resting_secs",
    "settling_secs",
)


def pool_rounds(bodies: Sequence[Body], processes: Sequence[Hashable]) -> MeasurementRecord:
    """Short rounds, some of which shared a process. `processes` names that of each."""
    counted = list(compress(bodies, which_count(bodies)))
    spread = spread_of(bodies, processes)
    window = _known(counted, "noise_percent")
    scatter = deviation([body["time_secs"]["median"] for body in counted]) / (spread.secs or math.inf)
    pooled = _pool(bodies, counted, spread, _evenly(counted))
    pooled["noise_percent"] = math.hypot(statistics.median(window), 100 * scatter) if window else None
    pooled["noise_timeout"] = 2 * sum(body["noise_timeout"] for body in counted) >= len(counted)
    pooled["warnings"] = _warnings(_like(bodies, pooled), "rounds", _OUTVOTED)
    return pooled


def pool_repeats(bodies: Sequence[Body]) -> MeasurementRecord:
    """Whole measurements, a process each. The figure is their median, and each one's warnings count."""
    unpaced = [body | {"calls": body["calls"] | {"reference_secs": None}} for body in bodies]
    spread = spread_of(unpaced, range(len(bodies)))
    counted = list(compress(bodies, which_count(unpaced)))
    error, dof = spread.measured
    spread = replace(
        spread,
        secs=statistics.median(body["time_secs"]["median"] for body in counted),
        measured=(error * (MEDIAN_FACTOR if len(counted) > 2 else 1), dof),
    )
    pooled = _pool(bodies, counted, spread, counted)
    pooled["noise_percent"] = max(_known(bodies, "noise_percent"), default=None)
    pooled["noise_timeout"] = any(body["noise_timeout"] for body in bodies)
    pooled["warnings"] = _warnings(_like(bodies, pooled), "processes", ())
    return pooled


def _pool(
    bodies: Sequence[Body], counted: Sequence[Body], spread: Spread, sampled: Sequence[Body]
) -> MeasurementRecord:
    """Counts add up, and samples follow one another.

    What cannot be combined, such as the kernels' times, is that of the round nearest the figure, and the
    extra passes' figures are those of the first round that has them.
    """
    nearest = min(counted, key=lambda body: abs(body["time_secs"]["median"] - spread.secs))
    pooled = {key: value.copy() if isinstance(value, dict) else value for key, value in nearest.items()}
    interval = [max(spread.secs - spread.margin, 0.0), spread.secs + spread.margin]
    pooled |= _extras(_like(bodies, nearest), pooled)
    pooled |= {
        "time_secs": _times(counted, spread.secs) | {"ci95": interval, "process_spread": spread.assumed},
        "repeats": {
            "processes": len(spread.by_process),
            "rounds": len(counted),
            "medians_secs": [statistics.median(values) for values in spread.by_process],
            "round_medians_secs": spread.by_process,
            "degrees_of_freedom": min(spread.dof, _NORMAL_DOF),
        },
        "checked": all(body["checked"] for body in bodies),
        "gpu_temp_celsius": {
            "start": bodies[0]["gpu_temp_celsius"]["start"],
            "end": bodies[-1]["gpu_temp_celsius"]["end"],
        },
        "timeline": _timeline(sampled),
        "raw_samples_secs": [sample for body in sampled for sample in body["raw_samples_secs"]],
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
    if paces := _known(_known(counted, "calls"), "reference_secs"):
        pooled["calls"]["reference_secs"] = statistics.median(paces)
    record = cast(MeasurementRecord, pooled)
    rates(record)
    return record


def _like(bodies: Sequence[Body], figure: Body) -> list[Body]:
    """Under an average, what a round that missed the heavy calls found of the light ones is left out."""
    if not figure.get("uneven"):
        return list(bodies)

    def without(body: Body) -> Body:
        warnings = [warning for warning in body["warnings"] if warning["code"] not in _OUTVOTED]
        return body | dict.fromkeys(("host_secs", "loop_secs", "writeback_secs")) | {"warnings": warnings}

    return [body if body.get("uneven") else without(body) for body in bodies]


def _extras(bodies: Sequence[Body], nearest: Body) -> dict[str, Any]:
    """What only some rounds have, or each has its own of."""
    found = {key: next(iter(_known(bodies, key)), None) for key in _COSTS}
    found["kernels"] = with_launch_figures(nearest["kernels"], next(iter(_known(bodies, "kernels")), None))
    if counted := next((body for body in bodies if body.get("counters")), None):
        # With no bytes declared, only this round knows that the memory's limit applies.
        found |= {"counters": counted["counters"], "ceiling": counted["ceiling"]}
    for key in ("reference_error", "relative_error", "output_dtype"):
        if values := _known(bodies, key):
            found[key] = max(values)
    for recorded in _known([*bodies, nearest], "recorded"):
        found["recorded"] = found.get("recorded", {}) | recorded
    return found


def _evenly(bodies: Sequence[Body]) -> Sequence[Body]:
    batches = sum(len(body["timeline"]["at_secs"]) for body in bodies)
    samples = sum(len(body["raw_samples_secs"]) for body in bodies)
    return bodies[:: math.ceil(max(batches / _MOST_BATCHES, samples / _MOST_SAMPLES, 1))]


def _times(bodies: Sequence[Body], median: float) -> dict[str, Any]:
    import numpy as np  # here, so that a command that only compares need not wait for it

    times = _known(bodies, "time_secs")
    samples = np.concatenate(
        [
            np.subtract(b["raw_samples_secs"], (b["correction"] or {}).get("subtracted_secs", 0))
            for b in bodies
        ]
    )
    if bodies[0].get("uneven"):  # The raw samples are single calls, and the times are of whole cycles.
        samples = np.array([[each["q1"], each["median"], each["q3"]] for each in times])
    least, most = min(_known(times, "min")), max(_known(times, "max"))
    q1, q3 = np.clip(np.percentile(samples, [25, 75]), least, most).tolist()
    return {
        "median": median,
        "mean": statistics.fmean(_known(times, "mean")),
        "q1": min(q1, median),
        "q3": max(q3, median),
        "min": min(least, median),
        "max": max(most, median),
    }


def _warnings(bodies: Sequence[Body], what: str, outvoted: Sequence[str]) -> list[WarningRecord]:
    by_code: dict[str, dict[int, str]] = {}
    for number, body in enumerate(bodies):
        for warning in body["warnings"]:
            by_code.setdefault(warning["code"], {}).setdefault(number, warning["message"])
    return [
        {
            "code": code,
            "message": f"{seen[min(seen)]} Seen in {len(seen)} of {len(bodies)} {what}.",
        }
        for code, seen in by_code.items()
        if not (code in outvoted and 2 * len(seen) < len(bodies))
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
