"""The sides taking turns. A pass gives each side a fresh process, and each open case a few paired rounds."""

import random
import re
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from adaptbench.engine.progress import ignore
from adaptbench.runner.diff.case import SIDES, Case, SideName
from adaptbench.runner.diff.progress import DiffProgress
from adaptbench.runner.worker.messages import Attempt, Measurer

T = TypeVar("T")

_MOST_ROUNDS = {"gpu": 8, "cpu": 24}  # in a pass; more would not tell of anything but its two processes
# Long enough, on a shared machine, for each side to meet the full speed in most passes.
_LEAST_HOST_SECS = 0.4
_OUT_OF_MEMORY = re.compile(r"MemoryError|out.?of.?memory|RESOURCE_EXHAUSTED|ALLOC_FAILED", re.IGNORECASE)
_WAKE_SECS = 0.1


class Turns:
    """Only one side measures at a time, and the other does nothing meanwhile."""

    def __init__(
        self, workers: Mapping[SideName, Measurer], progress: DiffProgress, stop: threading.Event
    ) -> None:
        self.passes = 0
        self.packages: dict[SideName, dict[str, str]] = {side: {} for side in SIDES}
        self._workers, self._progress, self._stop = workers, progress, stop
        self._random = random.Random()  # not --seed, or every diff would make the same mistakes
        self._start_secs = 0.0

    def take_pass(self, cases: list[Case], deadline: float) -> None:
        """The first pass has one round, and no deadline: it finds what fails, and what a round costs."""
        on_host = any(case.device == "cpu" for case in cases)
        try:
            if self.passes:
                self._start(on_host)
            rounds = self._rounds(cases) if self.passes else dict.fromkeys(cases, 1)
            first = {case: self._random.getrandbits(1) for case in cases}
            for number in range(max(rounds.values())):
                for case in self._random.sample(cases, len(cases)):
                    if self.passes and time.monotonic() > deadline:
                        return
                    if number < rounds[case] and (case.paired or not number):
                        # Whatever favours the first of two, or the second, falls on each side in turn.
                        self._round(case, SIDES if (first[case] + number) % 2 else SIDES[::-1])
        finally:
            self.passes += 1
            for case in cases:
                case.end_pass()

    def end_workers(self) -> None:
        on_both(lambda side: self._workers[side].restart(), self._stop)

    def _start(self, on_host: bool) -> None:
        """Both at once, and before any round, so that neither starts while the other measures."""

        def start(side: SideName) -> None:
            worker = self._workers[side]
            # Forks share their template's addresses and hash seed, and host code can be faster or slower for
            # those. That would favour one side in every pass, so the template goes too.
            if on_host:
                worker.close()
            worker.survey()

        began = time.monotonic()
        on_both(start, self._stop)
        self._start_secs = time.monotonic() - began

    def _rounds(self, cases: list[Case]) -> dict[Case, int]:
        """About as long on rounds as on starting processes: either alone leaves the other's scatter."""
        share_secs = max(self._start_secs, *(w.start_secs for w in self._workers.values())) / len(cases)

        def rounds(case: Case) -> int:
            secs = max(share_secs, _LEAST_HOST_SECS) if case.device == "cpu" else share_secs
            return max(1, min(round(secs / case.round_secs), _MOST_ROUNDS[case.device]))

        return {case: rounds(case) for case in cases}

    def _round(self, case: Case, order: tuple[SideName, ...]) -> None:
        self._progress.measuring(self.passes + 1, case.name)
        began = time.monotonic()
        attempts = {side: self._attempt(case, side) for side in order if side in case.items}
        case.add_round(attempts)
        if any(attempt.needs_restart for attempt in attempts.values()):
            self.end_workers()  # A fresh process must not meet one that has warmed up.
        secs = time.monotonic() - began
        # The least, since a process's first round also pays for loading and compiling.
        case.round_secs = min(secs, case.round_secs or secs)

    def _attempt(self, case: Case, side: SideName) -> Attempt:
        other: SideName = "base" if side == "new" else "new"
        if case.alone:
            self._workers[other].restart()
        worker = self._workers[side]
        attempt = worker.attempt(case.items[side], ignore)
        self.packages[side] |= attempt.packages
        if not case.alone and _OUT_OF_MEMORY.search(attempt.error or ""):
            case.alone = True
            return self._attempt(case, side)
        return attempt


def on_both(work: Callable[[SideName], T], stop: threading.Event) -> dict[SideName, T]:
    """Work on the two sides at once. Both have ended before an error of either is raised."""
    with ThreadPoolExecutor(len(SIDES)) as threads:
        try:
            futures = {side: threads.submit(work, side) for side in random.sample(SIDES, len(SIDES))}
            # A signal may land on any thread, and is handled only once this one wakes.
            while wait(futures.values(), _WAKE_SECS).not_done:
                pass
        except BaseException:
            stop.set()
            raise
    return {side: futures[side].result() for side in reversed(SIDES)}
