"""What a policy is, and the steps that it can ask the loop for.

A policy measures nothing and waits for nothing. It yields a step, and by the time that it goes on, the loop
has carried that out. So it reads as a plain procedure, and is tested against a scripted worker.
"""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

from adaptbench.experiment.events import Began, Decided, Note, PassEnded
from adaptbench.experiment.history import History, Rounds
from adaptbench.workers.jobs import Case, Job, Outcome

T = TypeVar("T")


@dataclass(frozen=True)
class Take:
    """One more round. Its outcome is then `rounds.latest`."""

    rounds: Rounds
    job: Job
    stage: str = ""  # for the terminal


@dataclass(frozen=True)
class NewProcesses:
    """A fresh process in the worker of each of these, started side by side."""

    for_rounds: list[Rounds]


@dataclass(frozen=True)
class EndProcesses:
    """Those of these workers, side by side."""

    workers: tuple[int, ...]


@dataclass(frozen=True)
class Compile:
    """What the jobs of these have deferred, giving up after `secs`."""

    cases: list[Case]
    secs: float
    noun: str = "configuration"  # what the terminal calls each


@dataclass(frozen=True)
class Finish:
    rounds: Rounds
    outcome: Outcome


Step = Take | NewProcesses | EndProcesses | Compile | Finish | Began | Note | Decided | PassEnded
Steps = Generator[Step, None, T]


class Policy(Protocol):
    def steps(self, groups: Iterator[list[Case]], history: History) -> Iterator[Step]:
        """To read a group is to take it from the other GPUs, so it reads none ahead."""


class RunPolicy(Policy, Protocol):
    """One that finishes each case once, for a results file. It can be pickled, to reach another machine."""

    def groups(self, cases: Iterable[Case]) -> list[list[Case]]:
        """Those that are compared with one another, and so go to one GPU."""
