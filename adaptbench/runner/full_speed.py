"""What the reference loop takes when nothing slows the host down, by this run and the latest ones.

A shared core can be slow for a whole run, and then all its rounds agree. Only other runs reveal that.
"""

import sys

from adaptbench import disk_cache
from adaptbench.record.context import cpu_name

# So a freak reading is soon forgotten, and so is a speed that the machine no longer has.
_KEPT_RUNS = 10
# The loop varies by up to a fifth on a free core, and takes half as long again on a shared one.
_TOLERANCE = 1.3


class FullSpeed:
    def __init__(self) -> None:
        self._key = (cpu_name(), sys.executable, sys.version)
        stored = disk_cache.read("host-speed", self._key) or b""
        self._earlier = [float(word) for word in stored.split()]
        self._own: list[float] = []  # this run's least, once it has one

    def see(self, reference_secs: float) -> None:
        if not self._own or reference_secs < self._own[0]:
            self._own = [reference_secs]
            kept = (self._earlier + self._own)[-_KEPT_RUNS:]
            disk_cache.write("host-speed", self._key, " ".join(map(repr, kept)).encode())

    def slowdown(self, reference_secs: float) -> float:
        return reference_secs / min([reference_secs, *self._earlier, *self._own])

    def is_met(self, reference_secs: float) -> bool:
        return self.slowdown(reference_secs) <= _TOLERANCE
