"""The one estimate of a change: from two times to a ratio, its interval and a verdict.

`compare`, `diff`, `ab.compare`, a search and a speed-up all ask here. docs/comparing.md gives the method.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from adaptbench.analysis.estimate import Estimate, combine
from adaptbench.analysis.student import quantile, tail
from adaptbench.calibration import PROFILE

Verdict = Literal["faster", "slower", "same", "inconclusive"]
Interval = tuple[float, float]

DEFAULT_THRESHOLD_PERCENT = 1.0
# The chance of any false verdict among all the rows of one comparison of unchanged code.
ERROR_RATE = 0.01
# A GPU's timer cannot vouch for a smaller difference, however small the threshold or the tolerance.
LEAST_GPU_SECS = 0.05e-6
# A time below this counts as none, and is not divided by.
_LEAST_SECS = 1e-15
# A test that is repeated errs more often than a single one, by a factor that grows ever more slowly with the
# looks. These are its bounds for a few hundred, found by simulation. `same` can err on one side only.
_MOST_SURE_LOOKS, _MOST_LIKELY_LOOKS = 30, 4
# No process, placement or moment is known to make all the rounds of a call so many times as long. A GPU's
# have differed by a quarter; a shared core has two speeds 1.7 times apart, and a neighbour on top of that.
_GROSS_ON_GPU, _GROSS_ON_HOST = 1.5, 3.0


@dataclass(frozen=True)
class Change:
    base_secs: float
    new_secs: float
    ratio: float | None  # new over base; None where the base took no time
    ci95: Interval | None  # of the ratio; None where it is unknown or unbounded
    verdict: Verdict


def estimate_change(
    base: Estimate,
    new: Estimate,
    *,
    device: str | None,
    threshold_percent: float = DEFAULT_THRESHOLD_PERCENT,
    error_rate: float = ERROR_RATE,
    looks: int = 1,
) -> Change:
    """`error_rate` is this row's chance of a false `faster` or `slower`, over all the caller's `looks`."""
    change, (error, dof) = new.secs - base.secs, combine((base.error, base.dof), (new.error, new.dof))
    slower = new if change > 0 else base
    sure_margin = quantile(error_rate / min(looks, _MOST_SURE_LOOKS), dof) * error
    # Bad placement is the far tail of the assumed spread, and a slow machine comes on top of it.
    is_sure = abs(change) > max(sure_margin, slower.placement_secs) + slower.slow_host_secs
    is_sure = (is_sure and error_rate >= new.least_chance) or is_gross(base, new, device)
    t = quantile(0.05 / min(looks, _MOST_LIKELY_LOOKS), dof)
    allowed_secs = allowed_difference(threshold_percent, base.secs, device)
    margin = t * error + base.slow_host_secs + new.slow_host_secs
    verdict = classify_change(change, margin, allowed_secs, is_sure=is_sure)
    return Change(base.secs, new.secs, ratio(base.secs, new.secs), _ratio_interval(base, new, t), verdict)


def classify_change(change: float, margin: float, allowed: float, *, is_sure: bool) -> Verdict:
    """A change must be both certain and large enough, and `same` must rule such a change out."""
    if is_sure and abs(change) > allowed:
        return "slower" if change > 0 else "faster"
    return "same" if abs(change) + margin <= allowed else "inconclusive"


def allowed_difference(percent: float, secs: float, device: str | None) -> float:
    """A threshold or a tolerance, in seconds."""
    return max(percent / 100 * secs, LEAST_GPU_SECS * (device == "gpu"))


def is_gross(base: Estimate, new: Estimate, device: str | None) -> bool:
    """Whether every round of one side took far longer than every round of the other: no statistics needed."""
    if base.rounds is None or new.rounds is None:  # One round may have been disturbed by any amount.
        return False
    (_, quick_secs), (slow_secs, _) = sorted([base.rounds, new.rounds])
    slower = new if new.rounds > base.rounds else base
    return slow_secs - slower.slow_host_secs > gross_above(quick_secs, device)


def gross_above(secs: float, device: str | None) -> float:
    return _GROSS_ON_GPU * secs + PROFILE.placement_secs if device == "gpu" else _GROSS_ON_HOST * secs


def largest_change(interval: Interval) -> float:
    """The farther end of a ratio's interval, as a share."""
    return max(abs(end - 1) for end in interval)


def ratio(base_secs: float, new_secs: float) -> float | None:
    if base_secs < _LEAST_SECS:
        return 1.0 if new_secs < _LEAST_SECS else None
    return new_secs / base_secs


def _ratio_interval(base: Estimate, new: Estimate, t: float) -> Interval | None:
    """Fieller's: every r for which new - r * base may be zero. None if it has no upper end."""
    if base.secs < _LEAST_SECS or base.secs <= t * base.error or new.error == math.inf:
        return None
    centre, of_base, of_new = (secs / base.secs for secs in (new.secs, t * base.error, t * new.error))
    root = math.sqrt((centre * of_base) ** 2 + of_new**2 * (1 - of_base**2))
    low = (centre**2 - of_new**2) / (centre + root) if centre > of_new else 0.0
    high = (centre + root) / (1 - of_base**2)
    # Either side may have been quicker on a machine as free as the other met.
    return low * _at_best(new), high / _at_best(base)


def _at_best(side: Estimate) -> float:
    return 1 - side.slow_host_secs / side.secs if side.slow_host_secs else 1.0


def holm_error_rates(pairs: Sequence[tuple[Estimate, Estimate]]) -> list[float]:
    """For rows that are judged at once: 1/n of the whole for the clearest of n, and more once that is out."""
    chances = []
    for base, new in pairs:
        error, dof = combine((base.error, base.dof), (new.error, new.dof))
        chances.append(tail((new.secs - base.secs) / max(error, _LEAST_SECS), dof))
    rates, left = [0.0] * len(pairs), len(pairs)
    for position in sorted(range(left), key=chances.__getitem__):
        rates[position] = ERROR_RATE / left
        left -= chances[position] <= rates[position]
    return rates


@dataclass
class MultipleTestCorrection:
    """For rows that are decided one after another, and share the chance of a false verdict."""

    rows: int
    changed: int = 0  # how many have been found faster or slower

    @property
    def error_rate(self) -> float:
        """Benjamini and Hochberg's step: the first change must pass the strictest test, and each eases it."""
        return ERROR_RATE * min((self.changed + 1) / self.rows, 1)
