"""More rounds for host code that has only met a slowed machine, for a time that the whole run shares."""

import os
import time
from collections.abc import Callable
from functools import cached_property

from adaptbench.record.pooling import own_margin_secs
from adaptbench.runner.full_speed import FullSpeed
from adaptbench.runner.recorder import Recorder
from adaptbench.runner.rounds import Rounds
from adaptbench.runner.worker.messages import Attempt, Item
from adaptbench.text import plain

_UNSTEADY = 0.05  # a round's own margin, as a share of its median


class HostWait:
    def __init__(
        self,
        most_secs: float,
        attempt: Callable[[Rounds], Attempt],
        record: Callable[[Item, Attempt], None],
        recorder: Recorder,
    ) -> None:
        self._left_secs, self._attempt, self._record, self._recorder = most_secs, attempt, record, recorder
        self._held: list[Rounds] = []

    @cached_property
    def _speed(self) -> FullSpeed:
        return FullSpeed()

    def see(self, rounds: Rounds) -> None:
        if reference_secs := rounds.reference_secs():
            self._speed.see(reference_secs)

    def holds(self, rounds: Rounds) -> bool:
        """Hear of finished rounds. Those that it holds, it records itself, by `wait` or `release`."""
        if not self._needs_more(rounds):
            return False
        self._held.append(rounds)
        return True

    def wait(self) -> None:
        ends = time.monotonic() + self._left_secs
        turns = [rounds for rounds in self._held if rounds.can_wait()]
        while turns and time.monotonic() < ends:
            rounds = turns.pop(0)
            attempt = self._attempt(rounds)
            if attempt.body is None:
                self._recorder.note_setback(rounds.item, len(rounds.passed) + 1, attempt)
                continue
            rounds.keep_if_better(attempt)
            self.see(rounds)
            if self._needs_more(rounds) and not (attempt.left_behind or attempt.needs_restart):
                turns.append(rounds)
        self._left_secs = ends - time.monotonic()
        self.release()

    def release(self) -> None:
        while self._held:
            rounds = self._held[0]
            outcome = rounds.pooled()
            try:
                self._record(rounds.item, outcome)
            finally:  # An interrupt waits until it is saved.
                del self._held[0]
            if (reference_secs := rounds.reference_secs()) and self._is_slow(reference_secs):
                self._recorder.write(
                    f"{plain(rounds.item.name)} never met the machine's full speed, so its time may be too "
                    f"high: a fixed loop took {self._speed.slowdown(reference_secs):.1f} times its best.\n"
                )

    def _needs_more(self, rounds: Rounds) -> bool:
        if self._is_slow(rounds.reference_secs()):
            return True
        # Where the speed comes and goes, an unsteady round has had it for only a part of its time.
        fastest = rounds.fastest()
        disturbed = any(self._is_slow(body["calls"].get("reference_secs")) for body in rounds.bodies())
        return disturbed and own_margin_secs(fastest) > _UNSTEADY * fastest["time_secs"]["median"]

    def _is_slow(self, reference_secs: float | None) -> bool:
        if not reference_secs or os.environ.get("ADAPTBENCH_NO_HOST_WAIT"):
            return False
        return not self._speed.is_met(reference_secs)
