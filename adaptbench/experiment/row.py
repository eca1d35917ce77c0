"""One specialization in a diff: its rounds on the two sides, and what they show."""

from statistics import fmean

from adaptbench.analysis.change import (
    Change,
    MultipleTestCorrection,
    allowed_difference,
    estimate_change,
    gross_above,
    largest_change,
)
from adaptbench.analysis.changes import code_changed
from adaptbench.analysis.estimate import deviation
from adaptbench.analysis.paired import PairedRound, at_one_gap, paired_estimates
from adaptbench.experiment.history import Rounds
from adaptbench.record.likeness import Basis
from adaptbench.workers.jobs import Case, Failed, Launched, Measured, Outcome, cause

BASE, NEW = 0, 1  # the sides, and their workers
MOST_PASSES = 200  # The correction for repeated looks was found for so many.
# A row may have changed if it reads so many thresholds off, or its interval reaches so many.
_LOOKS_CHANGED, _LOOKS_UNSURE = 1.5, 4
# Five passes of one round each are sure of a change that is six times the scatter of their rounds.
_PLAIN_SCATTERS, _FEWEST_FOR_SCATTER = 10, 3
_TRACES_RATIO, _TRACES_SECS = 1.25, 2e-6  # Two traces of the same work differ by less.


class Row:
    def __init__(
        self,
        base: Case | None,
        new: Case | None,
        threshold_percent: float,
        correction: MultipleTestCorrection,
    ) -> None:
        self.sides = {side: Rounds(case, side) for side, case in ((BASE, base), (NEW, new)) if case}
        case = self.sides[max(self.sides)].case
        self.name, self.device = case.name, case.device
        self.is_comparable = True
        self.has_new_code = False  # as its first round has traced it
        self.is_left_out = False  # since its code has not changed
        self._is_decided = False
        self.alone = False  # the GPU has no room for it beside the other side's process
        self.once = False  # it cannot run twice in one process
        self.passes = 0  # that have ended with a paired round
        self.round_secs = 0.0  # what a round of both sides costs
        self.fixed_secs = 0.0  # what its latest pass cost beyond the rounds
        self.ended: dict[int, Outcome] = {}  # by a failure or a skip
        self._threshold_percent, self._correction = threshold_percent, correction
        self._pairs: list[list[PairedRound]] = []  # by pass
        self._averaged: set[int] = set()  # the sides whose times in those are averages

    @property
    def is_finished(self) -> bool:
        return self._is_decided or not self.is_paired or not self.is_comparable or self.is_left_out

    @property
    def is_paired(self) -> bool:
        return len(self.sides) == 2 and not self.ended

    @property
    def can_repeat(self) -> bool:
        return self.is_paired and not self.once

    @property
    def has_pairs(self) -> bool:
        return any(self._pairs)

    @property
    def needs_one_more(self) -> bool:
        """Whether its only round looks like a gross change, which a second would confirm."""
        pairs = [pair for rounds in self._pairs[:2] for pair in rounds]
        return len(pairs) == 1 and max(pairs[0]) > gross_above(min(pairs[0]), self.device)

    @property
    def has_plainly_changed(self) -> bool:
        """Whether it is so far off that it lacks only passes for a verdict, and not more rounds in each."""
        moves = [new - base for rounds in self._pairs for base, new in rounds]
        if len(moves) < _FEWEST_FOR_SCATTER:
            return False
        allowed = allowed_difference(self._threshold_percent, self._pairs[0][0][0], self.device)
        return abs(fmean(moves)) > allowed + _PLAIN_SCATTERS * deviation(moves)

    def leave_out_if_alike(self) -> None:
        """Each side's latest outcome is a trace. Its rough times still show what other data has done."""
        outcomes = [rounds.latest for rounds in self.sides.values()]
        traced = [outcome.kernels for outcome in outcomes if isinstance(outcome, Launched)]
        if len(traced) == 2 and code_changed(*traced) is False:
            less, more = sorted(sum(kernel["time_secs"] for kernel in kernels) for kernels in traced)
            self.is_left_out = more <= _TRACES_RATIO * less + _TRACES_SECS

    def begin_pass(self) -> None:
        self._pairs = [*filter(None, self._pairs), []]

    def add_round(self) -> None:
        """Each side's latest outcome is this round's."""
        outcomes = {side: rounds.latest for side, rounds in self.sides.items() if rounds.latest}
        bodies = [outcome.body for outcome in outcomes.values() if isinstance(outcome, Measured)]
        if len(bodies) == 2:
            self.has_new_code |= bool(code_changed(*(body.get("kernels") for body in bodies)))
            averaged = {side for side, rounds in self.sides.items() if rounds.cycle_calls}
            if averaged != self._averaged:  # The earlier rounds had missed the heavy ones among uneven calls.
                self._averaged, self._pairs = averaged, [[]]
            self._pairs[-1].append(at_one_gap(*bodies))
        elif self._pairs[-1] and not any(isinstance(o, Failed) and o.is_wrong for o in outcomes.values()):
            self.once = True  # If that is not the cause, it will fail in a fresh process too.
        else:
            self.ended = {
                side: outcome for side, outcome in outcomes.items() if not isinstance(outcome, Measured)
            }

    def end_pass(self, fixed_secs: float) -> None:
        self.fixed_secs = fixed_secs
        if self.is_paired and self._pairs[-1]:
            self.passes += 1
            verdict = self.change().verdict
            self._is_decided = verdict != "inconclusive"
            self._correction.changed += verdict in ("faster", "slower")

    def change(self) -> Change:
        return estimate_change(
            *paired_estimates(list(filter(None, self._pairs)), self.device),
            device=self.device,
            threshold_percent=self._threshold_percent,
            error_rate=self._correction.error_rate,
            looks=MOST_PASSES,
        )

    def may_have_changed(self) -> bool:
        """Whether it looks changed, or is so uncertain that a plain change could hide in it."""
        change = self.change()
        allowed = allowed_difference(self._threshold_percent, change.base_secs, self.device)
        if change.ci95 is None or abs(change.new_secs - change.base_secs) > _LOOKS_CHANGED * allowed:
            return True
        return largest_change(change.ci95) * change.base_secs > _LOOKS_UNSURE * allowed

    def outcome(self, side: int) -> Outcome | None:
        """How it went on one side, over all the passes. None if it was never tried there."""
        rounds = self.sides.get(side)
        return self.ended.get(side) or (rounds.pooled() if rounds and rounds.measured else None)

    def words(self) -> str:
        for side, outcome in sorted(self.ended.items(), reverse=True):
            what = "failed" if isinstance(outcome, Failed) else "skipped"
            return f"{what} on the {'base' if side == BASE else 'new'} side: {cause(outcome)}"
        if not self.is_paired:
            return "added" if NEW in self.sides else "removed"
        if not self.is_comparable:
            return "not comparable"
        change = self.change()
        if change.verdict == "faster":
            base, new = (Basis.of(self.sides[side].measured[0].body) for side in (BASE, NEW))
            if doubts := base.doubts(new):
                return f"not comparable ({doubts[0]})"
        size = "" if change.ratio is None else f", {change.ratio - 1:+.1%}"
        return f"{change.verdict}{size} after {self.passes} pass{'es' * (self.passes > 1)}"
