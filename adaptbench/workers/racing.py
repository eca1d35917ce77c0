"""What the rounds of one race share, in the process that measures them."""

from collections.abc import Iterator
from contextlib import contextmanager

from adaptbench.backends.cuda.compile.queue import CompileQueue
from adaptbench.measuring.correction import SharedCorrection
from adaptbench.workers.messages import RaceRound


class Racing:
    def __init__(self, shape: str = "") -> None:
        self.shape = shape
        self.compilations, self._correction = CompileQueue(), SharedCorrection()

    @contextmanager
    def during(self, round: RaceRound) -> Iterator[None]:
        with self.compilations.collecting(may_defer=round.may_defer), self._correction.in_use():
            yield
