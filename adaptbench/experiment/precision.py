"""One case's way to its tolerance: whether another round or process is worth it, and what to say if not."""

import math
from dataclasses import replace as replace_field
from functools import cached_property
from itertools import compress, pairwise
from statistics import median

from msgspec.structs import replace

from adaptbench.analysis.change import allowed_difference
from adaptbench.analysis.estimate import deviation, middle_mean
from adaptbench.analysis.spread import FEWEST_PROCESSES, Spread, spread_of, units_needed, which_count
from adaptbench.analysis.student import MAD_TO_SIGMA
from adaptbench.analysis.tolerance import missed_tolerance
from adaptbench.experiment.history import Rounds
from adaptbench.settings import Settings
from adaptbench.text import some
from adaptbench.workers.jobs import Failed, Measured, cause

# Three would measure a spread, but with so little freedom that two runs could not tell a change of 4%.
_USUAL_PROCESSES = 4
# In each process: two show how rounds differ there, and more than sixteen tell of nothing but that process.
_FEWEST_ROUNDS, _MOST_ROUNDS = 2, 16
_MOST_SLOWED_ROUNDS = 4  # A slowed core tends to stay so, and the next process may get another.
_FEWEST_ROUNDS_ALONE = 4  # where no other process will follow
# The usual processes meet the tolerance if each one's figure is within half of it. A process has had enough
# rounds once their scatter takes up half of that variance.
_ROUNDS_SHARE = 0.35
# Of `noise_timeout_secs`: the most for one round's wait for a quiet window, and for one process's rounds.
_WAIT_SHARE, _PROCESS_SHARE = 0.1, 0.125
# A later round waits for so many windows, which lets one outlier pass through, and for a few time slices.
_WAIT_WINDOWS, _LEAST_WAIT_SECS = 2, 0.02
# No process or placement is known to move a time by this much, so one round is enough for such a tolerance.
_ONE_ROUND_PERCENT = 25.0


def first_round_settings(settings: Settings) -> Settings:
    """Waiting long for a quiet window would leave no time for the rounds that the interval needs."""
    return replace_field(settings, noise_timeout_secs=_WAIT_SHARE * settings.noise_timeout_secs)


