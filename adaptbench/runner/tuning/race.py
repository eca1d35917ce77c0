"""The race: every configuration is screened by a few launches, and the close ones go on in shuffled passes.

A pass leaves out those that are surely slower than the leader, and drops the slower half of a large field. So
the rounds grow with the number of configurations, even where all of them are alike.
"""

import math
import random
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Protocol

from adaptbench.analysis.standings import FEWEST_ROUNDS, Standing
from adaptbench.engine.protocols import WallClock
from adaptbench.errors import AdaptbenchError, BandError
from adaptbench.runner.tuning.entrant import Entrant, screening
from adaptbench.runner.tuning.terms import Terms
from adaptbench.workers.messages import Attempt, Item, RaceRound

OUT_OF_TIME = "The time budget ran out."

_FINALISTS = 4  # A field this small is not halved.
_FIRST_FIELD_SHARE, _LEAST_FIRST_FIELD = 1 / 3, 8
_MOST_ROUNDS = 6
_MOST_DEFERRED = 256  # compiled at a time
_MOST_WAVES = 8  # A callable stops at each kernel that it must compile. After so many, it compiles by itself.
# The shares of a budget at which compiling and screening end, so that the finals have some of it.
_COMPILING_ENDS, _SCREENING_ENDS = 0.6, 0.8


class Track(Protocol):
    """Where a race is run: in this process, or in a worker."""

    def attempt(self, item: Item, round: RaceRound) -> Attempt: ...

    def compile(self, items: Sequence[Item], secs: float) -> None:
        """Compile what the attempts of these have deferred, giving up after `secs`."""

    def finish(self, item: Item, outcome: Attempt) -> None:
        """Is called once for each item."""


class Race:
    def __init__(self, track: Track, terms: Terms, seed: int) -> None:
        self._track, self._terms, self._shuffler = track, terms, random.Random(seed)
        self._clock = WallClock()
        self._began = self._clock.now()
        self._open: dict[int, Entrant] = {}  # screened but not finished, by index
        self._fastest: list[Standing] = []  # the best few screenings

    def run(self, items: Sequence[Item]) -> None:
        try:
            self._screen_all(items)
            self._finish(entrant for entrant in self._open.values() if self._is_hopeless(entrant))
            room = max(_LEAST_FIRST_FIELD, math.ceil(_FIRST_FIELD_SHARE * len(items)))
            while self._open and self._secs_left() > 0 and not self._finals(room):
                pass
        except (KeyboardInterrupt, AdaptbenchError):
            self._finish(self._open.values())
            raise
        self._finish(self._open.values())

    def _screen_all(self, items: Sequence[Item]) -> None:
        waiting = deque(items)
        while waiting:
            deferred: list[Item] = []
            while waiting and len(deferred) < _MOST_DEFERRED:
                item = waiting.popleft()
                deferred += [] if self._screen(item, may_defer=True) else [item]
                if deferred and not self._open and self._secs_left(_COMPILING_ENDS / 2) <= 0:
                    break  # or the budget could go on finding out what to compile
            for wave in range(1, _MOST_WAVES + 1):
                secs = self._secs_left(_COMPILING_ENDS)
                if deferred and (secs > 0 or not self._open):
                    self._track.compile(deferred, secs)
                late = self._secs_left(_COMPILING_ENDS) <= 0 and bool(self._open)
                deferred = [i for i in deferred if not self._screen(i, may_defer=late or wave < _MOST_WAVES)]
                if late:
                    break
            for item in deferred:
                self._track.finish(item, Attempt(skip_reason=OUT_OF_TIME))

    def _screen(self, item: Item, *, may_defer: bool) -> bool:
        """False if it waits to be compiled. No budget is too small for one configuration to be measured."""
        if self._open and self._secs_left(_SCREENING_ENDS) <= 0:
            attempt = Attempt(skip_reason=OUT_OF_TIME)
        else:
            attempt = self._attempt(item, screening(may_defer=may_defer))
        if attempt.deferred:
            return False
        if attempt.body is None:
            self._track.finish(item, attempt)
            return True
        entrant = self._open[item.index] = Entrant(item, attempt)
        self._fastest = sorted([*self._fastest, entrant.standing], key=lambda s: s.claim)[:_FINALISTS]
        if self._is_hopeless(entrant):
            self._finish([entrant])
        return True

    def _is_hopeless(self, entrant: Entrant) -> bool:
        """It could not win even if the leader and the next few were to fail, so it can be saved now."""
        return entrant.standing.against(self._fastest[-1], self._terms.threshold_percent) == "slower"

    def _finals(self, room: int) -> bool:
        """False if they must begin again, because a finalist failed or one that was dropped now leads."""
        left = list(self._open.values())  # The slower ones too, since the leader may only have been lucky.
        while True:
            leader = _leader(left)
            lead, threshold = leader.standing, self._terms.threshold_percent
            verdicts = {e: e.standing.against(lead, threshold) for e in left if e is not leader}
            rivals = [rival for rival, verdict in verdicts.items() if verdict != "slower"]
            rivals.sort(key=lambda rival: rival.standing.secs * rival.standing.at_pace_of(lead))
            field = [leader, *rivals[: room - 1]]
            left = field + [rival for rival, verdict in verdicts.items() if verdict == "slower"]
            decided = all(verdicts[rival] == "same" for rival in field[1:])
            enough = len(leader.finals) >= _MOST_ROUNDS and len(field) <= _FINALISTS
            if enough or (decided and lead.rounds >= FEWEST_ROUNDS):
                return _leader(self._open.values()).standing.rounds >= FEWEST_ROUNDS
            if not self._pass(field):
                return False
            room = max(_FINALISTS, room // 2)

    def _pass(self, field: list[Entrant]) -> bool:
        """One more round each. A configuration that goes wrong even once has failed."""
        for entrant in self._shuffler.sample(field, len(field)):
            if self._secs_left() <= 0:
                return False
            attempt = self._attempt(entrant.item, entrant.next_round())
            if attempt.body is None:
                del self._open[entrant.item.index]
                self._track.finish(entrant.item, attempt)
            else:
                entrant.add(attempt)
        return all(entrant.item.index in self._open for entrant in field)

    def _attempt(self, item: Item, round: RaceRound) -> Attempt:
        attempt = self._track.attempt(item, round)
        if attempt.band_failed:  # Every other configuration would wait for the same band.
            raise BandError(attempt.error)
        return attempt

    def _finish(self, entrants: Iterable[Entrant]) -> None:
        for entrant in list(entrants):
            del self._open[entrant.item.index]
            self._track.finish(entrant.item, entrant.outcome())

    def _secs_left(self, share: float = 1.0) -> float:
        return share * (self._terms.budget_secs or math.inf) - (self._clock.now() - self._began)


def _leader(entrants: Iterable[Entrant]) -> Entrant:
    return min(entrants, key=lambda entrant: (entrant.standing.claim, entrant.item.index))
