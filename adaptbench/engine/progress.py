"""What the engine says while it works. It never prints: a listener shows these, or nobody does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

Phase = Literal["warm-up", "warming", "cooling", "settling", "measuring", "energy"]


@dataclass(frozen=True)
class Progress:
    """One specialization's state. What does not apply to the phase is None."""

    phase: Phase
    temp_celsius: float | None = None
    target_celsius: float | None = None
    batches: int | None = None
    noise_percent: float | None = None
    tolerance_percent: float | None = None
    secs_left: float | None = None  # until the phase's time limit; it may well end sooner


Listener = Callable[[Progress], None]


def ignore(progress: Progress) -> None:
    """The listener of those who do not listen."""
