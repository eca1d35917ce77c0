"""A change from paired measurements, with intervals that hold although they are looked at after each pass.

A pass is one pair of fresh processes. Its rounds share whatever is fixed for a process, so each pass gives
one figure, and only those count as independent. docs/diff.md gives the method.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from adaptbench.analysis.student import quantile
from adaptbench.analysis.verdict import SIGNIFICANCE, Interval, Verdict, allowed_change, judge

PairedRound = tuple[float, float]  # the base's seconds and the new side's, taken one after the other

FEWEST_PASSES, MOST_PASSES = 4, 200
# A test that is repeated after each of those passes errs more often than a single one, by a factor that grows
# with the logarithm of their number and with the confidence. So each look is stricter by that factor,
# as found by simulation. Only until a case is decided does a look count, and `same` can err on one side only.
_SURE_LOOKS_FACTOR, _LIKELY_LOOKS_FACTOR = 30, 4
_TRIMMED_SHARE = 0.1
_LEAST_SECS = 1e-9  # A corrected GPU time can be zero.


@dataclass(frozen=True)
class Change:
    base_secs: float
    new_secs: float
    ratio: float
    ci95: Interval | None  # of the ratio
    verdict: Verdict


@dataclass
class Family:
    """The specializations that are judged together, and so share the chance of a false verdict."""

    count: int
    threshold_percent: float
    changed: int = 0  # how many have been found faster or slower

    @property
    def chance(self) -> float:
        """Benjamini and Hochberg's step: the first change must pass the strictest test, and each eases it."""
        return SIGNIFICANCE * min((self.changed + 1) / self.count, 1)


class Evidence:
    """What is known of one specialization. Add no pass once it has a verdict."""

    def __init__(self, family: Family, device: str) -> None:
        self._family, self._device = family, device
        self._log_ratios: list[float] = []
        self._log_levels: list[float] = []

    @property
    def passes(self) -> int:
        return len(self._log_ratios)

    @property
    def decided(self) -> bool:
        return self.passes > 0 and self.change().verdict != "inconclusive"

    def add_pass(self, rounds: Sequence[PairedRound]) -> None:
        logs = [[math.log(max(secs, _LEAST_SECS)) for secs in pair] for pair in rounds]
        if self._device == "cpu":
            # Each core of a shared machine slows down by itself, so even neighbouring rounds may not have met
            # the same speed. But that only adds time, and each side meets the full speed now and then.
            logs = [[min(side) for side in zip(*logs, strict=True)]]
        self._log_ratios.append(statistics.fmean(_middle([new - base for base, new in logs], 1 / 3)))
        self._log_levels.append(statistics.median((base + new) / 2 for base, new in logs))
        self._family.changed += self.change().verdict in ("faster", "slower")

    def may_have_changed(self) -> bool:
        """Whether it looks changed, or is so uncertain that a plain change could hide in it."""
        change = self.change()
        allowed = allowed_change(self._family.threshold_percent, change.base_secs, self._device)
        farthest = max(abs(end - 1) for end in change.ci95 or (change.ratio,))
        return abs(change.ratio - 1) > 1.5 * allowed or farthest > 4 * allowed

    def change(self) -> Change:
        """The two times come from the pairs as well: a side's own median may be of another moment."""
        kept = _middle(self._log_ratios, _TRIMMED_SHARE)
        centre, level = statistics.fmean(kept), statistics.median(self._log_levels)
        base_secs, new_secs = math.exp(level - centre / 2), math.exp(level + centre / 2)
        if self.passes < FEWEST_PASSES:
            return Change(base_secs, new_secs, math.exp(centre), None, "inconclusive")

        # Yuen's error of a trimmed mean: what was trimmed counts as the nearest value that was kept.
        clamped = [min(max(value, kept[0]), kept[-1]) for value in self._log_ratios]
        mean = statistics.fmean(clamped)
        squares = sum((value - mean) ** 2 for value in clamped)
        error = math.sqrt(squares / (len(kept) * (len(kept) - 1)))

        def interval(chance: float) -> Interval:
            margin = min(quantile(chance, len(kept) - 1) * error, 100)  # More could overflow.
            return math.expm1(centre - margin), math.expm1(centre + margin)

        # Where a process is either fast or slow, one pass in four can pair a fast base with a slow new side.
        # A few such passes in a row agree closely, and look like a change that is certain.
        chance = self._family.chance
        by_luck = 2 * 0.25**self.passes > chance
        sure = (-1.0, math.inf) if by_luck else interval(chance / _SURE_LOOKS_FACTOR)
        likely = interval(0.05 / _LIKELY_LOOKS_FACTOR)
        allowed = allowed_change(self._family.threshold_percent, base_secs, self._device)
        verdict = judge(math.expm1(centre), sure, allowed, likely)
        return Change(base_secs, new_secs, math.exp(centre), (1 + likely[0], 1 + likely[1]), verdict)


def _middle(values: Sequence[float], share: float) -> list[float]:
    """The values in order, without this share of them at each end."""
    cut = int(share * len(values))
    return sorted(values)[cut : len(values) - cut]
