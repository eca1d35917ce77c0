"""The time that a run may give to later rounds: as much as it has spent on all else, imports included."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_LEAST_SECS = 1.0


class Budget:
    """One for a GPU's whole run, so that what one stretch leaves or overdraws goes to the next."""

    def __init__(self, start_up_secs: float) -> None:
        self._began = time.monotonic() - start_up_secs
        self._spent = self._ends = 0.0

    @contextmanager
    def later_rounds(self) -> Iterator[None]:
        began = time.monotonic()
        self._ends = began + max(_LEAST_SECS, began - self._began - self._spent) - self._spent
        yield
        self._spent += time.monotonic() - began

    def left_secs(self) -> float:
        return self._ends - time.monotonic()
