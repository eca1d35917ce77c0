"""The policy of `ab.tune` and `adaptbench tune`: which configuration is best?

Every one is screened by a few launches, and the close ones go on to the finals, in shuffled passes. A pass
leaves out those that are surely slower than the leader, and drops the slower half of a large field. So the
rounds grow with the number of configurations, even where all of them are alike.

Only a screening shows what work a configuration declares. Those of each size then have a race of their own.
"""

import math
import random
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from adaptbench.analysis.standings import FEWEST_ROUNDS
from adaptbench.analysis.work import Work, differing, sizes, work_of
from adaptbench.errors import BandError
from adaptbench.experiment.candidate import Candidate, screening_settings
from adaptbench.experiment.history import History, Rounds
from adaptbench.experiment.policy import Compile, Finish, Step, Steps, Take
from adaptbench.experiment.search_options import SearchOptions
from adaptbench.grouping import grouped
from adaptbench.record.costs import loop_rival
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
        self._budget_secs = options.budget_secs or math.inf
        self._open: dict[Case, Candidate] = {}  # screened but not finished
        self._finished: dict[Case, Basis] = {}  # of those that were measured
        self._work: dict[Case, Work] = {}  # of both
        self._owed_secs = 0.0  # for the second screenings that may still be due
        self._screened = 0

    def steps(self) -> Steps[None]:
        waiting = deque(map(Rounds, self._cases))
        while waiting:
            yield from self._screen_chunk(waiting)
            for race in self._races() if waiting else ():
                yield from self._finish_hopeless(race)
        races, whole_secs = self._races(), self._budget_secs
        for place, race in enumerate(races):
            spent_secs = self._now() - self._began  # The races that are left share the rest alike.
            self._budget_secs = spent_secs + (whole_secs - spent_secs) / (len(races) - place)
            room = max(_LEAST_FIRST_FIELD, math.ceil(_FIRST_FIELD_SHARE * len(self._cases) / len(races)))
            while self._ranked(race) and self._secs_left() > 0 and not (yield from self._finals(race, room)):
                pass
            yield from self._finish(self._open_in(race))

    def _races(self) -> list[list[Case]]:
        """Those that were measured, by size. Where the axes do not tell the sizes apart, the amounts do."""
        keys = sizes([(case.meta, work) for case, work in self._work.items()])
        races = []
        for cases in grouped(self._work, lambda case: shape_of(case.meta, keys)):
            is_mixed = differing([(case.meta, self._work[case]) for case in cases])
            races += grouped(cases, self._work.get) if is_mixed else [cases]
        return races

    def _open_in(self, race: list[Case]) -> list[Candidate]:
        return [self._open[case] for case in race if case in self._open]

    def _ranked(self, race: list[Case]) -> list[Candidate]:
        """The open ones that can be set against each other. The others neither win nor put any out."""
        candidates = self._open_in(race)
        finished = [self._finished[case] for case in race if case in self._finished]
        apart = unranked([*finished, *(candidate.basis for candidate in candidates)])
        return [candidate for candidate in candidates if candidate.basis not in apart]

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

    def _finish_hopeless(self, race: list[Case]) -> Steps[None]:
        """They could not win even if the leader and the next few were to fail, so they can be saved now."""

        def hopeless() -> list[Candidate]:
            ranked, threshold = self._ranked(race), self._options.threshold_percent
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

    def _finals(self, race: list[Case], room: int) -> Steps[bool]:
        """False if they must begin again: if the field has changed, or a dropped one leads."""
        left = ranked = self._ranked(race)  # The slower ones too: the leader may only have been lucky.
        # What kept one from being ranked, such as a compilation behind the gate, may not happen again.
        if (yield from self._screen_again(_without(self._open_in(race), ranked))):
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
                if not (field := _to_loop(leader, ranked)):
                    return _leader(ranked).standing.rounds >= FEWEST_ROUNDS
                goes_on = yield from self._pass(field, loops=True)
            else:
                goes_on = yield from self._pass(field)
            if not goes_on or self._ranked(race) != ranked:
                return False
            room = max(_FINALISTS, room // 2)

    def _pass(self, field: list[Candidate], *, loops: bool = False) -> Steps[bool]:
        """One more round each, in a new order, so that a drifting clock or a neighbour favours none."""
        for candidate in self._random.sample(field, len(field)):
            if self._secs_left() <= 0:
                return False
            stage = f"round {candidate.finals + 1} of the finals"
            settings = candidate.next_settings(leads=candidate is field[0])
            candidate.was_looped |= loops
            yield from self._take(candidate.rounds, "final", settings, stage, extras=loops)
        return all(candidate.rounds.case in self._open for candidate in field)

    def _take(
        self,
        rounds: Rounds,
        kind: RoundKind,
        settings: Settings,
        stage: str,
        *,
        may_defer: bool = False,
        extras: bool = False,
    ) -> Steps[None]:
        """A configuration that goes wrong even once has failed."""
        case, seed = rounds.case, self._random.getrandbits(32)
        yield Take(
            rounds,
            Job(case, kind, settings, extras, seed=seed, search=self._shape, may_defer=may_defer),
            stage,
        )
        outcome = rounds.latest
        assert outcome is not None
        # All the others would wait for the same band.
        if isinstance(outcome, Failed) and outcome.band_failed:
            raise BandError(outcome.error)
        if isinstance(outcome, Measured) and case in self._open:
            self._open[case].update()
        elif isinstance(outcome, Measured):
            self._open[case], self._work[case] = Candidate(rounds), work_of(outcome.body)
        elif not isinstance(outcome, NeedsCompile):
            self._open.pop(case, None)
            self._work.pop(case, None)
            yield Finish(rounds, outcome)

    def _finish(self, candidates: Iterable[Candidate]) -> Steps[None]:
        for candidate in list(candidates):
            del self._open[candidate.rounds.case]
            self._finished[candidate.rounds.case] = candidate.basis
            yield Finish(candidate.rounds, candidate.rounds.pooled())

    def _secs_left(self, share: float = 1.0) -> float:
        return share * self._budget_secs - (self._now() - self._began)


def _warm_secs(screening: Measured) -> float:
    """What it would take again, set-up included, with nothing left to compile."""
    return float(screening.secs - (screening.body["first_call_secs"] or 0.0))


def _to_loop(leader: Candidate, ranked: list[Candidate]) -> list[Candidate]:
    """A plain loop costs more than a round, so one is timed only where the leader is slow to launch."""
    rivals = [c for c in _without(ranked, [leader]) if c.basis.checked >= leader.basis.checked]
    place = None if leader.was_looped else loop_rival(leader.costs, [rival.costs for rival in rivals])
    return [] if place is None else [leader, rivals[place]]


def _without(candidates: Iterable[Candidate], others: Iterable[Candidate]) -> list[Candidate]:
    left_out = set(others)
    return [candidate for candidate in candidates if candidate not in left_out]


def _leader(candidates: Iterable[Candidate]) -> Candidate:
    return min(candidates, key=lambda candidate: (candidate.standing.claim, candidate.rounds.case.index))
