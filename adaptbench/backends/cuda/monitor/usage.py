"""The GPU memory that arrays hold, by the frameworks' allocators and by ours."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from adaptbench.backends.cuda.driver.api import driver
from adaptbench.backends.cuda.driver.memory import usage
from adaptbench.frameworks import memory as frameworks

_UNCOUNTED = ("jax", "numba.cuda")


class GpuMemory:
    # Allocators count exactly, so any steady growth is real.
    least_growth_bytes = least_bytes_per_call = 1

    def held_bytes(self) -> int:
        return usage.held_bytes + (frameworks.held_bytes() or 0)

    def free_bytes(self) -> int:
        code, free, _ = driver().cuMemGetInfo()
        return sys.maxsize if code else int(free)

    @contextmanager
    def watch_peak(self, found: Callable[[int], None]) -> Iterator[None]:
        before = usage.peak_bytes = usage.held_bytes
        with frameworks.PeakWatch() as theirs:
            yield
        if theirs.peak_bytes is None and frameworks.held_bytes() is not None:
            return  # they are in use, and could not tell
        peak = usage.peak_bytes - before + (theirs.peak_bytes or 0)
        if peak or not any(name in sys.modules for name in _UNCOUNTED):
            found(peak)
