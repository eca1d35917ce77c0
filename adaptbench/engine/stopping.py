"""How large a batch is, and when there have been enough of them."""

from typing import Protocol

from adaptbench.analysis.samples import noise_percent
from adaptbench.calibration import PROFILE
from adaptbench.engine.protocols import Batch
from adaptbench.engine.thinning import joined
from adaptbench.settings import Settings

# Doubling ends at this wall time even if the batch holds too little, as with a slow reset or no launch at
# all. A minimum that the user chose gets more patience.
_LONGEST_SIZING_SECS, _LONGEST_ASKED_SIZING_SECS = 0.025, 1.0
# A heavy kernel runs up to 2% slower just after the GPU has idled between batches, so a batch has enough
# launches to outvote its first, and to cover a whole launch cycle, where that costs little.
_OUTVOTING_LAUNCHES, _OUTVOTING_SECS = PROFILE.launch_cycle, 0.5e-3
_MOST_DOUBLINGS = 4  # at once, on the word of one batch
# The power controller hunts with a period of about a tenth of a second, which a batch must average over.
_SUSTAINED_BATCH_SECS = 0.15
# A host's interrupts and frequency steps swamp shorter batches.
_HOST_BATCH_SECS = 0.001


class Rule(Protocol):
    """Says what to launch next, hears how it went, and keeps the batches that count."""

    kept: list[Batch]
    timed_out: bool

    def start(self, smallest_batch: int) -> None: ...

    def next_launches(self) -> int: ...

    def add(self, batch: Batch, wall_secs: float, elapsed_secs: float) -> None: ...

    def lose(self, launches: int, *, restart: bool) -> None:
        """Hear of launches that gave no batch. With `restart`, the earlier batches are void too."""

    @property
    def is_settled(self) -> bool:
        """Whether the batches so far may be all that a figure or a verdict rests on."""

    @property
    def finished(self) -> bool: ...


def choose_rule(settings: Settings, *, on_gpu: bool, open_ended: bool = False) -> Rule:
    """With `open_ended`, the caller decides when there have been enough batches."""
    if settings.launches is not None:
        return FixedRule(settings.launches, settings.batch_window_size)
    return (SizingRule if open_ended else AdaptiveRule)(settings, on_gpu)


def window_noise(batches: list[Batch], size: int) -> float | None:
    return noise_percent([batch.mean_secs for batch in batches[-size:]])


class FixedRule:
    """Exactly so many launches, whatever they read, in a window's worth of batches."""

    timed_out = is_settled = False

    def __init__(self, launches: int, batches: int) -> None:
        self.kept: list[Batch] = []
        self._left = launches
        self._batches = batches

    def start(self, smallest_batch: int) -> None:
        """The count decides the batches."""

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


class SizingRule:
    """Doubles the batch up to a minimum time, and then keeps every batch. It never finishes by itself."""

    def __init__(self, settings: Settings, on_gpu: bool) -> None:
        self.kept: list[Batch] = []
        self.timed_out = self.finished = False
        self._settings = settings
        self._launches = 1
        asked = "min_gpu_ms_per_batch" in settings.given
        self._least_timed_secs = settings.min_gpu_ms_per_batch / 1e3 if on_gpu or asked else _HOST_BATCH_SECS
        self._least_wall_secs = _SUSTAINED_BATCH_SECS * (on_gpu and settings.regime == "sustained")
        self._outvoting_secs = 0.0 if asked else _OUTVOTING_SECS
        patience = _LONGEST_ASKED_SIZING_SECS if asked else _LONGEST_SIZING_SECS
        self._most_wall_secs = max(patience, self._least_wall_secs, 20 * self._least_timed_secs)

    def start(self, smallest_batch: int) -> None:
        self._launches = smallest_batch
        self.timed_out = self.finished = False

    @property
    def is_settled(self) -> bool:
        return bool(self.kept)

    def next_launches(self) -> int:
        return self._launches

    def lose(self, launches: int, *, restart: bool) -> None:
        if restart:
            self.kept.clear()

    def add(self, batch: Batch, wall_secs: float, elapsed_secs: float) -> None:
        if not self._too_small(batch, wall_secs) or self._secs_left(elapsed_secs) <= 2 * wall_secs:
            self.kept.append(batch)
            return
        # Skip the sizes that this batch already shows to be too small.
        room_secs = min(self._most_wall_secs, self._secs_left(elapsed_secs) / 2)
        for factor in (2**doublings for doublings in range(1, _MOST_DOUBLINGS + 1)):
            self._double()
            enough = factor * batch.total_secs >= self._least_secs(self._launches)
            if enough or factor * wall_secs >= room_secs:
                break

    def _secs_left(self, elapsed_secs: float) -> float:
        # The limit is on waiting for quiet, so it never cuts short a time that the user asked for.
        return max(self._settings.noise_timeout_secs, self._settings.min_secs) - elapsed_secs

    def _too_small(self, batch: Batch, wall_secs: float) -> bool:
        # The second batch is judged as well, and with a margin, in case a hiccup made the first look long.
        if len(self.kept) > 1 or wall_secs >= self._most_wall_secs:
            return False
        margin = 0.8 if self.kept else 1.0
        least_secs = self._least_secs(batch.launches)
        return batch.total_secs < margin * least_secs or wall_secs < margin * self._least_wall_secs

    def _least_secs(self, launches: int) -> float:
        return max(self._least_timed_secs, self._outvoting_secs * (launches < _OUTVOTING_LAUNCHES))

    def _double(self) -> None:
        self._launches *= 2
        self.kept.clear()


class AdaptiveRule(SizingRule):
    """Once the batch has its size, slides a window until its noise is under the tolerance."""

    _noisy_windows = 0

    @property
    def is_settled(self) -> bool:
        return self.finished or len(self.kept) >= self._settings.batch_window_size

    def add(self, batch: Batch, wall_secs: float, elapsed_secs: float) -> None:
        super().add(batch, wall_secs, elapsed_secs)
        s, secs_left = self._settings, self._secs_left(elapsed_secs)
        full = len(self.kept) >= s.batch_window_size
        quiet = full and (window_noise(self.kept, s.batch_window_size) or 0) < s.noise_tolerance_percent
        self._noisy_windows = self._noisy_windows + 1 if full and not quiet else 0
        enough = len(self.kept) * self._launches >= s.min_launches
        if enough and (secs_left <= 0 or (quiet and elapsed_secs >= s.min_secs)):
            self.finished, self.timed_out = True, not quiet
        elif self._longer_would_help(batch) and secs_left > 4 * s.batch_window_size * wall_secs:
            self._double()

    def join_pairs(self) -> None:
        """Go on with half as many batches, each twice as long. It takes an even number of the host's."""
        self.kept[:] = map(joined, zip(self.kept[::2], self.kept[1::2], strict=True))
        self._launches *= 2

    def _longer_would_help(self, batch: Batch) -> bool:
        # One outlier or one step spoils a window's worth of windows. More than that is steady scatter,
        # which longer batches average out.
        s = self._settings
        room = 2 * batch.total_secs <= s.max_gpu_ms_per_batch / 1e3
        return room and self._noisy_windows > s.batch_window_size
