"""Two times from rounds that were taken in turns, so that what both sides met cancels."""

import math
from collections.abc import Sequence
from statistics import median

from adaptbench.analysis.estimate import Estimate, extremes, middle_mean, trimmed_mean
from adaptbench.analysis.spread import Body
from adaptbench.analysis.uncertainty import gaps_per_call
from adaptbench.calibration import PROFILE

PairedRound = tuple[float, float]  # the base's seconds and the new side's, taken one after the other

FEWEST_PASSES = 4  # With fewer, Student's t leaves nothing but a gross change to be seen.
# Where a process is either fast or slow, one pass in four can pair a fast base with a slow new side. A few
# such passes in a row agree closely, and look like a change that is certain.
_LUCKY_PASS_CHANCE = 0.25
_LEAST_HOST_SECS = 1e-12  # to take the logarithm of


def paired_estimates(passes: Sequence[Sequence[PairedRound]], device: str) -> tuple[Estimate, Estimate]:
    """A pass's rounds share whatever is fixed for its processes, so each pass gives one ratio.

    Both times come from the pairs: a side's own median may be of another moment.
    """
    # A corrected GPU time can be zero, and its error is no share of it.
    shift = PROFILE.jitter_secs if device == "gpu" else _LEAST_HOST_SECS
    log_ratios, log_levels = [], []
    pairs = [pair for rounds in passes for pair in rounds]
    for rounds in passes:
        if device == "cpu":
            # Each core of a shared machine slows down by itself, so even neighbouring rounds may not have met
            # the same speed. But that only adds time, and each side meets the full speed now and then.
            rounds = [(min(base for base, _ in rounds), min(new for _, new in rounds))]
        logs = [(math.log(base + shift), math.log(new + shift)) for base, new in rounds]
        log_ratios.append(middle_mean([new - base for base, new in logs]))
        log_levels.append(median((base + new) / 2 for base, new in logs))
    log_ratio, (error, dof) = trimmed_mean(log_ratios)
    if len(passes) < FEWEST_PASSES:
        error = math.inf

    def side(sign: int) -> Estimate:
        """Each has half of the ratio's variance and of its degrees of freedom, which add up again."""
        shifted = math.exp(median(log_levels) + sign * log_ratio / 2)
        return Estimate(
            max(shifted - shift, 0.0),
            shifted * error / math.sqrt(2),
            (dof + 0.5) / 2,  # Unequal halves add up to a little less, which must not round down.
            rounds=extremes([pair[sign > 0] for pair in pairs]),
            least_chance=2 * _LUCKY_PASS_CHANCE ** len(passes),
        )

    return side(-1), side(1)


def at_one_gap(base: Body, new: Body) -> PairedRound:
    """Two rounds' times, had their processes left the same gap between one kernel and the next.

    That gap is fixed for a process, and is most of what a call of several short kernels scatters by.
    """
    base_gap, new_gap = base["calls"]["gap_secs"], new["calls"]["gap_secs"]
    half = 0.0 if base_gap is None or new_gap is None else (new_gap - base_gap) / 2

    def moved(body: Body, by: float) -> float:
        gaps = gaps_per_call(body["method"], body["calls"]["kernels_per_call"])
        return max(float(body["time_secs"]["median"] + gaps * by), 0.0)

    return moved(base, half), moved(new, -half)
