"""How far a result's figure may be from what another process would measure for the same code."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from adaptbench.analysis.pooling import error_of_rounds, still_assumed
from adaptbench.analysis.student import MEDIAN_FACTOR, Z95
from adaptbench.calibration import PROFILE
from adaptbench.record.result import ResultView

Statistic = Literal["median", "mean"]


@dataclass(frozen=True)
class Spread:
    """A standard deviation with a fixed part and a part that grows with the time."""

    secs: float
    fraction: float

    def at(self, time_secs: float) -> float:
        return math.hypot(self.secs, self.fraction * time_secs)


GPU_SPREAD = Spread(PROFILE.spread_secs, PROFILE.spread_share)
UNCORRECTED_GPU_SPREAD = Spread(PROFILE.uncorrected_spread_secs, PROFILE.uncorrected_spread_share)
# Memory layout, hash seeds, the core and its clock all change with the process.
HOST_SPREAD = Spread(1e-9, 0.06)
# The noise of a figure that comes with none: one launch, or one row of Google Benchmark.
UNKNOWN_NOISE = 0.05
# Samples that follow one another are not independent, so another tool's count as no more than this many.
MOST_INDEPENDENT_SAMPLES = 30
# The reference loop varies by this factor on a free core. Beyond that, a busy core slows some code more than
# it slows the loop: by the rest of the factor to this power.
_REFERENCE_SCATTER, _SLOWDOWN_POWER = 1.1, 2


@dataclass(frozen=True)
class StandardError:
    """A figure in seconds and its standard errors, which may differ below and above it."""

    secs: float
    below: float
    above: float
    dof: float
    assumed: bool  # it rests on a spread between processes that was not measured
    # However small its errors, the figure may be this much too high:
    slow_host_secs: float = 0.0  # because the machine was slower than for the other side
    placement_secs: float = 0.0  # because of where its buffers lay


def estimate(result: ResultView, statistic: Statistic, other: ResultView) -> StandardError:
    """A result that did not count its kernels is taken to have as many as the `other` that it faces."""
    entry = result.record
    secs = float(entry["time_secs"][statistic])
    counts = (side.record["calls"].get("kernels_per_call") for side in (result, other))
    assumed = _spread(result, next((count for count in counts if count is not None), None)).at(secs)
    repeats: Mapping[str, Any] = entry["repeats"] or {}
    slow_secs = secs - secs / max(slowdown(result, other) / _REFERENCE_SCATTER, 1.0) ** _SLOWDOWN_POWER
    by_process = repeats.get("round_medians_secs") or [[each] for each in repeats.get("medians_secs") or ()]
    pooled = sum(map(len, by_process)) > 1 and result.ci95 is not None
    if pooled and result.device == "cpu" and entry["time_secs"].get("process_spread"):
        assumed = entry["time_secs"]["process_spread"]  # The figure is the fastest round's.
    elif pooled:
        assumed = still_assumed(assumed, len(by_process))
        error, dof = error_of_rounds(by_process, assumed, on_gpu=result.device == "gpu")
        return StandardError(secs, error, error, dof, assumed > 0, slow_secs)
    below, above = (math.hypot(own, assumed) for own in _own_errors(result, secs, statistic))
    return StandardError(secs, below, above, math.inf, True, slow_secs, _placement_secs(result, secs))


def slowdown(result: ResultView, other: ResultView) -> float:
    """How many times slower the host was for this result than for the other, by their reference loops."""
    own, theirs = (side.record["calls"].get("reference_secs") for side in (result, other))
    return max(float(own / theirs), 1.0) if own and theirs else 1.0


def _placement_secs(result: ResultView, secs: float) -> float:
    method = result.record["method"]
    exposed = result.device == "gpu" and method["timer"] != "cupti" and method["cache"] in ("read", "write")
    short = secs - PROFILE.placement_secs < PROFILE.placement_below_secs
    return PROFILE.placement_secs if exposed and short else 0.0


def _spread(result: ResultView, kernels_per_call: float | None) -> Spread:
    return gpu_spread(result.record["method"], kernels_per_call) if result.device == "gpu" else HOST_SPREAD


def gpu_spread(method: Mapping[str, Any], kernels_per_call: float | None) -> Spread:
    exact = method["corrected"] or method["timer"] in ("graph", "cupti")
    spread = GPU_SPREAD if exact else UNCORRECTED_GPU_SPREAD
    # Every kernel follows a gap, but for the first of a sample.
    kernels = 1 if kernels_per_call is None else kernels_per_call
    gaps = max(kernels - 1 / (method["launches_per_sample"] or 1), 0)
    return Spread(spread.secs + gaps * PROFILE.gap_spread_secs, spread.fraction)


def _measured_margins(result: ResultView, secs: float) -> tuple[float, float]:
    """The interval's two sides, less what it only assumes of other processes, so that this counts once."""
    low, high = result.ci95 or (secs, secs)
    assumed = Z95 * (result.record["time_secs"].get("process_spread") or 0.0)
    below, above = (
        math.sqrt(max(max(side, 0.0) ** 2 - assumed**2, 0.0)) for side in (secs - low, high - secs)
    )
    return below, above


def _own_errors(result: ResultView, secs: float, statistic: Statistic) -> tuple[float, float]:
    calls = result.record["calls"]
    if result.ci95 and calls["kernel_calls"] > 1 and statistic == "median":
        below, above = _measured_margins(result, secs)
        return below / Z95, above / Z95
    if result.noise_percent is None:
        error = UNKNOWN_NOISE * secs
    else:
        samples = min(calls["batches"] or calls["kernel_calls"] or 1, MOST_INDEPENDENT_SAMPLES)
        error = secs * result.noise_percent / 100 / math.sqrt(samples)
        error *= MEDIAN_FACTOR if statistic == "median" else 1
    return error, error