class Precision:
    """Make it after the first round."""

    def __init__(self, rounds: Rounds) -> None:
        self.rounds, self._settings = rounds, rounds.case.settings
        first = rounds.measured[0]
        # What a first round compiles and loads is no wait for precision.
        self._spent_secs = first.secs - first.waited_secs - _untimed_secs(first)
        self._entered_at = 0  # the number of its rounds before the present process
        self._processes = 1
        self._start_secs = 0.0  # its share of a process's start
        self._within = 0.0  # the scatter of its rounds in the earlier processes
        self._is_over_here = self._is_over = self._once = False
        self._wrong: Failed | None = None
        self._warnings: list[dict[str, str]] = []

    @property
    def spoils_process(self) -> bool:
        return self.rounds.measured[-1].needs_restart

    def needs_no_more_rounds(self) -> bool:
        return self._settings.noise_tolerance_percent >= _ONE_ROUND_PERCENT and self._is_precise(
            self._spread()
        )

    @cached_property
    def later_round_settings(self) -> Settings:
        """On a busy machine, another round tells more than a longer wait for this one to be quiet."""
        body, settings = self.rounds.measured[0].body, first_round_settings(self._settings)
        moments = body["timeline"]["at_secs"]
        batch_secs = (moments[-1] - moments[0]) / (len(moments) - 1) if moments[1:] else math.inf
        brief = settings.brief()
        secs = max(_LEAST_WAIT_SECS, _WAIT_WINDOWS * brief.batch_window_size * batch_secs)
        return replace_field(brief, noise_timeout_secs=min(secs, settings.noise_timeout_secs))

    def enter_process(self, start_secs: float, *, sharing: int) -> None:
        self._start_secs = start_secs if self.spoils_process else start_secs / sharing
        self._spent_secs += self._start_secs
        self._entered_at, self._is_over_here = len(self.rounds.measured), False
        self._processes += 1

    def wants_round(self) -> bool:
        here = self.rounds.measured[self._entered_at :]
        if self._is_over or self._is_over_here or not here:
            return not (self._is_over or self._is_over_here)
        if (
            self._once
            or here[-1].needs_restart
            or here[-1].left_behind
            or self._round_secs() > self._left_secs()
        ):
            return False
        if self._processes < FEWEST_PROCESSES and not self._can_move():
            return self._wants_round_alone()
        has_room = len(here) * self._round_secs() <= _PROCESS_SHARE * self._settings.noise_timeout_secs
        if len(here) >= _MOST_ROUNDS or not has_room:
            return False
        counts = which_count([measured.body for measured in self.rounds.measured])[self._entered_at :]
        times = [measured.time_secs for measured in compress(here, counts)]
        if len(times) < _FEWEST_ROUNDS:
            return len(here) < _MOST_SLOWED_ROUNDS
        error = max(deviation(times), self._within) / math.sqrt(len(times))
        return error > _ROUNDS_SHARE * self._allowed_secs(median(times))

    def wants_process(self) -> bool:
        if self._is_over or not self._can_move() or self.needs_no_more_rounds():
            return False
        spread = self._spread()
        self._within, count = spread.within, len(spread.by_process)
        if count < _USUAL_PROCESSES:
            return True
        figures = list(map(middle_mean, spread.by_process))
        return not self._is_precise(spread) and self._may_get_there(spread, figures, self._process_secs())

    def hear_of_round(self) -> str | None:
        """Call it after each later round. Returns the end of a note that begins with the case's name, if any.

        An error does not fail what passed the first round: it may just be unable to run twice in a process.
        """
        outcome, number = self.rounds.latest, len(self.rounds.measured) + 1
        assert outcome is not None
        self._spent_secs += outcome.secs - (outcome.waited_secs if isinstance(outcome, Measured) else 0.0)
        if isinstance(outcome, Measured):
            if not (edited := _edited(self.rounds.measured[0], outcome)):
                return None
            self.rounds.forget_latest()
            self._is_over = True
            return f"has only the rounds from before {some(edited)} was edited."
        if isinstance(outcome, Failed) and outcome.is_wrong:
            self._is_over, self._wrong = True, replace(outcome, error=f"In round {number}: {outcome.error}")
            return None
        how = "failed" if isinstance(outcome, Failed) else "skipped"
        self._is_over, self._once, self._is_over_here = self._once, True, True
        if not self._is_over:
            return f"{how} in round {number} ({cause(outcome)}), so it now gets one round in each process."
        if isinstance(outcome, Failed):
            message = (
                f"Round {number} failed, and so had an earlier one in another process ({cause(outcome)}). "
                "The figure is that of the other rounds. --repeat 5 fails on it, and gives the traceback."
            )
            self._warnings.append({"code": "failed_round", "message": message})
        return None

    def result(self) -> Measured | Failed:
        """Whether a round's own window was quiet no longer matters: the interval decides."""
        if self._wrong is not None:
            return self._wrong
        pooled, spread = self.rounds.pooled(), self._spread()
        warnings = [warning for warning in pooled.body["warnings"] if warning["code"] != "noise_timeout"]
        if is_flagged := not self._is_precise(spread):
            warnings.append({"code": "noise_timeout", "message": self._why_not_precise(spread)})
        body = pooled.body | {"noise_timeout": is_flagged, "warnings": warnings + self._warnings}
        return replace(pooled, body=body)

    def _wants_round_alone(self) -> bool:
        if len(self.rounds.measured) < _FEWEST_ROUNDS_ALONE:
            return True
        spread = self._spread()
        # More rounds cannot narrow what is assumed of other processes.
        if self._is_precise(spread) or spread.measured_margin < self._allowed_secs(spread.secs) / 2:
            return False
        return self._may_get_there(
            spread, [secs for each in spread.by_process for secs in each], self._round_secs()
        )

    def _may_get_there(self, spread: Spread, figures: list[float], each_secs: float) -> bool:
        """Whether the time that is left may do, if the spread is at the low end of what `figures` allow."""
        count, middle = len(figures), median(figures)
        robust = MAD_TO_SIGMA * median(abs(secs - middle) for secs in figures)  # An outlier will be trimmed.
        least = min(spread.measured[0] * math.sqrt(count), robust) / _doubt(count)
        return (units_needed(least, self._allowed_secs(spread.secs)) - count) * each_secs <= self._left_secs()

    def _why_not_precise(self, spread: Spread) -> str:
        return missed_tolerance(
            spread,
            self._margin(spread),
            self.rounds.case.device,
            self._settings,
            None if self._is_over else self._needed_secs(spread),
        )

    def _needed_secs(self, spread: Spread) -> float:
        """On the high side. The limit only caps, and the next run gives up early if it looks too short."""
        units, each_secs = len(spread.by_process), self._round_secs()
        if self.rounds.measured[-1].is_replaceable:  # With more time, a process also takes more rounds.
            each_secs = max(self._process_secs(), self._start_secs + _MOST_ROUNDS * each_secs)
        if units < FEWEST_PROCESSES:
            units = sum(map(len, spread.by_process))
        scatter = spread.measured[0] * math.sqrt(units) * _doubt(units) ** 2  # in this run, and in the next
        needed = max(units_needed(scatter, self._allowed_secs(spread.secs)), _USUAL_PROCESSES, units + 1)
        return needed * each_secs

    def _spread(self) -> Spread:
        return spread_of([m.body for m in self.rounds.measured], [m.process for m in self.rounds.measured])

    def _margin(self, spread: Spread) -> float:
        """Where there can be no other process, nothing could narrow what is assumed of those."""
        return spread.margin if self.rounds.measured[-1].is_replaceable else spread.measured_margin

    def _is_precise(self, spread: Spread) -> bool:
        return self._margin(spread) <= self._allowed_secs(spread.secs)

    def _allowed_secs(self, secs: float) -> float:
        return allowed_difference(self._settings.noise_tolerance_percent, secs, self.rounds.case.device)

    def _left_secs(self) -> float:
        return self._settings.noise_timeout_secs - self._spent_secs

    def _can_move(self) -> bool:
        last = self.rounds.measured[-1]
        return last.is_replaceable and self._start_secs + self._cold_secs() <= self._left_secs()

    def _cold_secs(self) -> float:
        """What its first round in the latest process cost, where it had to compile and load."""
        first = next(m for m in self.rounds.measured if m.process == self.rounds.measured[-1].process)
        return first.secs - first.waited_secs

    def _process_secs(self) -> float:
        here = self.rounds.measured[self._entered_at :]
        return self._start_secs + max(sum(m.secs - m.waited_secs for m in here), self._cold_secs())

    def _round_secs(self) -> float:
        """What another round would cost in the same process. Until one has run, a guess on the low side."""
        measured = self.rounds.measured[-2 * _MOST_ROUNDS :]
        warm = [
            now.secs - now.waited_secs for before, now in pairwise(measured) if now.process == before.process
        ]
        return (
            median(warm)
            if warm
            else measured[-1].secs - measured[-1].waited_secs - _untimed_secs(measured[-1])
        )


def _doubt(count: int) -> float:
    """About the factor within which so many values give their standard deviation, at 90% on either side."""
    return 1 + 1.2 / math.sqrt(2 * max(count - 1, 1))


def _untimed_secs(measured: Measured) -> float:
    """The set-up and the first call."""
    body = measured.body
    return max(float(measured.secs - body["elapsed_secs"]["host"] + (body["first_call_secs"] or 0.0)), 0.0)


def _edited(first: Measured, later: Measured) -> list[str]:
    """The files of which two rounds ran other versions."""
    was, now = (measured.code.sources if measured.code else {} for measured in (first, later))
    return sorted(name for name in was.keys() & now.keys() if was[name] != now[name])
