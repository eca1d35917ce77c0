"""A time with its standard error, and the mathematics that every way of arriving at one shares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

Error = tuple[float, float]  # a standard error, and its degrees of freedom


@dataclass(frozen=True)
class Estimate:
    secs: float
    error: float  # infinite where there are too few rounds to tell
    dof: float = math.inf
    assumed: bool = False  # it rests on a spread between processes that was not measured
    rounds: tuple[float, float] | None = None  # the fastest and the slowest, if there were several
    least_chance: float = 0.0  # its rounds could agree by luck this often, so it vouches for nothing rarer
    # However small its error, the figure may be this much too high:
    slow_host_secs: float = 0.0  # because the machine was slower than for the other side
    placement_secs: float = 0.0  # because of where its buffers lay


def extremes(rounds: Sequence[float]) -> tuple[float, float] | None:
    return (min(rounds), max(rounds)) if len(rounds) > 1 else None


def reach(value: float, ci95: tuple[float, float]) -> float:
    """How far the farther end of an interval lies."""
    return max(ci95[1] - value, value - ci95[0], 0.0)


def middle_mean(values: Sequence[float]) -> float:
    """The mean without an eighth at each end. From three values on, one that was disturbed does not move it.

    Cutting more would make the figure jump where times fall in two groups, as they do by placement.
    """
    cut = math.ceil(len(values) / 8) if len(values) > 2 else 0
    return fmean(sorted(values)[cut : len(values) - cut])


def trimmed_mean(values: Sequence[float]) -> tuple[float, Error]:
    """The mean without up to a fifth at each end, and Yuen's error of it.

    Under ten values none is cut: the degrees of freedom that it would cost are worth more.
    """
    cut = max(len(values) - 5, 0) // 5
    kept = sorted(values)[cut : len(values) - cut]
    if len(kept) < 2:
        return kept[0], (math.inf, 1)
    clamped = [kept[0]] * cut + kept + [kept[-1]] * cut  # What was cut counts as the nearest that was kept.
    mean = fmean(clamped)
    squares = sum((value - mean) ** 2 for value in clamped)
    return fmean(kept), (math.sqrt(squares / (len(kept) * (len(kept) - 1))), len(kept) - 1)


def deviation(values: Sequence[float]) -> float:
    """The standard deviation. `statistics.stdev` works in fractions, and takes fifty times as long."""
    mean = fmean(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / max(len(values) - 1, 1))


def combine(*parts: Error) -> Error:
    """Independent errors as one, by Welch and Satterthwaite."""
    total = math.hypot(*(error for error, _ in parts))
    if total == math.inf:
        return total, 1
    inverse = sum((error / total) ** 4 / dof for error, dof in parts if error)
    # Rounding must not turn 3 degrees of freedom into 2.999, which counts as 2.
    return total, round(1 / inverse, 6) if inverse else math.inf
