"""The policy of `adaptbench capture`: one round of each step, which also takes it apart."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from adaptbench.experiment.history import History, Rounds
from adaptbench.experiment.policy import Finish, Step, Take
from adaptbench.record.naming import unique
from adaptbench.workers.jobs import Capturing, Case, Job

_LONGEST_NAME = 100  # of a folder, well within what file systems take


class CapturePolicy:
    def __init__(self, folder: Path | None, *, real_weights: bool) -> None:
        self._folder, self._real_weights = folder, real_weights

    def groups(self, cases: Iterable[Case]) -> list[list[Case]]:
        return [list(cases)]

    def steps(self, groups: Iterator[list[Case]], history: History) -> Iterator[Step]:
        """Of several steps, each gets a folder of its own for its problems."""
        cases = list(chain.from_iterable(groups))
        names = unique((re.sub(r"\W+", "_", case.name)[:_LONGEST_NAME] for case in cases), "{}_{}")
        for case, name in zip(cases, names, strict=True):
            folder = str(self._folder / (name if len(cases) > 1 else "")) if self._folder else None
            rounds, wanted = Rounds(case), Capturing(folder, self._real_weights)
            yield Take(rounds, Job(case, "whole", case.settings.brief(), extras=True, capture=wanted))
            assert rounds.latest is not None
            yield Finish(rounds, rounds.latest)
