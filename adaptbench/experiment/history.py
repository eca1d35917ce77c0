"""The rounds that have been taken, and what they add up to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from adaptbench.analysis.pooling import pool_repeats, pool_rounds
from adaptbench.record.likeness import WEAK_CHECK
from adaptbench.record.sources import joined
from adaptbench.record.warning import UNFINISHED
from adaptbench.workers.jobs import Case, LoadedCode, Measured, Outcome, RoundKind

_REMEMBERED_ROUNDS = 4  # A cycle that so many have not found again was none.
_UNFINISHED_MESSAGE = (
    "The run ended before this had all its rounds, so it may be less precise than was asked. "
    "--resume measures it again."
)


@dataclass(eq=False)
class Rounds:
    """One case's, in one worker. The loop fills it in."""

    case: Case
    worker: int = 0
    measured: list[Measured] = field(default_factory=list)
    kinds: list[RoundKind] = field(default_factory=list)  # of those
    latest: Outcome | None = None

    def of_kind(self, kind: RoundKind) -> list[Measured]:
        return [measured for measured, own in zip(self.measured, self.kinds, strict=True) if own == kind]

    @property
    def cycle_calls(self) -> int:
        """How many calls its latest rounds have averaged together; 0 if they were even."""
        found = (m.body.get("uneven") for m in self.measured[-_REMEMBERED_ROUNDS:] if m.body)
        return max((uneven["averaged_calls"] for uneven in found if uneven), default=0)

    def forget_latest(self) -> None:
        del self.measured[-1], self.kinds[-1]

    def pooled(self) -> Measured:
        body = pool(self.kinds, [m.body for m in self.measured], [m.process for m in self.measured])
        loaded = list(filter(None, (measured.code for measured in self.measured)))
        code = LoadedCode(
            {name: version for part in loaded for name, version in part.packages.items()},
            loaded[-1].builds if loaded else [],
            joined(*(part.sources for part in loaded)),
        )
        return replace(self.measured[0], time_secs=body["time_secs"]["median"], body=body, code=code)


class History:
    """All that a policy knows of the world."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.now = clock
        self.start_secs = 0.0  # what the latest new process cost
        self.open: dict[Rounds, None] = {}  # in order: those that have had a round, and are not finished


def pool(kinds: list[RoundKind], bodies: list[Any], processes: list[int]) -> Any:
    """One result from a case's rounds, as a policy or a killed run's journal has them."""
    if "final" in kinds:  # A screening has got it into the finals, and may have been luck.
        finals = [place for place, kind in enumerate(kinds) if kind == "final"]
        pooled = pool_rounds([bodies[place] for place in finals], [processes[place] for place in finals])
    elif kinds[0] == "screening":
        pooled = quickest(bodies)
    elif len(bodies) == 1:
        pooled = bodies[0]
    else:
        pooled = pool_repeats(bodies) if kinds[0] == "whole" else pool_rounds(bodies, processes)
    return with_doubts(pooled, bodies) | {"first_call_secs": bodies[0]["first_call_secs"]}


def quickest(screenings: list[Any]) -> Any:
    """Whatever disturbs one only adds time, unless it has missed the heavy ones among uneven calls."""
    return min(screenings, key=lambda body: (not body.get("uneven"), body["time_secs"]["median"]))


def with_doubts(body: Any, bodies: list[Any]) -> Any:
    """Only some rounds find out whether a check is weak, and the figure may be that of others."""
    doubts = [warning for each in bodies for warning in each["warnings"] if warning["code"] == WEAK_CHECK]
    if not doubts:
        return body
    others = [warning for warning in body["warnings"] if warning["code"] != WEAK_CHECK]
    return body | {"checked": False, "warnings": [*others, doubts[0]]}


def marked_unfinished(body: Any) -> Any:
    others = [warning for warning in body["warnings"] if warning["code"] != "noise_timeout"]
    warning = {"code": UNFINISHED, "message": _UNFINISHED_MESSAGE}
    return body | {"noise_timeout": False, "warnings": [*others, warning]}


def is_unfinished(entry: Any) -> bool:
    return any(warning["code"] == UNFINISHED for warning in entry.get("warnings", ()))
