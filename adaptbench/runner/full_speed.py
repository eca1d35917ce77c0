"""What the reference loop takes when nothing slows the host down, by this run and the latest ones.

A shared core can be slow for a whole run, and then all its rounds agree. Only other runs reveal that.
"""

import math
import os
import sys
from functools import cached_property

from adaptbench import disk_cache
from adaptbench.record.context import cpu_name
from adaptbench.workers.messages import Attempt

# So a freak reading is soon forgotten, and so is a speed that the machine no longer has.
_KEPT_RUNS = 10
# The loop varies by up to a fifth on a free core, and takes half as long again on a shared one.
_TOLERANCE = 1.3


class FullSpeed:
    def __init__(self) -> None:
        self._own_secs = math.inf  # this run's least

    def see(self, attempt: Attempt) -> None:
        if attempt.best_reference_secs and attempt.best_reference_secs < self._own_secs:
            self._own_secs = attempt.best_reference_secs
            kept = [*self._earlier, self._own_secs][-_KEPT_RUNS:]
            disk_cache.write("host-speed", _key(), " ".join(map(repr, kept)).encode())

    @property
    def best_secs(self) -> float:
        return min([*self._earlier, self._own_secs])

    @property
    def most_reference_secs(self) -> float:
        """The longest that still counts as full speed."""
        return _TOLERANCE * self.best_secs

    def is_slow(self, reference_secs: float | None) -> bool:
        """Only host code has a reference."""
        if not reference_secs or os.environ.get("ADAPTBENCH_NO_HOST_WAIT"):
            return False
        return reference_secs > self.most_reference_secs

    @cached_property
    def _earlier(self) -> list[float]:
        return [float(word) for word in (disk_cache.read("host-speed", _key()) or b"").split()]


def _key() -> tuple[str | None, ...]:
    return cpu_name(), sys.executable, sys.version
