"""One GPU's share of a run: a worker at a time, a specialization at a time."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from adaptbench.runner.recorder import Recorder
from adaptbench.runner.worker.messages import Attempt, Item, Measurer

# --repeat goes through the run in stretches, each measured by N fresh processes in turn. Fresh processes
# for each specialization would spend the time on imports, and N passes over the whole run would leave
# nothing finished until the last. A stretch lasts long enough for its processes' start to be a small share.
_STRETCH_STARTS = 10
_LEAST_STRETCH_SECS = 5.0
_LONGEST_STRETCH = 2000  # measurements held in memory


class DeviceScheduler:
    def __init__(self, slot: int, measurer: Measurer, recorder: Recorder, repeat: int) -> None:
        self._slot, self._measurer, self._recorder, self._repeat = slot, measurer, recorder, repeat
        self._failed_bands: dict[tuple[float | None, ...], str] = {}

    def work(self, items: Iterator[Item]) -> None:
        if self._repeat == 1:
            for item in items:
                self._recorder.finish(self._slot, item, self._attempt(item))
        else:
            for first in items:
                self._stretch(chain([first], islice(items, _LONGEST_STRETCH // self._repeat)))

    def _stretch(self, items: Iterator[Item]) -> None:
        unfinished: list[tuple[Item, list[Attempt]]] = []
        began = time.monotonic()
        for item in items:
            attempts: list[Attempt] = []
            if self._again(item, attempts):
                unfinished.append((item, attempts))
            if time.monotonic() - began > max(
                _LEAST_STRETCH_SECS, _STRETCH_STARTS * self._measurer.start_secs
            ):
                break
        while unfinished:
            self._measurer.restart()
            unfinished = [(item, attempts) for item, attempts in unfinished if self._again(item, attempts)]
        self._measurer.restart()

    def _again(self, item: Item, attempts: list[Attempt]) -> bool:
        """Measure `item` once more, and say whether it needs yet another process."""
        process = f"process {len(attempts) + 1} of {self._repeat}"
        attempt = self._attempt(item, f" ({process})")
        if attempt.body is not None:
            attempts.append(attempt)
            if len(attempts) < self._repeat:
                return True
            from adaptbench.record.pooling import pool  # NumPy, which other runs need not wait for

            attempt = replace(attempt, body=pool([a.body for a in attempts if a.body is not None]))
        elif attempts and attempt.error is not None:
            attempt = replace(attempt, error=f"In {process}: {attempt.error}")
        self._recorder.finish(self._slot, item, attempt)
        return False

    def _attempt(self, item: Item, suffix: str = "") -> Attempt:
        s = item.settings
        band = (s.min_gpu_temp, s.max_gpu_temp, s.max_warming_secs, s.max_cooling_secs)
        listener = self._recorder.start(self._slot, item.name + suffix)
        if item.device == "gpu" and band in self._failed_bands:
            return Attempt(error=self._failed_bands[band])
        attempt = self._measurer.attempt(item, listener)
        if attempt.left_behind and (s.in_process or not (attempt.needs_restart or s.isolate)):
            self._recorder.warn_of(item, attempt.left_behind)
        if attempt.band_failed:
            self._failed_bands[band] = f"{attempt.error} Not tried again after {item.name}; --resume will."
        return attempt
