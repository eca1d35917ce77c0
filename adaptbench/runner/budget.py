"""The time that a run may give to later rounds, and what a new worker for them would take of it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from adaptbench.runner.rounds import MOST_ALLOWANCE_SECS, Rounds
from adaptbench.workers.messages import Measurer

_LEAST_SECS = 1.0
# Below one, so that a run stays within twice the time of one round each even if its last pass overdraws.
_SHARE = 0.8
# A new worker for later rounds may cost this, or this share of the first pass if that is more.
_NEW_WORKER_SECS = 2.0
_NEW_WORKER_SHARE = 0.5
_MOVING_SECS = 1.0  # what one specialization may add to that


class Budget:
    """A share of what the run has spent on all else, imports included.

    One for a GPU's whole run, so that what one stretch leaves or overdraws goes to the next.
    """

    def __init__(self, start_up_secs: float) -> None:
        self._began = time.monotonic() - start_up_secs
        self._spent = self._ends = 0.0

    @contextmanager
    def later_rounds(self) -> Iterator[None]:
        began = time.monotonic()
        self._ends = began + max(_LEAST_SECS, _SHARE * (began - self._began - self._spent)) - self._spent
        yield
        self._spent += time.monotonic() - began

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For time that neither earns later rounds nor is taken from them."""
        began = time.monotonic()
        yield
        self._began += time.monotonic() - began

    def left_secs(self) -> float:
        return self._ends - time.monotonic()


@dataclass(frozen=True)
class Move:
    moving: list[Rounds]  # The others would compile at length there, so they have all their rounds first.
    import_again: bool
    secs: float


def plan_move(
    stretch: list[Rounds], measurer: Measurer, first_pass_secs: float, left_secs: float, *, is_first: bool
) -> Move | None:
    """How to go on in a new worker, or None if that is not worth its cost."""
    allowed_secs = max(_NEW_WORKER_SECS, _NEW_WORKER_SHARE * first_pass_secs)
    # The first worker also filled the caches on disk, so only a second shows what a fork costs.
    on_trial = is_first and measurer.why_not_forked is None
    most_secs = MOST_ALLOWANCE_SECS if on_trial else _MOVING_SECS
    moving = [rounds for rounds in stretch if rounds.moving_secs() <= most_secs]
    loading_secs = sum(rounds.moving_secs() for rounds in moving)
    forked_secs = loading_secs + measurer.start_secs
    if not moving or (forked_secs > allowed_secs and not on_trial):
        return None
    imported_secs = max(forked_secs, loading_secs + measurer.import_secs)
    if any(rounds.item.device == "cpu" for rounds in moving) and imported_secs <= min(
        allowed_secs, left_secs
    ):
        return Move(moving, True, imported_secs)
    return Move(moving, False, min(forked_secs, allowed_secs))
