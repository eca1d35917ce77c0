"""What the loop says while it works. The store, the terminal and a cluster's submitter listen to it."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from adaptbench.engine.progress import Progress
from adaptbench.workers.jobs import Case, Measured, Outcome, RoundKind


class Began(Struct):
    total: int
    done: int = 0  # by an earlier run


class Started(Struct):
    case: Case
    stage: str = ""  # such as "round 3"


class RoundEnded(Struct):
    case: Case
    kind: RoundKind
    number: int  # counted from 0
    outcome: Measured


class Finished(Struct):
    case: Case
    outcome: Outcome


class Decided(Struct):
    """In a diff, a row needs no more rounds."""

    name: str
    words: str


class PassEnded(Struct):
    number: int  # counted from 1


class Note(Struct):
    text: str


class Printed(Struct):
    """By the user's code."""

    text: str


class Left(Struct):
    """The slot has no more work, or has been lost."""


Event = Began | Started | Progress | RoundEnded | Finished | Decided | PassEnded | Note | Printed | Left
Emit = Callable[[Event], None]
# It also hears the slot: the number of the GPU, or of the cluster's worker, that the event comes from.
SlotListener = Callable[[int, Event], None]


def ignore(*event: Any) -> None:
    """The listener of those who do not listen."""
