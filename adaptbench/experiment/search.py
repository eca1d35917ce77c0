"""The policy of `ab.tune` and `adaptbench tune`: which configuration is best?

Every one is screened by a few launches, and the close ones go on to the finals, in shuffled passes. A pass
leaves out those that are surely slower than the leader, and drops the slower half of a large field. So the
rounds grow with the number of configurations, even where all of them are alike.
"""

import math
import random
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from adaptbench.analysis.standings import FEWEST_ROUNDS
from adaptbench.errors import BandError
from adaptbench.experiment.candidate import Candidate, screening_settings
from adaptbench.experiment.history import History, Rounds
from adaptbench.experiment.policy import Compile, Finish, Step, Steps, Take, grouped
from adaptbench.experiment.search_options import SearchOptions
from adaptbench.record.likeness import Basis, unranked
from adaptbench.record.shapes import shape_keys, shape_of
from adaptbench.settings import Settings
from adaptbench.workers.jobs import Case, Failed, Job, Measured, NeedsCompile, RoundKind, Skipped

OUT_OF_TIME = "The time budget ran out."

_FINALISTS = 4  # A field this small is not halved.
_FIRST_FIELD_SHARE, _LEAST_FIRST_FIELD = 1 / 3, 8  # A screening is rarely so wrong as to put the best behind.
_MOST_ROUNDS = 10  # Finalists that so many cannot tell apart are as good as tied.
_CHUNK = 256  # screened at a time, so that the queue of compilations and the unsaved results stay small
_MOST_WAVES = 8  # A callable stops at each kernel that it must compile. After so many, it compiles by itself.
# The shares of a budget at which compiling and screening end, so that the finals have some of it.
_COMPILING_ENDS, _SCREENING_ENDS = 0.6, 0.8


@dataclass(frozen=True)
class SearchPolicy:
    """One search for each group."""

    options: SearchOptions

    def groups(self, cases: Iterable[Case]) -> list[list[Case]]:
        return grouped(cases, _shape)

    def steps(self, groups: Iterator[list[Case]], history: History) -> Iterator[Step]:
        for group in groups:
            threshold = self.options.threshold_percent
            cases = [replace(case, tie_threshold_percent=threshold) for case in group]
            yield from _Search(cases, self.options, history).steps()


def _shape(case: Case) -> str:
    return shape_of(case.meta, shape_keys(case.tags))


