"""The back end for host code, which is timed by the host's clock."""

import os
import resource
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from time import perf_counter

import psutil

from adaptbench.engine.passes import ExtraPass
from adaptbench.engine.protocols import Batch, Method, Timer, Untimed, WallClock
from adaptbench.engine.task import BoundCallable
from adaptbench.engine.thinning import joined, thinned
from adaptbench.engine.warmup import warm_up
from adaptbench.errors import UsageError
from adaptbench.frameworks import dynamo
from adaptbench.record.model import MeasurementRecord
from adaptbench.settings import Settings

# Reading the clock costs about 50 ns, so quicker calls than this are timed several at a time.
_SHORTEST_SPAN_SECS = 1e-4
_SHORTEST_SLICE_SECS = 3e-4  # A shorter sample has held no other process's turn worth asking about.
_MOST_SAMPLES_AT_ONCE = 1 << 18
_MOST_CACHE_BYTES = 64 << 20
# Small numbers need no memory, so the reference loop does not depend on the state of the benchmark's heap.
_REFERENCE_NUMBERS = bytes(range(250)) * 6
# Heavy instructions can throttle a core, which recovers in about 3 ms. That is not a busy machine.
_RECOVERY_SECS, _RECOVERED = 0.005, 1.1
_FRESH_SECS = 0.002  # The reading after one batch serves the next, unless other work has come between.


