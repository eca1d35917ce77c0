"""The referee and the contestant, as sources. Neither imports any of the user's code before its first job."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, TypedDict

from adaptbench.errors import UsageError
from adaptbench.sources.problems import read_problem
from adaptbench.sources.problems.problem import Problem
from adaptbench.suite.selection import Declared
from adaptbench.workers.jobs import OpenSource


class Findings(TypedDict):
    """The referee's, on a candidate that has passed."""

    reference_error: float
    relative_error: float
    doubt: str | None  # why a wrong one might have passed too
    shared_bytes: int  # of the inputs and outputs
    free_bytes: int


@dataclass(frozen=True)
class Role:
    problem: Path
    side: Literal["referee", "contestant"] = "contestant"
    folder: Path = Path()  # the worker's, through which the two meet

    def preload(self) -> frozenset[str]:
        return frozenset({"numpy", "torch", "triton"})

    def open(self) -> OpenSource:
        if find_spec("torch") is None:
            raise UsageError("Problems are written for PyTorch, which is not installed.")
        from adaptbench.sources.judging.contestant import Contestant
        from adaptbench.sources.judging.referee import Referee

        return (Referee if self.side == "referee" else Contestant)(read_problem(self.problem), self.folder)


class Part:
    """What the two have in common, once they are open."""

    def __init__(self, problem: Problem, folder: Path) -> None:
        self.problem, self.folder = problem, folder
        self._is_loaded = False

    def declared(self) -> list[Declared]:
        return []

    def load(self) -> Problem:
        if not self._is_loaded:
            self.problem.load(self.folder / "problem")
            self._is_loaded = True
        return self.problem