class _Search:
    def __init__(self, cases: list[Case], options: SearchOptions, history: History) -> None:
        self._cases, self._shape, self._options = cases, _shape(cases[0]), options
        self._now, self._began = history.now, history.now()
        self._random = random.Random(cases[0].settings.seed)
        self._screening = screening_settings(cases[0])
        self._second_screening = screening_settings(cases[0], is_second=True)
        self._open: dict[Rounds, Candidate] = {}  # screened but not finished
        self._finished: list[Basis] = []  # of those that were measured
        self._owed_secs = 0.0  # for the second screenings that may still be due
        self._screened = 0

    def steps(self) -> Steps[None]:
        waiting = deque(map(Rounds, self._cases))
        while waiting:
            yield from self._screen_chunk(waiting)
            if waiting:
                yield from self._finish_hopeless()
        room = max(_LEAST_FIRST_FIELD, math.ceil(_FIRST_FIELD_SHARE * len(self._cases)))
        while self._ranked() and self._secs_left() > 0 and not (yield from self._finals(room)):
            pass
        yield from self._finish(self._open.values())

    def _ranked(self) -> list[Candidate]:
        """The open ones that can be set against each other. The others neither win nor put any out."""
        apart = unranked([*self._finished, *(candidate.basis for candidate in self._open.values())])
        return [candidate for candidate in self._open.values() if candidate.basis not in apart]

    def _screen_chunk(self, waiting: deque[Rounds]) -> Steps[None]:
        deferred: list[Rounds] = []
        for _ in range(min(_CHUNK, len(waiting))):
            deferred += yield from self._screen([waiting.popleft()], may_defer=True)
            if deferred and not self._open and self._secs_left(_COMPILING_ENDS / 2) <= 0:
                break  # or the budget could go on finding out what to compile
        for wave in range(1, _MOST_WAVES + 1):
            secs = self._secs_left(_COMPILING_ENDS)
            if deferred and (secs > 0 or not self._open):
                yield Compile([rounds.case for rounds in deferred], secs)
            is_late = self._secs_left(_COMPILING_ENDS) <= 0 and bool(self._open)
            deferred = yield from self._screen(deferred, may_defer=is_late or wave < _MOST_WAVES)
            if is_late:
                break
        for rounds in deferred:
            yield Finish(rounds, Skipped(OUT_OF_TIME))

    def _screen(self, waiting: list[Rounds], *, may_defer: bool) -> Steps[list[Rounds]]:
        """Returns those that wait to be compiled. One is measured, however small the budget."""
        deferred = []
        for rounds in waiting:
            if self._open and self._secs_left(_SCREENING_ENDS) <= self._owed_secs:
                yield Finish(rounds, Skipped(OUT_OF_TIME))
                continue
            stage = f"{self._screened:,} of {len(self._cases):,} screened"
            yield from self._take(rounds, "screening", self._screening, stage, may_defer=may_defer)
            if isinstance(outcome := rounds.latest, NeedsCompile):
                deferred.append(rounds)
                continue
            self._screened += 1
            if isinstance(outcome, Measured):
                self._owed_secs += _warm_secs(outcome)
        return deferred

    def _finish_hopeless(self) -> Steps[None]:
        """They could not win even if the leader and the next few were to fail, so they can be saved now."""

        def hopeless() -> list[Candidate]:
            ranked, threshold = self._ranked(), self._options.threshold_percent
            best = sorted((c.standing for c in ranked), key=lambda s: s.claim)[:_FINALISTS]
            return [c for c in ranked if c.at_best.against(best[-1], threshold) == "slower"]

        yield from self._screen_again(hopeless())
        yield from self._finish(candidate for candidate in hopeless() if not candidate.had_one_look)

    def _screen_again(self, candidates: Iterable[Candidate]) -> Steps[bool]:
        """Returns whether there was any that had had only one look."""
        unsure = [candidate for candidate in candidates if candidate.had_one_look]
        for candidate in unsure:
            if self._secs_left() > 0:
                self._owed_secs -= _warm_secs(candidate.rounds.measured[0])
                yield from self._take(
                    candidate.rounds, "screening", self._second_screening, "a second screening"
                )
        return bool(unsure)

    def _finals(self, room: int) -> Steps[bool]:
        """False if they must begin again: if the field has changed, or a dropped one leads."""
        left = ranked = self._ranked()  # The slower ones too, since the leader may only have been lucky.
        # What kept one from being ranked, such as a compilation behind the gate, may not happen again.
        if (yield from self._screen_again(_without(self._open.values(), ranked))):
            return False
        while True:
            leader = _leader(left)
            lead, threshold = leader.standing, self._options.threshold_percent
            verdicts = {c: c.at_best.against(lead, threshold) for c in left if c is not leader}
            rivals = [rival for rival, verdict in verdicts.items() if verdict != "slower"]
            field = [leader, *sorted(rivals, key=lambda rival: rival.at_best.at_pace_of(lead))[: room - 1]]
            if (yield from self._screen_again(_without(verdicts, field))):
                return False
            left = field + [rival for rival, verdict in verdicts.items() if verdict == "slower"]
            is_decided = all(verdicts[rival] == "same" for rival in field[1:])
            is_enough = leader.finals >= _MOST_ROUNDS and len(field) <= _FINALISTS
            if (is_decided or is_enough) and all(c.standing.rounds >= FEWEST_ROUNDS for c in field):
                return _leader(ranked).standing.rounds >= FEWEST_ROUNDS
            if not (yield from self._pass(field)) or self._ranked() != ranked:
                return False
            room = max(_FINALISTS, room // 2)

    def _pass(self, field: list[Candidate]) -> Steps[bool]:
        """One more round each, in a new order, so that a drifting clock or a neighbour favours none."""
        for candidate in self._random.sample(field, len(field)):
            if self._secs_left() <= 0:
                return False
            stage = f"round {candidate.finals + 1} of the finals"
            yield from self._take(
                candidate.rounds, "final", candidate.next_settings(leads=candidate is field[0]), stage
            )
        return all(candidate.rounds in self._open for candidate in field)

    def _take(
        self, rounds: Rounds, kind: RoundKind, settings: Settings, stage: str, *, may_defer: bool = False
    ) -> Steps[None]:
        """A configuration that goes wrong even once has failed."""
        seed = self._random.getrandbits(32)
        yield Take(
            rounds,
            Job(rounds.case, kind, settings, seed=seed, search=self._shape, may_defer=may_defer),
            stage,
        )
        outcome = rounds.latest
        assert outcome is not None
        if (
            isinstance(outcome, Failed) and outcome.band_failed
        ):  # All the others would wait for the same band.
            raise BandError(outcome.error)
        if isinstance(outcome, Measured) and rounds in self._open:
            self._open[rounds].update()
        elif isinstance(outcome, Measured):
            self._open[rounds] = Candidate(rounds)
        elif not isinstance(outcome, NeedsCompile):
            self._open.pop(rounds, None)
            yield Finish(rounds, outcome)

    def _finish(self, candidates: Iterable[Candidate]) -> Steps[None]:
        for candidate in list(candidates):
            del self._open[candidate.rounds]
            self._finished.append(candidate.basis)
            yield Finish(candidate.rounds, candidate.rounds.pooled())

    def _secs_left(self, share: float = 1.0) -> float:
        return share * (self._options.budget_secs or math.inf) - (self._now() - self._began)


def _warm_secs(screening: Measured) -> float:
    """What it would take again, set-up included, with nothing left to compile."""
    return float(screening.secs - (screening.body["first_call_secs"] or 0.0))


def _without(candidates: Iterable[Candidate], others: Iterable[Candidate]) -> list[Candidate]:
    left_out = set(others)
    return [candidate for candidate in candidates if candidate not in left_out]


def _leader(candidates: Iterable[Candidate]) -> Candidate:
    return min(candidates, key=lambda candidate: (candidate.standing.claim, candidate.rounds.case.index))
