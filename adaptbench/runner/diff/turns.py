"""The sides taking turns. A pass gives each side a fresh process, and each open case a few paired rounds."""

import math
import random
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from adaptbench.engine.progress import ignore
from adaptbench.runner.diff.case import SIDES, Case, SideName
from adaptbench.runner.diff.progress import DiffProgress
from adaptbench.workers.client import WorkerClient
from adaptbench.workers.messages import OUT_OF_MEMORY, Attempt

T = TypeVar("T")

_MOST_ROUNDS = {"gpu": 16, "cpu": 24}  # in a pass; more would not tell of anything but its two processes
# Enough, on a shared machine, for each side to meet the full speed in most passes; and the most to spend.
_HOST_ROUNDS, _HOST_SECS = 12, 1.5
# Once the gap between kernels is allowed for, the buffers' place matters more than the process does.
_ROUND_OVER_PROCESS_SCATTER = 2.0
_PASSES_PER_IMPORT = 4  # while GPU cases are open too, for which a fork will do
_WAKE_SECS = 0.1


class Turns:
    """Only one side measures at a time, and the other does nothing meanwhile."""

    def __init__(
        self, workers: Mapping[SideName, WorkerClient], progress: DiffProgress, stop: threading.Event
    ) -> None:
        self.passes = 0
        self.packages: dict[SideName, dict[str, str]] = {side: {} for side in SIDES}
        self._workers, self._progress, self._stop = workers, progress, stop
        self._random = random.Random()  # not --seed, or every diff would make the same mistakes
        self._failed_bands: dict[object, Attempt] = {}
        self._fixed_secs = 0.0  # what the latest pass cost beyond its rounds

    def take_pass(self, cases: list[Case], allows: Callable[[Case], bool]) -> None:
        """The first pass has one round: it finds what fails, and what a round costs."""
        began = time.monotonic()
        # Forks share their template's addresses and hash seed, and host code can be faster or slower for
        # those. That would favour one side in every pass, so host code is measured only after a new import.
        if self.passes % _PASSES_PER_IMPORT:
            cases = [case for case in cases if case.device != "cpu"] or cases
        rounds = {case: self._rounds(case, len(cases)) for case in cases}
        first = {case: self._random.getrandbits(1) for case in cases}
        try:
            if self.passes:
                self._start(cases)
            for number in range(max(rounds.values())):
                for case in self._random.sample(cases, len(cases)):
                    repeatable = case.paired and not case.once
                    if number < rounds[case] and (repeatable or not number) and allows(case):
                        # Whatever favours the first of two, or the second, falls on each side in turn.
                        self._round(case, SIDES if (first[case] + number) % 2 else SIDES[::-1])
        finally:
            self.passes += 1
            for case in cases:
                case.end_pass()
        self.end_workers()
        self._fixed_secs = time.monotonic() - began - sum(n * case.round_secs for case, n in rounds.items())

    def end_workers(self) -> None:
        on_both(lambda side: self._workers[side].restart(), self._stop)

    def _start(self, cases: list[Case]) -> None:
        """Both at once, and before any round, so that neither starts while the other measures."""

        def start(side: SideName) -> None:
            if any(case.device == "cpu" for case in cases):
                self._workers[side].close()
            self._workers[side].survey()
            on_gpu = (case.items[side] for case in cases if case.device == "gpu" and side in case.items)
            if item := next(on_gpu, None):
                self._workers[side].prepare(item)

        on_both(start, self._stop)

    def _rounds(self, case: Case, count: int) -> int:
        """The dearer fresh processes are beside a round, the more rounds each is worth."""
        if not self.passes or case.once:
            return 1
        affordable = max(self._fixed_secs, 0) / count / case.round_secs
        if case.device == "cpu":
            rounds = max(affordable, min(_HOST_ROUNDS, _HOST_SECS / case.round_secs))
        else:  # the number that learns the most in a given time
            rounds = _ROUND_OVER_PROCESS_SCATTER * math.sqrt(affordable)
        # Only a process's second round shows what one costs without the loading and compiling.
        least = 2 if case.evidence.passes == 1 else 1
        return max(least, min(round(rounds), _MOST_ROUNDS[case.device]))

    def _round(self, case: Case, order: tuple[SideName, ...]) -> None:
        self._progress.measuring(self.passes + 1, case.name)
        began = time.monotonic()
        attempts = {side: self._attempt(case, side) for side in order if side in case.items}
        case.add_round(attempts)
        if any(attempt.needs_restart or attempt.worn for attempt in attempts.values()):
            self.end_workers()  # A fresh process must not meet one that has warmed up.
        secs = time.monotonic() - began
        # The least, since a process's first round also pays for loading and compiling.
        case.round_secs = min(secs, case.round_secs or secs)

    def _attempt(self, case: Case, side: SideName) -> Attempt:
        other: SideName = "base" if side == "new" else "new"
        item = case.items[side]
        band = (item.device, item.settings.min_gpu_temp, item.settings.max_gpu_temp)
        if band in self._failed_bands:  # Each try would wait for it in vain.
            return self._failed_bands[band]
        if case.alone:
            self._workers[other].restart()
        attempt = self._workers[side].attempt(item, ignore, case.rounds)
        if attempt.band_failed:
            self._failed_bands[band] = attempt
        self.packages[side] |= attempt.packages
        if not case.alone and OUT_OF_MEMORY.search(attempt.error or ""):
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
