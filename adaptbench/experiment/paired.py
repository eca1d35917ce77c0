"""The policy of `adaptbench diff`: which side is slower?

A pass gives each side a fresh process, and each undecided row a few rounds in turns. Only one side measures
at a time, and the other does nothing meanwhile. docs/diff.md gives the method.
"""

import math
import random
from collections.abc import Iterator
from statistics import median

from adaptbench.analysis.change import MultipleTestCorrection
from adaptbench.errors import OUT_OF_MEMORY
from adaptbench.experiment.events import Began, Decided, Note, PassEnded
from adaptbench.experiment.history import History, Rounds
from adaptbench.experiment.policy import EndProcesses, NewProcesses, Step, Steps, Take
from adaptbench.experiment.row import BASE, MOST_PASSES, NEW, Row
from adaptbench.grouping import grouped
from adaptbench.workers.jobs import Case, Failed, Job

_MOST_ROUNDS = {"gpu": 16, "cpu": 24}  # in a pass; more would not tell of anything but its two processes
# Enough, on a shared machine, for each side to meet the full speed in most passes; and the most to spend.
_HOST_ROUNDS, _HOST_SECS = 12, 1.5
# Once the gap between kernels is allowed for, the buffers' place matters more than the process does.
_ROUND_OVER_PROCESS_SCATTER = 2.0
# While GPU rows are open. Host code's new Pythons import the frameworks again, which takes seconds from them.
_PASSES_PER_HOST_PASS = 4
# The default time limit: enough to call nine in ten unchanged GPU cases the same.
_LEAST_SECS, _SECS_EACH = 45.0, 1.9
_PASSES_FIRST = 12  # enough to tell a plain change, however slow the set-up is
_OVERTIME_FACTOR = 3  # for a row that may have changed
_OWN_PASS_SECS = 1.0  # about what one more pass costs in new processes


