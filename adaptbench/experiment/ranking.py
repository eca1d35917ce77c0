"""The policy of `ab.compare`: which callable is fastest? They take shuffled turns of one batch each."""

import math
import random
from collections.abc import Iterator
from itertools import pairwise

from adaptbench.analysis.change import ERROR_RATE, Change, estimate_change
from adaptbench.analysis.paired import paired_estimates
from adaptbench.experiment.history import History, Rounds
from adaptbench.experiment.policy import Step, Take
from adaptbench.workers.jobs import Case, Job, Measured

# Each look may end the comparison, and costs confidence, so they grow rarer. Slow callables have few turns,
# and are looked at by the clock.
_FIRST_LOOK_TURNS, _FIRST_LOOK_SECS, _LOOK_GROWTH = 16, 0.25, 1.25
_LOOKS = 30  # about as many as fit in the default time limit
_FEWEST_TURNS = 2  # however late it is: so many can show a gross change


class RankingPolicy:
    """It takes one group. The first case is the baseline."""

    def __init__(self, threshold_percent: float) -> None:
        self.decided = False
        self._threshold_percent = threshold_percent
        self._turns: list[list[float]] = []  # each has a time for every case

    def steps(self, groups: Iterator[list[Case]], history: History) -> Iterator[Step]:
        rivals = [Rounds(case) for case in next(groups)]
        s, self._device = rivals[0].case.settings, rivals[0].case.device
        shuffler, began, is_fixed = random.Random(s.seed), history.now(), s.launches is not None
        look_turns, look_secs = max(_FIRST_LOOK_TURNS, s.batch_window_size), _FIRST_LOOK_SECS
        while True:
            for rounds in shuffler.sample(rivals, len(rivals)):
                yield Take(rounds, Job(rounds.case, "short", s))
            taken = [rounds.latest for rounds in rivals if isinstance(rounds.latest, Measured)]
            if any(measured.needs_restart for measured in taken):
                self._turns.clear()
            if len(taken) == len(rivals):
                self._turns.append([measured.time_secs for measured in taken])
            began += sum(measured.waited_secs for measured in taken)
            turns, secs = len(self._turns), history.now() - began
            is_late = secs >= max(s.noise_timeout_secs, s.min_secs) and turns >= _FEWEST_TURNS
            is_over = not taken if is_fixed else is_late or len(taken) < len(rivals)
            is_due = not is_fixed and secs >= s.min_secs and (turns >= look_turns or secs >= look_secs)
            if is_over or is_due:
                look_turns = max(look_turns, math.ceil(turns * _LOOK_GROWTH))
                look_secs = max(look_secs, secs * _LOOK_GROWTH)
                self.decided = self._is_decided()
                if is_over or self.decided:
                    break
        if not self._turns:  # They have had their launches at unlike times.
            self._turns = [[rounds.measured[-1].time_secs if rounds.measured else 0.0 for rounds in rivals]]

    def change(self, base: int, other: int) -> Change:
        if base == other:
            return Change(secs := self._turns[-1][base], secs, 1.0, (1.0, 1.0), "same")
        return estimate_change(
            *paired_estimates([[(turn[base], turn[other])] for turn in self._turns], self._device),
            device=self._device,
            threshold_percent=self._threshold_percent,
            error_rate=ERROR_RATE / (len(self._turns[0]) - 1),
            looks=_LOOKS,
        )

    def _is_decided(self) -> bool:
        """Whether each has a verdict against the first, and against its neighbour in the ranking."""
        if not self._turns:
            return False
        against_first = [self.change(0, index) for index in range(len(self._turns[0]))]
        if any(change.verdict == "inconclusive" for change in against_first):
            return False
        ratios = [math.inf if change.ratio is None else change.ratio for change in against_first]
        order = sorted(range(len(ratios)), key=ratios.__getitem__)
        return all(self.change(*pair).verdict != "inconclusive" for pair in pairwise(order) if 0 not in pair)
