"""One GPU's share of a run: a worker at a time, a round at a time.

The run goes in stretches. A first pass gives each specialization of a stretch its first round, and further
passes give the others, so that a specialization's rounds lie apart in time and share the cost of new
processes. Passes over the whole run would leave nothing finished until the last.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from adaptbench.analysis.pooling import FEWEST_PROCESSES
from adaptbench.errors import AdaptbenchError
from adaptbench.runner.budget import Budget, plan_move
from adaptbench.runner.host_wait import HostWait
from adaptbench.runner.recorder import Recorder
from adaptbench.runner.rounds import PROCESSES, ROUNDS, Rounds
from adaptbench.settings import Settings
from adaptbench.workers.limits import with_later_round_limit
from adaptbench.workers.messages import Attempt, Item, Measurer

_STRETCH_SECS = 5.0  # of its first pass
_STRETCH_STARTS = 10  # Under --repeat it is longer if need be, for its processes' start to be a small share.
_LONGEST_STRETCH = 2000  # measurements held in memory


class DeviceScheduler:
    def __init__(
        self, slot: int, measurer: Measurer, recorder: Recorder, settings: Settings, start_up_secs: float
    ) -> None:
        self._slot, self._measurer, self._recorder, self._settings = slot, measurer, recorder, settings
        self._budget = Budget(start_up_secs)
        self._repeat = settings.repeat  # None for as many rounds as are cheap
        self._failed_bands: dict[tuple[float | None, ...], str] = {}
        self._open: dict[int, Rounds] = {}  # the stretch's unfinished specializations, by index
        self._host = HostWait(settings.noise_timeout_secs, self._attempt_later, self._record, recorder)

    def work(self, items: Iterator[Item]) -> None:
        alone = self._settings.isolate and self._repeat is None  # so that its rounds can share its process
        more = 0 if alone else _LONGEST_STRETCH // (self._repeat or ROUNDS)
        for first in items:
            stretch = chain([first], islice(items, more))
            if self._repeat is None:
                self._in_rounds(stretch)
            else:
                self._in_processes(stretch, self._repeat)

    def _in_processes(self, stretch: Iterator[Item], count: int) -> None:
        """--repeat: a whole measurement in each of so many fresh processes."""
        self._first_pass(stretch)
        while self._open:
            self._replace_worker(import_again=self._has_host_code())
            for rounds in list(self._open.values()):
                process = f"process {len(rounds.passed) + 1} of {count}"
                attempt = self._attempt(rounds.item, f" ({process})")
                if attempt.error is not None:
                    attempt = replace(attempt, error=f"In {process}: {attempt.error}")
                self._take(rounds, attempt)
        if count > 1:
            self._measurer.restart()

    def _in_rounds(self, stretch: Iterator[Item]) -> None:
        try:
            first_pass_secs = self._first_pass(stretch)
            with self._budget.later_rounds():
                self._later_passes(first_pass_secs)
                for rounds in self._healthy():
                    self._finish(rounds, rounds.pooled())
                self._rounds_in_own_workers()
            self._look_into_setbacks()
            with self._budget.paused():
                self._host.wait()
        except (KeyboardInterrupt, AdaptbenchError):
            for rounds in list(self._open.values()):
                self._finish(rounds, rounds.pooled())
            self._host.release()
            raise

    def _first_pass(self, stretch: Iterator[Item]) -> float:
        """Returns how long it took."""
        began = time.monotonic()
        for item in stretch:
            self._take(Rounds(item), self._attempt(item))
            start_secs = max(self._measurer.start_secs, self._measurer.import_secs * self._has_host_code())
            starts_secs = _STRETCH_STARTS * start_secs if self._repeat else 0.0
            if not self._open or time.monotonic() - began > max(_STRETCH_SECS, starts_secs):
                break
        return time.monotonic() - began

    def _attempt_later(self, rounds: Rounds, most_reference_secs: float | None = None) -> Attempt:
        number = len(rounds.passed)
        item = with_later_round_limit(rounds.item, rounds.passed[0].secs)
        return self._attempt(item, f" (round {number + 1})", number, most_reference_secs)

    def _later_round(self, rounds: Rounds) -> None:
        attempt = self._attempt_later(rounds)
        if attempt.body is None:
            rounds.setback = attempt
        else:
            self._take(rounds, attempt)

    def _later_passes(self, first_pass_secs: float) -> None:
        """Where time is short, rounds are dropped before processes, and neither goes below the fewest."""
        stays = self._settings.in_process or self._settings.isolate
        passes = processes = 1
        for number in range(1, ROUNDS):
            healthy, left_secs = self._healthy(), self._budget.left_secs()
            pass_secs = sum(rounds.next_secs() for rounds in healthy)
            move = plan_move(healthy, self._measurer, first_pass_secs, left_secs, is_first=processes == 1)
            if stays or move is None:
                if passes >= FEWEST_PROCESSES and pass_secs > left_secs:
                    return
            elif number * PROCESSES % ROUNDS < PROCESSES:  # PROCESSES - 1 times, evenly apart
                if processes >= FEWEST_PROCESSES and move.secs + pass_secs > left_secs:
                    return
                while staying := [rounds for rounds in self._healthy() if rounds not in move.moving]:
                    for rounds in staying:
                        self._later_round(rounds)
                self._replace_worker(move.import_again)
                processes += 1
            elif pass_secs + _kept_secs(processes, move.secs + pass_secs, left_secs) > left_secs:
                continue
            passes += 1
            for rounds in self._healthy():
                self._later_round(rounds)

    def _rounds_in_own_workers(self) -> None:
        """What is left changes its worker, so each of its rounds costs a new one. Three, or no more."""
        for rounds in list(self._open.values()):
            missing = FEWEST_PROCESSES - len(rounds.passed)
            round_secs = self._measurer.start_secs + rounds.moving_secs() + rounds.next_secs()
            for _ in range(missing if missing * round_secs <= self._budget.left_secs() else 0):
                if self._goes_on(rounds):
                    self._later_round(rounds)
            if self._goes_on(rounds):
                self._finish(rounds, rounds.pooled())

    def _look_into_setbacks(self) -> None:
        """A later round never fails what passed the first: it may just be unable to run twice in a process.

        A fresh process tells. If it passes there, that is worth a note, and if not, a warning.
        """
        if self._open:
            self._measurer.restart()
        for rounds in list(self._open.values()):
            assert rounds.setback is not None
            number, again = len(rounds.passed), None
            if rounds.setback.error is not None and not self._settings.in_process:
                again = self._attempt(rounds.item, f" (round {number + 1}, again)", number)
            if again is not None and again.error is not None:
                rounds.warn_of_failure(again)
            else:
                self._recorder.note_setback(rounds.item, number + 1, rounds.setback)
            self._finish(rounds, rounds.pooled())

    def _take(self, rounds: Rounds, attempt: Attempt) -> None:
        if attempt.body is None:
            self._finish(rounds, attempt)
            return
        rounds.passed.append(attempt)
        if len(rounds.passed) < self._repeat if self._repeat else rounds.wants_another():
            self._open[rounds.item.index] = rounds
            self._show_open()
        else:
            self._finish(rounds, rounds.pooled())

    def _finish(self, rounds: Rounds, outcome: Attempt) -> None:
        try:
            if self._repeat or outcome.body is None or not self._host.holds(rounds):
                self._record(rounds.item, outcome)
        finally:  # An interrupt waits until it is saved.
            self._open.pop(rounds.item.index, None)
        self._show_open()

    def _record(self, item: Item, outcome: Attempt) -> None:
        self._recorder.finish(self._slot, item, outcome)

    def _show_open(self) -> None:
        most = self._repeat or ROUNDS
        self._recorder.under_way(self._slot, [len(rounds.passed) / most for rounds in self._open.values()])

    def _healthy(self) -> list[Rounds]:
        """Those that take part in the passes."""
        return [r for r in self._open.values() if self._goes_on(r) and not r.passed[-1].needs_restart]

    def _goes_on(self, rounds: Rounds) -> bool:
        return rounds.item.index in self._open and rounds.setback is None

    def _has_host_code(self) -> bool:
        return any(rounds.item.device == "cpu" for rounds in self._open.values())

    def _replace_worker(self, import_again: bool) -> None:
        """Forks share their template's addresses and hash seed, which can make host code faster or slower."""
        if import_again:
            self._measurer.close()
        else:
            self._measurer.restart()

    def _attempt(
        self, item: Item, suffix: str = "", round_number: int = 0, most_reference_secs: float | None = None
    ) -> Attempt:
        s = item.settings
        band = (s.min_gpu_temp, s.max_gpu_temp, s.max_warming_secs, s.max_cooling_secs)
        listener = self._recorder.start(self._slot, item, suffix)
        if item.device == "gpu" and band in self._failed_bands:
            return Attempt(error=self._failed_bands[band])
        attempt = self._measurer.attempt(item, listener, round_number, most_reference_secs)
        self._host.speed.see(attempt)
        if attempt.left_behind and (s.in_process or not (attempt.needs_restart or s.isolate)):
            self._recorder.note_left_behind(item, attempt.left_behind)
        if attempt.band_failed:
            self._failed_bands[band] = f"{attempt.error} Not tried again after {item.name}; --resume will."
        return attempt


def _kept_secs(processes: int, each_secs: float, left_secs: float) -> float:
    """What to keep for the processes still to come. Nothing is kept for one that is out of reach anyway."""
    for_all = (PROCESSES - processes) * each_secs
    return for_all if for_all <= left_secs else max(FEWEST_PROCESSES - processes, 0) * each_secs
