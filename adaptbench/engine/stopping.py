"""How large a batch is, and when there have been enough of them."""

from collections import deque
from typing import Protocol

from adaptbench.engine.protocols import Batch
from adaptbench.settings import Settings
from adaptbench.stats.samples import noise_percent

# Doubling ends at this wall time even if the batch holds too little, as with a slow reset or no launch at
# all. A minimum that the user chose gets more patience.
_LONGEST_SIZING_SECS, _LONGEST_ASKED_SIZING_SECS = 0.025, 1.0
# A heavy kernel runs up to 2% slower just after the GPU has idled between batches, so a batch has enough
# launches to outvote its first, where that costs little.
MIN_LAUNCHES_PER_BATCH, _OUTVOTING_SECS = 4, 0.5e-3


class Rule(Protocol):
    """Says what to launch next, hears how it went, and keeps the batches that count."""

    kept: list[Batch]
    timed_out: bool

    def next_launches(self) -> int: ...

    def add(self, batch: Batch, wall_secs: float, elapsed_secs: float) -> None: ...

    def lose(self, launches: int, *, restart: bool) -> None:
        """Hear of launches that gave no batch. With `restart`, the earlier batches are void too."""

    @property
    def finished(self) -> bool: ...


def window_noise(batches: list[Batch], size: int) -> float | None:
    return noise_percent([batch.mean_secs for batch in batches[-size:]])


class FixedRule:
    """Exactly so many launches, whatever they read, in a window's worth of batches."""

    timed_out = False

    def __init__(self, launches: int, batches: int) -> None:
        self.kept: list[Batch] = []
        self._left = launches
        self._batches = batches

    def next_launches(self) -> int:
        return -(-self._left // max(self._batches - len(self.kept), 1))

    def add(self, batch: Batch, wall_secs: float, elapsed_secs: float) -> None:
        self.kept.append(batch)
        self._left -= batch.launches

    def lose(self, launches: int, *, restart: bool) -> None:
        self._left -= launches
        if restart:
            self.kept.clear()

    @property
    def finished(self) -> bool:
        return self._left <= 0


class AdaptiveRule:
    """Doubles the batch up to a minimum time, then slides a window until its noise is under the tolerance."""

    def __init__(
        self, settings: Settings, smallest: int, least_timed_secs: float, least_wall_secs: float
    ) -> None:
        self.kept: list[Batch] = []
        self.timed_out = False
        self.finished = False
        self._settings = settings
        self._launches = smallest
        self._least_timed_secs = least_timed_secs
        self._least_wall_secs = least_wall_secs
        patience = (
            _LONGEST_ASKED_SIZING_SECS if "min_gpu_ms_per_batch" in settings.given else _LONGEST_SIZING_SECS
        )
        self._outvoting_secs = 0.0 if "min_gpu_ms_per_batch" in settings.given else _OUTVOTING_SECS
        self._most_wall_secs = max(patience, least_wall_secs, 20 * least_timed_secs)
        self._window: deque[float] = deque(maxlen=settings.batch_window_size)
        self._noisy_windows = 0

    def next_launches(self) -> int:
        return self._launches

    def lose(self, launches: int, *, restart: bool) -> None:
        if restart:
            self._restart()

    def add(self, batch: Batch, wall_secs: float, elapsed_secs: float) -> None:
        s = self._settings
        # The limit is on waiting for quiet, so it never cuts short a time that the user asked for.
        secs_left = max(s.noise_timeout_secs, s.min_secs) - elapsed_secs
        if self._too_small(batch, wall_secs) and secs_left > 2 * wall_secs:
            self._double()
            return
        self.kept.append(batch)
        self._window.append(batch.mean_secs)
        full = len(self._window) == s.batch_window_size
        quiet = full and (noise_percent(self._window) or 0) < s.noise_tolerance_percent
        self._noisy_windows = self._noisy_windows + 1 if full and not quiet else 0
        enough = len(self.kept) * self._launches >= s.min_launches
        if enough and (secs_left <= 0 or (quiet and elapsed_secs >= s.min_secs)):
            self.finished, self.timed_out = True, not quiet
        elif self._longer_would_help(batch) and secs_left > 4 * s.batch_window_size * wall_secs:
            self._double()

    def _too_small(self, batch: Batch, wall_secs: float) -> bool:
        # The second batch is judged as well, and with a margin, in case a hiccup made the first look long.
        if len(self.kept) > 1 or wall_secs >= self._most_wall_secs:
            return False
        margin = 0.8 if self.kept else 1.0
        least_secs = max(
            self._least_timed_secs, self._outvoting_secs * (batch.launches < MIN_LAUNCHES_PER_BATCH)
        )
        return batch.total_secs < margin * least_secs or wall_secs < margin * self._least_wall_secs

    def _longer_would_help(self, batch: Batch) -> bool:
        # One outlier or one step spoils a window's worth of windows. More than that is steady scatter,
        # which longer batches average out.
        s = self._settings
        room = 2 * batch.total_secs <= s.max_gpu_ms_per_batch / 1e3
        return room and self._noisy_windows > s.batch_window_size

    def _double(self) -> None:
        self._launches *= 2
        self._restart()

    def _restart(self) -> None:
        self.kept.clear()
        self._window.clear()
        self._noisy_windows = 0
