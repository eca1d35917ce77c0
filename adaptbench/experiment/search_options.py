"""What a search is asked for, beside the settings of its measurements."""

from dataclasses import dataclass

from adaptbench import parsers

# A search takes rounds of its own, which only time, and needs all of a shape's configurations in one worker.
NOT_FOR_A_SEARCH = frozenset({"energy", "counters", "repeat", "profile", "shard", "isolate"})


@dataclass(frozen=True)
class SearchOptions:
    threshold_percent: float
    budget_secs: float | None = None

    @classmethod
    def parse(cls, threshold_percent: object, budget_secs: object, *, flags: bool = False) -> "SearchOptions":
        threshold, budget = (
            ("--threshold-percent", "--budget-secs") if flags else ("threshold_percent", "budget_secs")
        )
        positive = parsers.number(0, inclusive=False)
        return cls(
            parsers.parse(threshold, parsers.number(0), threshold_percent),
            None if budget_secs is None else parsers.parse(budget, positive, budget_secs),
        )
