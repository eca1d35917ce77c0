"""How long a diff goes on measuring."""

import math
import time
from collections.abc import Callable

from adaptbench.comparing.sequential import MOST_PASSES
from adaptbench.runner.diff.case import Case

_LEAST_SECS, _SECS_EACH = 45.0, 1.8
_PASSES_FIRST = 12  # enough to tell a plain change, however slow the set-up is
_OVERTIME_FACTOR = 3


class TimeLimit:
    """A limit that the user gave holds as given. The default would sooner be late than miss a change."""

    def __init__(self, secs: float | None, count: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._given, self._secs = secs is not None, secs or max(_LEAST_SECS, _SECS_EACH * count)
        self._clock, self._began = clock, clock()

    def next_pass(self, cases: list[Case], passes: int) -> tuple[list[Case], float]:
        """The cases that get another pass after so many, and the time at which it must end."""
        cases = [case for case in cases if not case.finished and passes < MOST_PASSES]
        if passes < (1 if self._given else _PASSES_FIRST):
            return cases, math.inf
        if self._clock() < (deadline := self._began + self._secs):
            return cases, deadline
        if self._clock() < (deadline := self._began + _OVERTIME_FACTOR * self._secs) and not self._given:
            return [case for case in cases if case.evidence.looks_changed()], deadline
        return [], deadline
