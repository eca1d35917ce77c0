"""How far a result's figure may be from what another process would measure for the same code."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from adaptbench.calibration import PROFILE
from adaptbench.record.result import Result
from adaptbench.stats.student import MEDIAN_FACTOR, Z95, quantile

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
# Repeats run within moments of each other, and miss what changes between runs. However well they agree,
# this share of the assumed spread stays.
SHARE_LEFT_AFTER_REPEATS = 0.25


@dataclass(frozen=True)
class StandardError:
    """A figure in seconds and its standard errors, which may differ below and above it."""

    secs: float
    below: float
    above: float
    dof: float
    own_error: float  # the part that the run's own noise gives
    least_spread: float  # between single processes, with no gaps between kernels
    placement_secs: float = 0.0  # a change within this may be chance, however significant


def estimate(result: Result, statistic: Statistic, other: Result) -> StandardError:
    """A result that did not count its kernels is taken to have as many as the `other` that it faces."""
    entry = result.record
    secs = float(entry["time_secs"][statistic])
    counts = (side.record["calls"].get("kernels_per_call") for side in (result, other))
    kernels_per_call = next((count for count in counts if count is not None), None)
    assumed, least = _spread(result, kernels_per_call).at(secs), _spread(result, 0).at(secs)
    medians = (entry["repeats"] or {}).get("medians_secs", ())
    if len(medians) > 1 and result.ci95:
        return _from_repeats(secs, sum(_measured_margins(result, secs)) / 2, medians, assumed, least)
    below, above = _own_errors(result, secs, statistic)
    own_error = (below + above) / 2
    below, above = math.hypot(below, assumed), math.hypot(above, assumed)
    return StandardError(secs, below, above, math.inf, own_error, least, _placement_secs(result, secs))


def _placement_secs(result: Result, secs: float) -> float:
    method = result.record["method"]
    exposed = result.device == "gpu" and method["timer"] != "cupti" and method["cache"] in ("read", "write")
    short = secs - PROFILE.placement_secs < PROFILE.placement_below_secs
    return PROFILE.placement_secs if exposed and short else 0.0


def _spread(result: Result, kernels_per_call: float | None) -> Spread:
    return gpu_spread(result.record["method"], kernels_per_call) if result.device == "gpu" else HOST_SPREAD


def gpu_spread(method: Mapping[str, Any], kernels_per_call: float | None) -> Spread:
    exact = method["corrected"] or method["timer"] in ("graph", "cupti")
    spread = GPU_SPREAD if exact else UNCORRECTED_GPU_SPREAD
    # Every kernel follows a gap, but for the first of a sample.
    kernels = 1 if kernels_per_call is None else kernels_per_call
    gaps = max(kernels - 1 / (method["launches_per_sample"] or 1), 0)
    return Spread(spread.secs + gaps * PROFILE.gap_spread_secs, spread.fraction)


def _measured_margins(result: Result, secs: float) -> tuple[float, float]:
    """The interval's two sides, less what it only assumes of other processes, so that this counts once."""
    low, high = result.ci95 or (secs, secs)
    assumed = Z95 * result.record["time_secs"].get("process_spread", 0.0)
    below, above = (
        math.sqrt(max(max(side, 0.0) ** 2 - assumed**2, 0.0)) for side in (secs - low, high - secs)
    )
    return below, above


def _own_errors(result: Result, secs: float, statistic: Statistic) -> tuple[float, float]:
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


def _from_repeats(
    secs: float, half_width: float, medians: list[float], assumed: float, least: float
) -> StandardError:
    """The interval holds the spread between the processes already, by Student's t."""
    dof = len(medians) - 1
    spread = statistics.stdev(medians)
    averaging = MEDIAN_FACTOR / math.sqrt(len(medians))
    between = spread * averaging
    within = math.sqrt(max(0.0, half_width**2 - (quantile(0.05, dof) * between) ** 2)) / Z95
    known = math.hypot(within, SHARE_LEFT_AFTER_REPEATS * assumed)
    own_error = math.hypot(between, within)
    measured = math.hypot(between, known)
    # Welch-Satterthwaite: only `between` rests on the few processes.
    measured_dof = dof / share if (share := (between / measured) ** 4) else math.inf

    # Two or three processes say so little about their spread that Student's tails would hide any change.
    # Where they agree as well as is assumed of every run, that assumption serves them too.
    by_assumption = math.hypot(assumed * averaging, known)
    far_tail = 0.001
    if spread <= assumed and by_assumption * quantile(far_tail, math.inf) < measured * quantile(
        far_tail, measured_dof
    ):
        return StandardError(secs, by_assumption, by_assumption, math.inf, own_error, least)
    return StandardError(secs, measured, measured, measured_dof, own_error, least)
