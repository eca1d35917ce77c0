"""From two estimates to a ratio, its interval and a verdict. docs/comparing.md gives the method."""

import math
from collections.abc import Sequence
from typing import Literal

from adaptbench.analysis.rounds import combine
from adaptbench.analysis.student import quantile, tail
from adaptbench.analysis.uncertainty import StandardError

Verdict = Literal["faster", "slower", "same", "inconclusive"]
Interval = tuple[float, float]
Sides = tuple[StandardError, StandardError, str | None]  # the base, the new, and their device

DEFAULT_THRESHOLD_PERCENT = 1.0
# The chance of any false verdict among all the comparisons of two runs of unchanged code.
SIGNIFICANCE = 0.01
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


def verdicts(pairs: Sequence[Sides], threshold_percent: float) -> list[Verdict]:
    levels = _holm([_p_value(base, new) for base, new, _ in pairs])
    return [
        judge(
            new.secs - base.secs,
            _difference(base, new, level, with_excess=True),
            allowed_change(threshold_percent, base.secs, device) * max(base.secs, _LEAST_SECS),
            _difference(base, new, 0.05, with_excess=False),
        )
        for (base, new, device), level in zip(pairs, levels, strict=True)
    ]


def _difference(base: StandardError, new: StandardError, chance: float, *, with_excess: bool) -> Interval:
    """The interval of the new time less the base time."""
    t, change = quantile(chance, _dof(base, new)), new.secs - base.secs
    below, above = t * math.hypot(base.above, new.below), t * math.hypot(base.below, new.above)
    if with_excess:
        below, above = _with_excess(below, new), _with_excess(above, base)
    return change - below, change + above


def _with_excess(margin_secs: float, side: StandardError) -> float:
    # Bad placement is the far tail of the assumed spread, and a slow machine comes on top of it.
    return max(margin_secs, side.placement_secs) + side.slow_host_secs


def _p_value(base: StandardError, new: StandardError) -> float:
    # Each side's error towards the other.
    error = math.hypot(base.above, new.below) if new.secs > base.secs else math.hypot(base.below, new.above)
    return tail((new.secs - base.secs) / max(error, _LEAST_SECS), _dof(base, new))


def _dof(base: StandardError, new: StandardError) -> float:
    return combine(*(((side.below + side.above) / 2, side.dof) for side in (base, new)))[1]


def _holm(p_values: Sequence[float]) -> list[float]:
    """The level that each must meet: 1/n of the whole for the smallest of n, and more once that is out."""
    levels, left = [0.0] * len(p_values), len(p_values)
    for position in sorted(range(left), key=p_values.__getitem__):
        levels[position] = SIGNIFICANCE / left
        left -= p_values[position] <= levels[position]
    return levels
