"""Who leads a search and who is tied: the one rule, for a search under way and for a saved run alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from adaptbench.analysis.change import Verdict, allowed_difference, estimate_change
from adaptbench.analysis.estimate import Estimate, deviation, middle_mean
from adaptbench.analysis.uncertainty import rounds_of
from adaptbench.record.model import MeasurementRecord

FEWEST_ROUNDS = 3  # behind a pick, so that a disturbed one is left out

# Standard deviations, each a share of the time and a fixed part, by device. A screening has few launches, and
# on a GPU its correction rests on two empty kernels.
_SCREENING_SPREAD = {"gpu": (0.011, 0.22e-6), "cpu": (0.055, 0.0)}
# That of a round in the finals. It counts as so many rounds, beside those that measure it.
_ROUND_SPREAD = {"gpu": (0.007, 0.05e-6), "cpu": (0.03, 0.0)}
_PRIOR_ROUNDS = 2
# The chance of calling a configuration slower than a leader that is as fast.
ERROR_RATE = 0.01
_TRIMMED_TO_SIGMA = 1.4  # makes up for counting the slowest of a few rounds as the next slowest
_WORST_CASE_ERRORS = 2  # standard errors, at which a figure with few rounds behind it counts


@dataclass(frozen=True)
class Standing:
    """A configuration's time, and how far more rounds may move it."""

    secs: float
    error: float
    rounds: int  # in the finals
    device: str
    reference_secs: float | None  # for host code: the fixed loop's time, which shows the core's speed

    @classmethod
    def of(cls, record: MeasurementRecord) -> "Standing":
        device, reference_secs = record["device"], record["calls"]["reference_secs"]
        if repeats := record["repeats"]:
            finals = cls.of_rounds(rounds_of(repeats), device, reference_secs)
            return replace(finals, secs=record["time_secs"]["median"])
        times, (share, fixed) = record["time_secs"], _SCREENING_SPREAD[device]
        # Whatever disturbs a launch only adds time, so a quick one keeps a configuration in the search.
        error = share * times["median"] + fixed + (times["median"] - times["min"]) / _WORST_CASE_ERRORS
        return cls(times["median"], error, 0, device, reference_secs)

    @classmethod
    def of_rounds(cls, medians: Sequence[float], device: str, reference_secs: float | None) -> "Standing":
        secs, count, (share, fixed) = middle_mean(medians), len(medians), _ROUND_SPREAD[device]
        ordered = sorted(medians)
        seen = (
            _TRIMMED_TO_SIGMA * deviation(ordered[:-1] + ordered[-2:-1]) if count >= FEWEST_ROUNDS else None
        )
        weights = (_PRIOR_ROUNDS, 0 if seen is None else count - 1)
        variance = fmean([(share * secs + fixed) ** 2, (seen or 0.0) ** 2], weights)
        return cls(secs, math.sqrt(variance / count), count, device, reference_secs)

    def at_pace_of(self, other: "Standing") -> float:
        """The time that host code might take on a core as quick as the other met."""
        mine, theirs = self.reference_secs, other.reference_secs
        return self.secs * (min(theirs / mine, 1.0) if mine and theirs else 1.0)

    def against(self, leader: "Standing", threshold_percent: float) -> Verdict:
        return estimate_change(
            Estimate(leader.secs, leader.error, leader.dof),
            Estimate(self.secs, self.error, self.dof, slow_host_secs=self.secs - self.at_pace_of(leader)),
            device=self.device,
            threshold_percent=threshold_percent,
            error_rate=ERROR_RATE,
        ).verdict

    @property
    def dof(self) -> float:
        return _PRIOR_ROUNDS + self.rounds - 1 if self.rounds >= FEWEST_ROUNDS else math.inf

    @property
    def claim(self) -> float:
        """The lowest leads. A figure with few rounds behind it may be luck, and counts at its worst."""
        return self.secs + _WORST_CASE_ERRORS * self.error * (self.rounds < FEWEST_ROUNDS)


def count_ties(leader: Standing, others: Sequence[Standing], threshold_percent: float) -> int:
    """How many of `others`, the fastest first, are tied. None is tied behind one that has lost."""
    for place, other in enumerate(others):
        close = other.secs - leader.secs <= allowed_difference(threshold_percent, leader.secs, leader.device)
        stayed = other.rounds >= max(min(leader.rounds, FEWEST_ROUNDS), 1)
        if not close and not (stayed and other.against(leader, threshold_percent) != "slower"):
            return place
    return len(others)
