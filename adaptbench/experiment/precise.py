"""The policy of `adaptbench run`: how long does each call take, within the tolerance?

Cases go in batches that share their processes. A batch has its first rounds in the process at hand. Then
those that are not yet precise enough move to a new process together, again and again. Taking turns puts each
case's rounds apart in time, and shares out the cost of the processes.
"""

import random
from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec.structs import replace

from adaptbench.experiment.events import Note
from adaptbench.experiment.history import History, Rounds
from adaptbench.experiment.policy import Finish, NewProcesses, Step, Steps, Take
from adaptbench.experiment.precision import Precision, first_round_settings
from adaptbench.grouping import grouped
from adaptbench.workers.jobs import Case, Failed, Job, Measured

# A batch's first rounds last this long, or as long as so many processes take to start. Shorter batches would
# spend more of the run on starting processes, and longer ones would leave all unfinished for longer.
_BATCH_SECS, _BATCH_STARTS = 10.0, 10
_MOST_IN_A_BATCH = 250  # whose rounds are held in memory


class PrecisePolicy:
    def __init__(self, seed: int | None = None) -> None:
        self._random = random.Random(seed)  # not --seed, or every run would try the same few placements

    def groups(self, cases: Iterable[Case]) -> list[list[Case]]:
        """A speed-up across GPUs means nothing, so a baseline stays with its rivals."""
        return grouped(cases, lambda case: case.baseline or case.name)

    def steps(self, groups: Iterator[list[Case]], history: History) -> Iterator[Step]:
        batch: list[Rounds] = []
        began = history.now()
        for case in chain.from_iterable(groups):
            if batch and case.source != batch[0].case.source:  # Each file has processes of its own.
                yield from self._later_rounds(batch, history)
            if not batch:
                began = history.now()
            batch += yield from self._first_round(Rounds(case))
            is_long = history.now() - began > max(_BATCH_SECS, _BATCH_STARTS * history.start_secs)
            if is_long or len(batch) == _MOST_IN_A_BATCH or case.settings.isolate:
                yield from self._later_rounds(batch, history)
        yield from self._later_rounds(batch, history)

    def _first_round(self, rounds: Rounds) -> Steps[list[Rounds]]:
        """Returns it if it is to have more."""
        case, s = rounds.case, rounds.case.settings
        # A collective's ranks must all make the same calls, and a preset is another tool's one measurement.
        is_whole = s.repeat is not None or s.launches is not None or s.preset != "default"
        if is_whole:
            yield Take(rounds, Job(case, "whole", s, extras=True))
        else:
            yield Take(rounds, Job(case, "short", first_round_settings(s), extras=True))
        assert rounds.latest is not None
        if not isinstance(rounds.latest, Measured) or (is_whole and (s.repeat or 1) == 1):
            yield Finish(rounds, rounds.latest)
        elif not is_whole and (precision := Precision(rounds)).needs_no_more_rounds():
            yield Finish(rounds, precision.result())
        else:
            return [rounds]
        return []

    def _later_rounds(self, batch: list[Rounds], history: History) -> Steps[None]:
        """Finish the batch, and empty it."""
        if batch and batch[0].case.settings.repeat:
            for part in _by_device(batch):
                yield from _repeats(part)
        elif batch:
            states = {rounds: Precision(rounds) for rounds in batch}
            unfinished = yield from self._fill_process(list(states.values()))
            for part in _by_device([state.rounds for state in unfinished]):
                left = [states[rounds] for rounds in part]
                while left:
                    yield NewProcesses([left[0].rounds])
                    for state in left:
                        state.enter_process(history.start_secs, sharing=len(left))
                    left = yield from self._fill_process(left)
        batch.clear()

    def _fill_process(self, states: list[Precision]) -> Steps[list[Precision]]:
        """Give each the rounds that it wants in this process. Returns those that want another process."""
        # One that spoils its process comes last, so that the others keep theirs.
        for turns in grouped(sorted(states, key=lambda s: s.spoils_process), lambda s: s.spoils_process):
            while turns := [state for state in turns if state.wants_round()]:
                for state in turns:
                    yield from self._later_round(state)
        left = []
        for state in states:
            if state.wants_process():
                left.append(state)
            else:
                yield Finish(state.rounds, state.result())
        return left

    def _later_round(self, state: Precision) -> Steps[None]:
        rounds, number = state.rounds, len(state.rounds.measured) + 1
        settings = state.later_round_settings
        yield Take(
            rounds, Job(rounds.case, "short", settings, seed=self._random.getrandbits(32)), f"round {number}"
        )
        if words := state.hear_of_round():
            yield Note(f"{rounds.case.name} {words}")


def _repeats(batch: list[Rounds]) -> Steps[None]:
    """--repeat: a whole measurement in each of so many fresh processes. A failure in any fails the case."""
    count = batch[0].case.settings.repeat or 1
    for number in range(2, count + 1):
        if batch:
            yield NewProcesses([batch[0]])
        for rounds in batch:
            stage = f"process {number} of {count}"
            yield Take(rounds, Job(rounds.case, "whole", rounds.case.settings, extras=True), stage)
            outcome = rounds.latest
            assert outcome is not None
            if isinstance(outcome, Failed):
                yield Finish(rounds, replace(outcome, error=f"In {stage}: {outcome.error}"))
            elif not isinstance(outcome, Measured):
                yield Finish(rounds, outcome)
            elif number == count:
                yield Finish(rounds, rounds.pooled())
        batch = [rounds for rounds in batch if isinstance(rounds.latest, Measured)]


def _by_device(batch: list[Rounds]) -> list[list[Rounds]]:
    """A fork will do for the GPU's cases, while host code needs a new Python each time."""
    return grouped(sorted(batch, key=lambda r: r.case.device == "cpu"), lambda rounds: rounds.case.device)
