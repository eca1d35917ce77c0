"""Who leads a search and who is tied: the one rule, for a race under way and for a saved run alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from adaptbench.analysis.verdict import Verdict, allowed_change, judge
from adaptbench.record.model import MeasurementRecord

THRESHOLD_PERCENT = 1.0
FEWEST_ROUNDS = 3  # behind a pick

# Each is a share of the time and a fixed part, by device. A screening has few launches, and on a GPU its
# correction rests on two empty kernels.
_SCREENING_MARGIN = {"gpu": (0.02, 0.4e-6), "cpu": (0.1, 0.0)}
# The standard deviation between rounds that is assumed of the first. The later ones measure it.
_ROUND_SPREAD = {"gpu": (0.007, 0.05e-6), "cpu": (0.03, 0.0)}
# For each side. Two ranges that do not meet are 2.5 standard errors of their difference apart.
_Z = 1.8
_MAD_TO_SIGMA = 1.4826


@dataclass(frozen=True)
class Standing:
    """A configuration's time, and the range that more rounds would leave it in."""

    secs: float
    low: float
    high: float
    rounds: int  # in the finals
    device: str
    reference_secs: float | None  # for host code: the fixed loop's time, which shows the core's speed

    @classmethod
    def of(cls, record: MeasurementRecord) -> "Standing":
        device, reference_secs = record["device"], record["calls"].get("reference_secs")
        if repeats := record["repeats"]:
            rounds = [secs for each in repeats.get("round_medians_secs", ()) for secs in each]
            return cls.of_rounds(rounds or repeats["medians_secs"], device, reference_secs)
        times, (share, fixed) = record["time_secs"], _SCREENING_MARGIN[device]
        margin = share * times["median"] + fixed
        # Whatever disturbs a launch only adds time, so the quickest one keeps a configuration in the race.
        return cls(
            times["median"], times["min"] - margin, times["median"] + margin, 0, device, reference_secs
        )

    @classmethod
    def of_rounds(cls, medians: Sequence[float], device: str, reference_secs: float | None) -> "Standing":
        secs, count, (share, fixed) = median(medians), len(medians), _ROUND_SPREAD[device]
        seen = _MAD_TO_SIGMA * median(abs(each - secs) for each in medians)
        margin = _Z * math.sqrt((share * secs + fixed) ** 2 + (count - 1) * seen**2) / count
        return cls(secs, secs - margin, secs + margin, count, device, reference_secs)

    def at_pace_of(self, other: "Standing") -> float:
        """The share of its time that host code might take on a core as quick as the other met."""
        mine, theirs = self.reference_secs, other.reference_secs
        return min(theirs / mine, 1.0) if mine and theirs else 1.0

    def against(self, leader: "Standing", threshold_percent: float) -> Verdict:
        sure = (self.low * self.at_pace_of(leader) - leader.high, self.high - leader.low)
        return judge(self.secs - leader.secs, sure, leader.allowed_secs(threshold_percent))

    def ties_with(self, leader: "Standing", threshold_percent: float) -> bool:
        """It is within the threshold, or the finals could not show it to be slower."""
        if self.secs - leader.secs <= leader.allowed_secs(threshold_percent):
            return True
        stayed = self.rounds >= max(min(leader.rounds, FEWEST_ROUNDS), 1)
        return stayed and self.against(leader, threshold_percent) != "slower"

    def allowed_secs(self, threshold_percent: float) -> float:
        return allowed_change(threshold_percent, self.secs, self.device) * self.secs

    @property
    def claim(self) -> float:
        """The lowest leads. A figure with few rounds behind it may be luck, and counts at its worst."""
        return self.secs if self.rounds >= FEWEST_ROUNDS else self.high
