"""What a search is asked for, beside the settings of its measurements."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from adaptbench import parsers

if TYPE_CHECKING:  # `--help` imports this module.
    from adaptbench.workers.messages import Attempt

# A race takes rounds of its own, which only time, and needs all of a shape's configurations in one worker.
NOT_FOR_A_RACE = frozenset({"energy", "counters", "repeat", "profile", "shard", "isolate"})


@dataclass(frozen=True)
class Terms:
    threshold_percent: float
    budget_secs: float | None = None

    @classmethod
    def parse(cls, threshold_percent: object, budget_secs: object, *, flags: bool = False) -> "Terms":
        threshold, budget = (
            ("--threshold-percent", "--budget-secs") if flags else ("threshold_percent", "budget_secs")
        )
        positive = parsers.number(0, inclusive=False)
        return cls(
            parsers.parse(threshold, parsers.number(0), threshold_percent),
            None if budget_secs is None else parsers.parse(budget, positive, budget_secs),
        )

    def noted_in(self, outcome: "Attempt") -> "Attempt":
        """So that the saved search gives the same ties."""
        if outcome.body is None:
            return outcome
        return replace(outcome, body=outcome.body | {"tie_threshold_percent": self.threshold_percent})
