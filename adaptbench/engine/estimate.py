"""From batches to a figure: the correction, the quantiles and the interval."""

import math
from dataclasses import dataclass

import numpy as np

from adaptbench.analysis import samples as stats
from adaptbench.analysis.cycles import Cycle
from adaptbench.analysis.samples import Floats
from adaptbench.analysis.student import Z95, quantile
from adaptbench.analysis.uncertainty import UNKNOWN_NOISE
from adaptbench.calibration import PROFILE
from adaptbench.engine.protocols import Batch
from adaptbench.engine.thinning import ThinBatch, extremes
from adaptbench.record.model import TimeRecord


@dataclass(frozen=True)
class TimingSummary:
    """Seconds a call. All but the first two have had the timer's own cost taken off.

    With a `cycle`, each sample is the average of a whole one.
    """

    raw_median: float
    tick: float
    samples: Floats
    block_medians: Floats
    subtracted: float
    subtracted_uncertainty: float
    q1: float
    median: float
    q3: float
    half_width: float
    mean: float
    least: float
    most: float
    cycle: Cycle | None

    def as_record(self, process_spread: float) -> TimeRecord:
        """The interval also allows for `process_spread`, which one process cannot see."""
        half_width = math.hypot(self.half_width, Z95 * process_spread)
        return {
            "median": self.median,
            "mean": self.mean,
            "q1": self.q1,
            "q3": self.q3,
            "min": self.least,
            "max": self.most,
            "ci95": [max(self.median - half_width, 0.0), self.median + half_width],
            "process_spread": process_spread,
        }


def summarize(
    batches: list[Batch], *, corrected: bool, tick_secs: float, cycle: Cycle | None = None
) -> TimingSummary:
    overhead, uncertainty = _overhead(batches, tick_secs) if corrected else (0.0, 0.0)
    span = batches[-1].span
    tick = tick_secs / span
    raw = [np.array(batch.samples) for batch in batches]
    each = [np.maximum(r - overhead / batch.span, 0.0) for r, batch in zip(raw, batches, strict=True)]
    means = [max(batch.mean_secs - overhead / batch.span, 0.0) for batch in batches]
    is_thin = any(isinstance(batch, ThinBatch) for batch in batches)
    if cycle:
        each = list(np.array(means)[:, None]) if is_thin else _by_cycle(each, batches, cycle)
    samples = np.concatenate(each)
    q1, median, q3 = stats.quantiles(samples, [0.25, 0.5, 0.75], tick)
    # A block that cut the launch cycle would take it for noise.
    # A lone batch has nothing to be compared with, so it is taken to be noisy.
    sampling = (
        stats.half_width(stats.blocks(each, tick, PROFILE.launch_cycle))
        if len(each) > 1
        else max(float(np.ptp(samples)), Z95 * UNKNOWN_NOISE * median)
    )
    mean, least, most = float(samples.mean()), float(samples.min()), float(samples.max())
    if cycle and not cycle.periodic:  # Its averages are skewed, and nothing else can have disturbed them.
        error = mean if len(samples) < 2 else float(samples.std(ddof=1)) / math.sqrt(len(samples))
        median, sampling = mean, quantile(0.05, max(len(samples) - 1, 1)) * error
        q1, q3 = min(q1, mean), max(q3, mean)
    elif is_thin and not cycle:  # A rare slow call may be missing from those.
        ends = np.maximum([np.subtract(extremes(batch), overhead / batch.span) for batch in batches], 0.0)
        mean = float(np.average(means, weights=[batch.launches for batch in batches]))
        least, most = float(ends.min()), float(ends.max())
    return TimingSummary(
        raw_median=stats.median(np.concatenate(raw), tick),
        tick=tick,
        samples=samples,
        block_medians=stats.blocks(each, tick),
        subtracted=overhead / span,
        subtracted_uncertainty=uncertainty / span,
        q1=q1,
        median=median,
        q3=q3,
        half_width=math.hypot(sampling, uncertainty / span, tick / 2),
        mean=mean,
        least=least,
        most=most,
        cycle=cycle,
    )


def _by_cycle(each: list[Floats], batches: list[Batch], cycle: Cycle) -> list[Floats]:
    if all(batch.launches % cycle.calls == 0 for batch in batches):
        return [cycle.averages(samples, batch.span) for samples, batch in zip(each, batches, strict=True)]
    # Fixed launches come in batches that cut the cycles, but follow one another with no call between.
    calls = np.concatenate(
        [np.repeat(samples, batch.span) for samples, batch in zip(each, batches, strict=True)]
    )
    averages = cycle.averages(calls, 1)
    return np.array_split(averages, min(len(batches), len(averages)))


def _overhead(batches: list[Batch], resolution_secs: float) -> tuple[float, float]:
    """The timer's own cost in one span, and the 95% half-width of that."""
    overheads = [batch.overheads for batch in batches]
    block_medians = stats.blocks(overheads, resolution_secs)
    # The cost wanders, and a launch need not meet the same cost as the empty kernel beside it. So the
    # wander itself counts, not only the error of its median.
    wander = Z95 * stats.robust_sigma(block_medians)
    uncertainty = math.hypot(stats.half_width(block_medians), wander, resolution_secs / 2)
    # A median sits on one cluster or the next by chance. That rounding is the events' doing, so it comes off
    # with their cost.
    spans = np.concatenate([np.multiply(batch.samples, batch.span) for batch in batches])
    rounding = stats.median(spans, resolution_secs) - steady_median(spans, resolution_secs)
    return max(steady_median(np.concatenate(overheads), resolution_secs) + rounding, 0.0), uncertainty


def steady_median(span_secs: Floats, resolution_secs: float) -> float:
    """A median of event times that does not jump from one cluster to the next."""
    return stats.smoothed_median(span_secs, max(PROFILE.cluster_step_secs, resolution_secs) / 2)
