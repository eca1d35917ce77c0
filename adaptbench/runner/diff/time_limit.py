"""How long a diff goes on measuring."""

import time
from collections.abc import Callable

from adaptbench.analysis.sequential import MOST_PASSES
from adaptbench.runner.diff.case import Case

_LEAST_SECS, _SECS_EACH = 45.0, 1.95
_PASSES_FIRST = 12  # enough to tell a plain change, however slow the set-up is
_OVERTIME_FACTOR = 3


class TimeLimit:
    """A limit that the user gave holds as given. The default would sooner be late than miss a change."""

    def __init__(self, secs: float | None, count: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._given, self._secs = secs is not None, secs or max(_LEAST_SECS, _SECS_EACH * count)
        self._clock, self._began = clock, clock()

    def allows(self, case: Case) -> bool:
        """Whether `case` may have another round."""
        passes, secs = case.evidence.passes, self._clock() - self._began
        if passes >= MOST_PASSES:
            return False
        if secs < self._secs or passes < (1 if self._given else _PASSES_FIRST):
            return True
        return not self._given and secs < _OVERTIME_FACTOR * self._secs and case.evidence.may_have_changed()
