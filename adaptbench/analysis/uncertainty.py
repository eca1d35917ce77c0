"""How far a saved result's figure may be from what another run would measure for the same code."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from adaptbench.analysis.estimate import Estimate, extremes, reach
from adaptbench.analysis.student import MEDIAN_FACTOR, Z95, quantile
from adaptbench.calibration import PROFILE
from adaptbench.record.result import ResultView

Statistic = Literal["median", "mean"]

# Of host code between processes: memory layout, hash seeds, the core and its clock all change with them.
_HOST_SPREAD_SECS, _HOST_SPREAD_SHARE = 1e-9, 0.06
# The noise of a figure that comes with none: one launch, or one row of Google Benchmark.
UNKNOWN_NOISE = 0.05
# Samples that follow one another are not independent, so another tool's count as no more than this many.
MOST_INDEPENDENT_SAMPLES = 30
# A core's clock moves in steps of a few percent, which slow all code alike. Beyond this factor the core is
# shared, and that slows some code twice as much as it slows the reference loop.
_CLOCK_STEPS = 1.05


def own_statistic(result: ResultView) -> Statistic:
    """The key of `time_secs` that holds its time. That of uneven calls is the median of whole cycles."""
    return "mean" if result.record["time_secs"]["median"] is None else "median"


def estimate_of(result: ResultView, statistic: Statistic, other: ResultView) -> Estimate:
    """A result that did not count its kernels is taken to have as many as the `other` that it faces."""
    entry = result.record
    secs = float(entry["time_secs"][statistic])
    factor = slowdown(result, other)
    slow_secs = secs - secs / (factor * max(factor / _CLOCK_STEPS, 1.0))
    recorded = entry["time_secs"]["process_spread"] or 0.0
    repeats = entry["repeats"]
    if repeats and result.ci95 and len(rounds := rounds_of(repeats)) > 1:
        dof = repeats["degrees_of_freedom"] or len(rounds) - 1
        error = reach(result.seconds, result.ci95) / quantile(0.05, dof)
        return Estimate(secs, error, dof, recorded > 0, extremes(rounds), slow_host_secs=slow_secs)
    counts = (side.record["calls"]["kernels_per_call"] for side in (result, other))
    kernels = next((count for count in counts if count is not None), None)
    assumed = assumed_spread(secs, result.device, entry["method"], kernels)
    return Estimate(
        secs,
        math.hypot(_own_error(result, secs, statistic, recorded), assumed),
        assumed=True,
        slow_host_secs=slow_secs,
        placement_secs=_placement_secs(result, secs),
    )


def rounds_of(repeats: Mapping[str, Any]) -> list[float]:
    return [secs for rounds in repeats["round_medians_secs"] for secs in rounds]


def slowdown(result: ResultView, other: ResultView) -> float:
    """How many times slower the host was for this result than for the other, by their reference loops."""
    own, theirs = (side.record["calls"]["reference_secs"] for side in (result, other))
    return max(float(own / theirs), 1.0) if own and theirs else 1.0


def assumed_spread(
    secs: float, device: str | None, method: Mapping[str, Any], kernels_per_call: float | None
) -> float:
    """The standard deviation between processes, for a time that has too few of them to measure it."""
    if device != "gpu":
        return math.hypot(_HOST_SPREAD_SECS, _HOST_SPREAD_SHARE * secs)
    fixed, share = PROFILE.uncorrected_spread_secs, PROFILE.uncorrected_spread_share
    if method["corrected"] or method["timer"] in ("graph", "cupti"):
        fixed, share = PROFILE.spread_secs, PROFILE.spread_share
    return math.hypot(fixed + gaps_per_call(method, kernels_per_call) * PROFILE.gap_spread_secs, share * secs)


def gaps_per_call(method: Mapping[str, Any], kernels_per_call: float | None) -> float:
    """Every kernel follows a gap, but for the first of a sample."""
    kernels = 1 if kernels_per_call is None else kernels_per_call
    return float(max(kernels - 1 / (method["launches_per_sample"] or 1), 0))


def _placement_secs(result: ResultView, secs: float) -> float:
    method = result.record["method"]
    exposed = result.device == "gpu" and method["timer"] != "cupti" and method["cache"] in ("read", "write")
    short = secs - PROFILE.placement_secs < PROFILE.placement_below_secs
    return PROFILE.placement_secs if exposed and short else 0.0


def _own_error(result: ResultView, secs: float, statistic: Statistic, assumed_secs: float) -> float:
    """Without what its interval assumes of other processes, so that this counts once."""
    calls = result.record["calls"]
    if result.ci95 and calls["kernel_calls"] > 1 and statistic == "median":
        return math.sqrt(max((reach(result.seconds, result.ci95) / Z95) ** 2 - assumed_secs**2, 0.0))
    if result.noise_percent is None:
        return UNKNOWN_NOISE * secs
    samples = min(calls["batches"] or calls["kernel_calls"] or 1, MOST_INDEPENDENT_SAMPLES)
    error = secs * result.noise_percent / 100 / math.sqrt(samples)
    return error * (MEDIAN_FACTOR if statistic == "median" else 1)
