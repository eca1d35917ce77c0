"""Times host code by the host's clock."""

import time
from itertools import repeat
from pathlib import Path
from time import perf_counter

from adaptbench.engine.protocols import Batch, Method
from adaptbench.engine.task import BoundCallable

# Reading the clock costs about 50 ns, so quicker calls than this are timed several at a time.
_SHORTEST_SPAN_SECS = 1e-4
_MOST_CACHE_BYTES = 64 << 20


class HostTimer:
    smallest_batch = 1
    resolution_secs = time.get_clock_info("perf_counter").resolution

    def __init__(self, workload: BoundCallable) -> None:
        cache = "rotate" if workload.cache == "rotate" else "hot"
        self.method = Method("host", cache, buffer_sets=workload.buffer_sets)
        self.warnings = workload.warnings
        self._workload, self._reset = workload, workload.reset
        self._quickest_secs = _SHORTEST_SPAN_SECS

    @property
    def calls(self) -> int:
        return self._workload.turn

    def run_untimed(self, launches: int) -> float:
        self.batch(launches)
        return 0.0

    def prepare(self) -> None:
        """Host code needs no preparation."""

    def batch(self, launches: int) -> Batch:
        span = 1
        if self._reset is None:
            while launches % (2 * span) == 0 and 2 * span * self._quickest_secs <= _SHORTEST_SPAN_SECS:
                span *= 2
        samples = [self._time(span) for _ in range(launches // span)]
        self._quickest_secs = min(self._quickest_secs, *samples)
        return Batch(samples, span)

    def _time(self, span: int) -> float:
        workload = self._workload
        if self._reset:
            self._reset()
        if len(workload.calls) == 1:
            calls = repeat(workload.calls[0], span)
        else:
            count = len(workload.calls)
            calls = iter([workload.calls[(workload.turn + i) % count] for i in range(span)])  # type: ignore[assignment]
        workload.turn += span
        started = perf_counter()
        for call in calls:
            call()
        return (perf_counter() - started) / span


def cache_bytes() -> int:
    """The size of the processor's largest cache, within a limit that also serves where it is unknown."""
    try:
        sizes = [path.read_text() for path in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")]
        return min(max(int(size.strip().removesuffix("K")) for size in sizes) << 10, _MOST_CACHE_BYTES)
    except (OSError, ValueError):
        return _MOST_CACHE_BYTES
