"""From two estimates to a ratio, its interval and a verdict. docs/comparing.md gives the method."""

import math
from collections.abc import Sequence
from typing import Literal

from adaptbench.comparing.uncertainty import StandardError
from adaptbench.stats.student import Z95, quantile, tail

Verdict = Literal["faster", "slower", "same", "inconclusive"]
Interval = tuple[float, float]

DEFAULT_THRESHOLD_PERCENT = 1.0
# The chance of any false verdict among all the comparisons of two runs of unchanged code.
SIGNIFICANCE = 0.01
# A difference within the spread between processes is `same` only up to this fraction.
LARGEST_SAME = 0.05
# A GPU's timer cannot vouch for a smaller difference, however small the threshold.
LEAST_GPU_SECS = 0.05e-6
# A time below this counts as none, and is not divided by.
_LEAST_SECS = 1e-15


def allowed_change(threshold_percent: float, base_secs: float, device: str | None) -> float:
    """The largest change that still counts as none, as a share of the base time."""
    least = LEAST_GPU_SECS / max(base_secs, _LEAST_SECS) if device == "gpu" else 0.0
    return max(threshold_percent / 100, least)


def judge(change: float, sure: Interval, allowed: float, likely: Interval | None = None) -> Verdict:
    """The one rule: a change must be both certain and large enough, and `same` must rule such a change out.

    `sure` is the change's interval at the confidence that the caller's many pairs or many looks demand.
    `likely` is its 95% interval, where that is narrower and still valid.
    """
    if abs(change) > allowed and (sure[0] > 0 or sure[1] < 0):
        return "slower" if change > 0 else "faster"
    low, high = likely or sure
    return "same" if -allowed <= low and high <= allowed else "inconclusive"


def ratio(base_secs: float, new_secs: float) -> float | None:
    if base_secs < _LEAST_SECS:
        return 1.0 if new_secs < _LEAST_SECS else None
    return new_secs / base_secs


def ratio_interval(base: StandardError, new: StandardError) -> tuple[float, float] | None:
    """Fieller's 95% interval: every r for which new - r * base may be zero. None if it has no upper end."""
    t = quantile(0.05, _dof(base, new))
    if base.secs < _LEAST_SECS or base.secs <= t * base.below:
        return None
    centre = new.secs / base.secs
    new_below, new_above, base_below, base_above = (
        t * error / base.secs for error in (new.below, new.above, base.below, base.above)
    )

    def root(new_margin: float, base_margin: float) -> float:
        return math.sqrt(max(0.0, (centre * base_margin) ** 2 + new_margin**2 * (1 - base_margin**2)))

    low = (centre**2 - new_below**2) / (centre + root(new_below, base_above)) if centre > new_below else 0.0
    return low, (centre + root(new_above, base_below)) / (1 - base_below**2)


def verdicts(pairs: Sequence[tuple[StandardError, StandardError]], threshold_percent: float) -> list[Verdict]:
    significant = _holm([_p_value(base, new) for base, new in pairs])
    return [
        _verdict(base, new, position in significant, threshold_percent / 100)
        for position, (base, new) in enumerate(pairs)
    ]


def _verdict(base: StandardError, new: StandardError, significant: bool, threshold: float) -> Verdict:
    change, allowed = abs(new.secs - base.secs), threshold * base.secs
    # Placement only ever adds time, so it is the slower side's that counts.
    placement_secs = max(base, new, key=lambda side: side.secs).placement_secs
    if significant and change > max(allowed, placement_secs):
        return "slower" if new.secs > base.secs else "faster"
    # No pair of runs can resolve less than processes differ by, so `same` asks for no more than that.
    floor = Z95 * math.hypot(base.least_spread, new.least_spread)
    small = change <= max(allowed, min(floor, LARGEST_SAME * base.secs))
    quiet = Z95 * math.hypot(base.own_error, new.own_error) <= max(allowed, floor)
    return "same" if small and quiet else "inconclusive"


def _p_value(base: StandardError, new: StandardError) -> float:
    # Each side's error towards the other.
    error = math.hypot(base.above, new.below) if new.secs > base.secs else math.hypot(base.below, new.above)
    return tail((new.secs - base.secs) / error, _dof(base, new))


def _dof(base: StandardError, new: StandardError) -> float:
    """Welch-Satterthwaite."""
    variances = [((side.below + side.above) / 2) ** 2 for side in (base, new)]
    inverse = sum(
        (v / sum(variances)) ** 2 / side.dof for v, side in zip(variances, (base, new), strict=True)
    )
    return 1 / inverse if inverse else math.inf


def _holm(p_values: Sequence[float]) -> set[int]:
    """The positions of the significant ones: the smallest of n must be under 1/n of the level, and so on."""
    significant = set()
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[position] > SIGNIFICANCE / (len(p_values) - rank):
            break
        significant.add(position)
    return significant
