"""More rounds for host code that has only met a slowed machine, for a time that the whole run shares."""

import time
from collections.abc import Callable

from adaptbench.analysis.pooling import own_margin_secs
from adaptbench.runner.full_speed import FullSpeed
from adaptbench.runner.recorder import Recorder
from adaptbench.runner.rounds import Rounds
from adaptbench.text import plain
from adaptbench.workers.messages import Attempt, Item

_UNSTEADY = 0.05  # a round's own margin, as a share of its median


class HostWait:
    def __init__(
        self,
        most_secs: float,
        attempt: Callable[[Rounds, float], Attempt],
        record: Callable[[Item, Attempt], None],
        recorder: Recorder,
    ) -> None:
        self._left_secs, self._attempt, self._record, self._recorder = most_secs, attempt, record, recorder
        self._held: list[Rounds] = []
        self.speed = FullSpeed()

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
            attempt = self._attempt(rounds, self.speed.most_reference_secs)
            if attempt.body is None:
                self._recorder.note_setback(rounds.item, len(rounds.passed) + 1, attempt)
                continue
            rounds.keep_if_better(attempt)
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
            if (reference_secs := rounds.reference_secs()) and self.speed.is_slow(reference_secs):
                self._recorder.write(
                    f"{plain(rounds.item.name)} never met the machine's full speed, so its time may be too "
                    f"high: a fixed loop took {reference_secs / self.speed.best_secs:.1f} times its best.\n"
                )

    def _needs_more(self, rounds: Rounds) -> bool:
        if self.speed.is_slow(rounds.reference_secs()):
            return True
        # Where the speed comes and goes, an unsteady round has had it for only a part of its time.
        fastest = rounds.fastest()
        disturbed = any(self.speed.is_slow(body["calls"].get("reference_secs")) for body in rounds.bodies())
        return disturbed and own_margin_secs(fastest) > _UNSTEADY * fastest["time_secs"]["median"]