class HostTimer:
    smallest_batch = 1
    resolution_secs = time.get_clock_info("perf_counter").resolution

    def __init__(self, bound: BoundCallable, settings: Settings) -> None:
        cache = "rotate" if bound.cache == "rotate" else "hot"
        self.method = Method("host", cache, buffer_sets=bound.buffer_sets)
        self.warnings = bound.warnings
        self._bound = bound
        self._may_add_calls = settings.launches is None
        self._quickest_secs = _SHORTEST_SPAN_SECS
        self._reference = _Reference()

    @property
    def calls(self) -> int:
        return self._bound.turn

    def run_untimed(self, launches: int) -> Untimed:
        secs = self._time(1, watched=True) if launches == 1 else self.batch(launches).total_secs
        self._quickest_secs = min(self._quickest_secs, secs)
        return Untimed(secs, secs)

    def prepare(self) -> None:
        """After a short warm-up, compiled code is still to be watched, and a timed call must not be."""
        while self._may_add_calls and self._bound.awaits_watch and dynamo.is_used():
            self.run_untimed(1)

    def batch(self, launches: int) -> Batch:
        span = 1
        if self._bound.reset is None:
            while launches % (2 * span) == 0 and 2 * span * self._quickest_secs <= _SHORTEST_SPAN_SECS:
                span *= 2
        self._reference.read_if_stale()
        batch = self._take(launches // span, span)
        self._reference.read()
        self._quickest_secs = min(self._quickest_secs, min(batch.samples))
        batch.reference_secs = max(self._reference.latest)
        return batch

    def stop(self) -> None:
        """It holds nothing."""

    def _take(self, samples: int, span: int) -> Batch:
        if samples <= _MOST_SAMPLES_AT_ONCE:
            batch, core = Batch([], span), _Core()
            for place in range(samples):
                batch.samples.append(secs := self._time(span))
                if secs * span > _SHORTEST_SLICE_SECS and (lost_secs := core.lost_secs()):
                    batch.preempted[place] = lost_secs / span
            return batch
        count = -(-samples // _MOST_SAMPLES_AT_ONCE)
        parts = (self._take((samples + part) // count, span) for part in range(count))
        return joined([thinned(part, max(_MOST_SAMPLES_AT_ONCE // count, 1)) for part in parts])

    def _time(self, span: int, *, watched: bool = False) -> float:
        bound = self._bound
        if reset := bound.reset:
            reset()
        if not watched and (compiled := bound.compiled):
            bound.turn += span
            return compiled.repeat(span) / span
        calls = [bound.launch] if watched else bound.take(span)
        # The last output is kept for the checks. So each call pays for freeing the one before its own.
        returned, bound.returned = bound.returned, None
        started = perf_counter()
        for call in calls:
            del returned
            returned = call()
        secs = perf_counter() - started
        bound.returned = returned
        return secs / span


class _Core:
    """Tells a call that was slow from one that had to wait for its core."""

    def __init__(self) -> None:
        self._switches, self._idle_secs = self._read()

    def lost_secs(self) -> float:
        """Since it was last asked. With no forced switch, it is the callable itself that has waited."""
        switches, idle_secs = self._switches, self._idle_secs
        self._switches, self._idle_secs = self._read()
        return max(self._idle_secs - idle_secs, 0.0) if self._switches > switches else 0.0

    @staticmethod
    def _read() -> tuple[int, float]:
        usage = resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF))  # Linux's alone
        return usage.ru_nivcsw, time.monotonic() - time.thread_time()


class _Reference:
    """A core that is shared runs everything slower, for seconds on end. A fixed loop shows whether it did."""

    def __init__(self) -> None:
        # Those around a batch and the one before it, since a core's speed can change within one.
        self.latest: deque[float] = deque(maxlen=3)
        self._read_at = 0.0
        self._usual_secs = min(_loop_secs(), _loop_secs())

    def read(self) -> None:
        secs, ends = min(_loop_secs(), _loop_secs()), perf_counter() + _RECOVERY_SECS
        while secs > _RECOVERED * self._usual_secs:
            secs = min(secs, _loop_secs())
            if perf_counter() > ends:
                self._usual_secs = secs
        self._usual_secs = min(self._usual_secs, secs)
        self.latest.append(secs)
        self._read_at = perf_counter()

    def read_if_stale(self) -> None:
        if perf_counter() - self._read_at > _FRESH_SECS:
            self.read()


def _loop_secs() -> float:
    started, total = perf_counter(), 0
    for number in _REFERENCE_NUMBERS:
        total ^= number & 3
    return perf_counter() - started


_process = cache(psutil.Process)  # Making one costs as much as asking it.


class HostMemory:
    # Resident memory also moves with the allocator's moods, and with our own samples.
    least_growth_bytes, least_bytes_per_call = 8 << 20, 1 << 10

    def held_bytes(self) -> int:
        try:
            memory = _process(os.getpid()).memory_info()
        except (OSError, psutil.Error):
            return 0
        # A mapped file's pages can be dropped. Only Linux counts them apart.
        return memory.rss - getattr(memory, "shared", 0)

    def free_bytes(self) -> int:
        try:
            return psutil.virtual_memory().available
        except OSError:
            return sys.maxsize

    def watch_peak(self, found: Callable[[int], None]) -> AbstractContextManager[None]:
        return nullcontext()


class HostBackend:
    card = None
    memory = HostMemory()

    def cache_bytes(self) -> int:
        """The size of the processor's largest cache, within a limit that also serves where it is unknown."""
        try:
            files = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
            largest = max(int(file.read_text().strip().removesuffix("K")) for file in files) << 10
        except (OSError, ValueError):
            return _MOST_CACHE_BYTES
        return min(largest, _MOST_CACHE_BYTES)

    def default_stream(self, settings: Settings) -> None:
        return None

    def open_timer(self, bound: BoundCallable, settings: Settings) -> Timer:
        if bound.stream is not None:
            raise UsageError("stream= makes no sense with device='cpu'.")
        return HostTimer(bound, settings)

    def passes(self, timer: Timer) -> list[ExtraPass]:
        return []

    def launch_for_profiler(self, bound: BoundCallable, settings: Settings, label: str) -> None:
        warm_up(HostTimer(bound, settings), settings, WallClock())

    def list_kernels(self, bound: BoundCallable, settings: Settings) -> None:
        return None

    def displace(self, seed: int) -> AbstractContextManager[None]:
        return nullcontext()

    def complete(self, record: MeasurementRecord, flops: dict[str, float]) -> None:
        """The host has no identity and no ceilings."""
