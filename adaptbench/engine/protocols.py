"""All that the engine knows of the world: a clock, a timer, a card and its memory."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from adaptbench.record.warning import ResultWarning


class Clock(Protocol):
    def now(self) -> float: ...

    def sleep(self, secs: float) -> None: ...


class WallClock:
    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, secs: float) -> None:
        time.sleep(secs)


@dataclass
class Batch:
    """What a timer read for some launches. All times are seconds, with nothing subtracted."""

    samples: list[float]  # per call; each is the mean of `span` launches back to back
    span: int = 1
    overheads: list[float] = field(default_factory=list)  # the timer's own cost in one span, measured beside
    empties: list[float] = field(default_factory=list)  # samples of an empty kernel in the callable's place
    kernels: list[dict[str, tuple[float, float]]] = field(default_factory=list)  # name: launches, secs
    kernels_per_call: float | None = None
    host_secs: float = 0.0  # that the host took to launch one call
    gap_secs: float | None = None  # from one empty kernel to the next, for a sample of several kernels
    # A fixed piece of host code, timed before and after: its slowest reading.
    reference_secs: float | None = None
    # By their place in `samples`: for how much of one another process had the host's core.
    preempted: dict[int, float] = field(default_factory=dict)

    @property
    def launches(self) -> int:
        return len(self.samples) * self.span

    @property
    def total_secs(self) -> float:
        return sum(self.samples) * self.span

    @cached_property
    def mean_secs(self) -> float:
        return sum(self.samples) / len(self.samples)


@dataclass
class Method:
    """How a timer in fact measures. It changes when the callable turns out to need another way."""

    timer: str
    cache: str
    corrected: bool = False
    gated: bool = False
    all_streams: bool = False
    buffer_sets: int | None = None
    backward: bool = False
    restored: bool = False


@dataclass(frozen=True)
class Untimed:
    """Some plain launches by the host's clock: until the last had returned, and until its work was done."""

    host_secs: float
    whole_secs: float


class Timer(Protocol):
    """Times one callable."""

    method: Method
    warnings: list[ResultWarning]
    smallest_batch: int

    @property
    def resolution_secs(self) -> float:
        """The step of the timer's clock."""

    @property
    def calls(self) -> int:
        """Every call of the callable so far, timed or not."""

    def run_untimed(self, launches: int) -> Untimed:
        """Launch with the stream open and no cache clearing, and wait for the work."""

    def prepare(self) -> None:
        """After the warm-up, find out how this callable must be timed."""

    def batch(self, launches: int) -> Batch | None:
        """Time some launches. None means they were spoilt, as were earlier ones if `method` changed."""

    def stop(self) -> None:
        """No more batches will be asked for. Untimed launches still work, and so does stopping again."""


@dataclass(frozen=True)
class Reading:
    """The card's sensors. What it would not tell is None."""

    temp_celsius: float | None = None
    power_watts: float | None = None
    throttle_reasons: tuple[str, ...] | None = None


@dataclass
class Learned:
    """What one process has found out about a card, kept from one specialization to the next."""

    boost_mhz: float
    resting_celsius: float | None
    has_boosted: bool = False
    held_mhz: float | None = None  # by a lock or a cap, ours or from outside
    others: list[int] | None = None  # as `Card.other_processes` last gave them
    listed_at: float = -math.inf
    alone_at: float = -math.inf  # when no other process was last seen to take turns on it

    @property
    def best_mhz(self) -> float:
        """The clock that batches can be kept at."""
        return self.held_mhz or self.boost_mhz


class Card(Protocol):
    """A GPU, apart from timing."""

    learned: Learned
    unmonitored: str | None  # why there are no readings

    def read(self) -> Reading: ...

    def clock_mhz(self) -> float:
        """The SM clock at this moment."""

    def heat(self, secs: float) -> None: ...

    def other_processes(self) -> list[int] | None:
        """The ids of other processes that have the GPU open; 0 stands for an id that is hidden."""

    def is_contended(self) -> bool:
        """Whether another process is taking turns on the GPU right now."""

    def energy_joules(self) -> float | None: ...


class Memory(Protocol):
    """Where the callable's arrays live."""

    # Less growth than this, in all or for each call, may be chance.
    least_growth_bytes: int
    least_bytes_per_call: int

    def held_bytes(self) -> int: ...

    def free_bytes(self) -> int: ...

    def watch_peak(self, found: Callable[[int], None]) -> AbstractContextManager[None]:
        """Tell `found` the most that was held inside, above what was held before, if that can be known."""