class PairedPolicy:
    """It takes two groups, the base's cases and the new side's, for the workers 0 and 1."""

    def __init__(
        self,
        threshold_percent: float,
        time_limit_secs: float | None,
        seed: int | None = None,
        *,
        changed_only: bool = False,
        one_round: bool = False,
    ) -> None:
        self.rows: list[Row] = []
        self.passes = 0  # that have begun
        self._threshold_percent, self._given_secs = threshold_percent, time_limit_secs
        self._changed_only, self._one_round = changed_only, one_round
        self._random = random.Random(seed)  # not --seed, or every diff would make the same mistakes

    def steps(self, groups: Iterator[list[Case]], history: History) -> Iterator[Step]:
        base, new = ({case.name: case for case in group} for group in groups)
        correction = MultipleTestCorrection(max(len(base.keys() & new.keys()), 1))
        self.rows = left = [
            Row(base.get(name), new.get(name), self._threshold_percent, correction) for name in new | base
        ]
        if self._changed_only:
            yield from self._leave_out_unchanged()
            left = [row for row in left if not row.is_left_out]
            correction.rows = max(sum(row.is_paired for row in left), 1)
        self._history, self._began = history, history.now()
        while left:
            self.passes += 1
            is_hosts_turn = (self.passes - 1) % _PASSES_PER_HOST_PASS == 0
            due = [row for row in left if is_hosts_turn or row.device == "gpu"] or left
            due = _with_new_code(due) or due
            for rows in grouped(due, _processes_of):
                yield from self._take_pass(rows)
                if self.passes > 1:
                    yield from _verdicts(rows)
            if self.passes == 1:  # A process says what it has loaded as it ends.
                yield EndProcesses((BASE, NEW))
            yield PassEnded(self.passes)
            if self.passes == 1:  # Only now is it known that each side ran its own code.
                yield from _verdicts(left)
            left = [row for row in left if not row.is_finished and self._has_time(row)]

    def _leave_out_unchanged(self) -> Steps[None]:
        """What fails here, or is not known to be alike, is measured."""
        traceable = [row for row in self.rows if row.is_paired and row.device == "gpu"]
        for rows in grouped(traceable, _processes_of):
            for row in rows:
                for rounds in row.sides.values():
                    job = Job(rounds.case, "trace", rounds.case.settings)
                    yield Take(rounds, job, "looking for changed code")
                row.leave_out_if_alike()
        measured = [row for row in self.rows if not row.is_left_out]
        yield Note(f"Measuring the {len(measured):,} whose code is not known to be the same.")
        yield Began(len(measured))
        if measured and traceable:
            yield EndProcesses((BASE, NEW))
            yield self._new_processes(measured[0])

    def _take_pass(self, rows: list[Row]) -> Steps[None]:
        """The first has one round, which finds what fails and what a round costs."""
        if not any(map(self._has_time, rows)):
            return
        began = self._history.now()
        if self.passes > 1:
            yield self._new_processes(rows[0])
        wanted = {row: self._rounds_in_pass(row, len(rows)) for row in rows}
        first = {row: self._random.getrandbits(1) for row in rows}
        for row in rows:
            row.begin_pass()
        for number in range(max(2, *wanted.values())):
            for row in self._random.sample(rows, len(rows)):
                is_due = number < wanted[row] and self._has_time(row)
                if (not number or row.can_repeat) and (is_due or row.needs_one_more):
                    # Whatever favours the first of two, or the second, falls on each side in turn. But to
                    # confirm a gross change the order stays, or one slow spell could cover all of one side.
                    yield from self._take_round(row, reverse=(first[row] + number * is_due) % 2 == 1)
        rounds_secs = sum(count * row.round_secs for row, count in wanted.items())
        for row in rows:
            row.end_pass(fixed_secs=max(self._history.now() - began - rounds_secs, 0.0))

    def _rounds_in_pass(self, row: Row, count: int) -> int:
        """The dearer fresh processes are beside a round, the more rounds each is worth."""
        if self.passes == 1 or not row.can_repeat or self._one_round:
            return 1
        affordable = row.fixed_secs / count / row.round_secs
        if row.device == "cpu":
            rounds = max(affordable, min(_HOST_ROUNDS, _HOST_SECS / row.round_secs))
        elif row.has_plainly_changed:
            rounds = 1
        else:  # the number that learns the most in a given time
            rounds = _ROUND_OVER_PROCESS_SCATTER * math.sqrt(affordable)
        # Only a process's second round shows what one costs without the loading and compiling.
        return max(2 if self.passes == 2 else 1, min(round(rounds), _MOST_ROUNDS[row.device]))

    def _take_round(self, row: Row, *, reverse: bool) -> Steps[None]:
        began, sides = self._history.now(), list(row.sides.values())
        for rounds in reversed(sides) if reverse else sides:
            yield from self._take_side(row, rounds)
            if (
                isinstance(rounds.latest, Failed)
                and OUT_OF_MEMORY.search(rounds.latest.error)
                and not row.alone
            ):
                row.alone = True
                yield from self._take_side(row, rounds)
        row.add_round()
        if any(rounds.latest and (rounds.latest.needs_restart or rounds.latest.is_worn) for rounds in sides):
            yield EndProcesses((BASE, NEW))  # A fresh process must not meet one that has warmed up.
        # The least, since a process's first round also pays for loading and compiling.
        row.round_secs = min(secs := max(self._history.now() - began, 1e-6), row.round_secs or secs)

    def _take_side(self, row: Row, rounds: Rounds) -> Steps[None]:
        if row.alone:
            yield EndProcesses((BASE if rounds.worker == NEW else NEW,))
        case, job = rounds.case, Job(rounds.case, "short", rounds.case.settings, extras=True)
        if rounds.measured:
            job = Job(case, "short", case.settings.brief(), seed=self._random.getrandbits(32))
        yield Take(rounds, job, f"pass {self.passes}")

    def _new_processes(self, row: Row) -> NewProcesses:
        """In either order, since the first to open a context may fare otherwise than the second."""
        return NewProcesses(self._random.sample(list(row.sides.values()), len(row.sides)))

    def _has_time(self, row: Row) -> bool:
        """A limit that the user gave holds as given. The default would sooner be late than miss a change."""
        secs, given = self._history.now() - self._began, self._given_secs
        limit_secs = given or max(_LEAST_SECS, _SECS_EACH * len(self.rows))
        if row.passes >= MOST_PASSES:
            return False
        if secs < limit_secs or row.passes < (1 if given else _PASSES_FIRST):
            return True
        return not given and secs < _OVERTIME_FACTOR * limit_secs and row.may_have_changed()


def _with_new_code(rows: list[Row]) -> list[Row]:
    """These have their first passes to themselves, if the others would hold them up."""
    first = [row for row in rows if row.has_new_code and row.passes < _PASSES_FIRST]
    others_secs = (len(rows) - len(first)) * median(row.round_secs for row in rows)
    return first if others_secs > _OWN_PASS_SECS else []


def _processes_of(row: Row) -> object:
    """Each file has processes of its own. Host code needs a new Python, where a fork does for a GPU."""
    return row.device, *(rounds.case.source for rounds in row.sides.values())


def _verdicts(rows: list[Row]) -> Iterator[Decided]:
    return (Decided(row.name, row.words()) for row in rows if row.is_finished)
