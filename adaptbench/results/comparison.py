"""Two runs side by side: what they have in common, and a verdict on each."""

from dataclasses import dataclass
from typing import Any, Literal

from adaptbench.results.result import Result

Verdict = Literal["faster", "slower", "same", "inconclusive"]

DEFAULT_THRESHOLD_PERCENT = 1.0


@dataclass(frozen=True)
class Pair:
    """One specialization that both runs measured."""

    name: str
    base: Result
    new: Result
    statistic: Literal["median", "mean"]  # the median if both sides have one
    base_secs: float
    new_secs: float
    ratio: float | None  # new over base; None where the base took no time
    ci95: tuple[float, float] | None  # of the ratio; None where it is unknown or unbounded
    verdict: Verdict | None  # None where the two are not comparable, unless forced
    differences: tuple[str, ...]  # why they are not comparable, such as "cache: read → hot"


@dataclass(frozen=True)
class Comparison:
    """`added` and `removed` are names. The other lists hold the new run's own entries."""

    pairs: list[Pair]
    added: list[str]
    removed: list[str]
    newly_failed: list[dict[str, Any]]
    newly_skipped: list[dict[str, Any]]
    geometric_mean: float | None  # of the ratios that got a verdict
    notes: list[str]
    threshold_percent: float

    @property
    def comparable(self) -> bool:
        """Whether there is a pair, and every pair got a verdict."""
        return bool(self.pairs) and all(pair.verdict for pair in self.pairs)

    @property
    def regressed(self) -> bool:
        return bool(self.newly_failed) or any(pair.verdict == "slower" for pair in self.pairs)
