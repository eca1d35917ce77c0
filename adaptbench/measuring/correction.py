"""One correction for the rounds of a search.

A short round times two to four empty kernels, which tell the events' cost to only about 0.25 µs. Rivals would
be ranked by that error. Corrected by the same recent readings, they share a far smaller one, which cancels.
"""

from collections import deque
from dataclasses import replace

from adaptbench.engine.protocols import Batch, Method

_READINGS = 128  # They tell the cost to about 0.03 µs, and are recent enough to follow its wandering.


class SharedCorrection:
    def __init__(self, readings: int = _READINGS) -> None:
        self._readings = readings
        self._recent: dict[str, deque[float]] = {}  # by the way of timing

    def apply(self, batches: list[Batch], method: Method) -> None:
        """Add the batches' readings to those that it holds, and deal them all out among the batches."""
        own = [secs for batch in batches for secs in batch.overheads]
        if not len(batches) <= len(own) < self._readings:
            return
        recent = self._recent.setdefault(repr(method), deque(maxlen=self._readings))
        recent += own
        readings, count = list(recent), len(batches)
        edges = [len(readings) * place // count for place in range(count + 1)]
        batches[:] = [replace(b, overheads=readings[edges[i] : edges[i + 1]]) for i, b in enumerate(batches)]
