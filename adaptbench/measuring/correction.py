"""One correction for the rounds of a race.

A short round times two to four empty kernels, which tell the events' cost to only about 0.25 µs. Rivals would
be ranked by that error. Corrected by the same recent readings, they share a far smaller one, which cancels.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from adaptbench.engine.protocols import Batch, Method

_READINGS = 128

_shared: ContextVar["SharedCorrection | None"] = ContextVar("shared_correction", default=None)


class SharedCorrection:
    def __init__(self) -> None:
        self.recent: dict[str, deque[float]] = {}  # by the way of timing

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _shared.set(self)
        try:
            yield
        finally:
            _shared.reset(token)


def share_correction(batches: list[Batch], method: Method) -> None:
    """If one is in use, add the batches' readings to it, and deal all that it holds out among them."""
    own = [secs for batch in batches for secs in batch.overheads]
    if (shared := _shared.get()) is None or not len(batches) <= len(own) < _READINGS:
        return
    recent = shared.recent.setdefault(repr(method), deque(maxlen=_READINGS))
    recent += own
    readings, count = list(recent), len(batches)
    edges = [len(readings) * place // count for place in range(count + 1)]
    batches[:] = [replace(b, overheads=readings[edges[i] : edges[i + 1]]) for i, b in enumerate(batches)]
