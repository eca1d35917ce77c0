"""From a specialization's rounds to its time, and to how far another run's may lie from it.

Rounds of one process share whatever is fixed for that process. So each process gives one figure, and only
those count as independent. docs/method.md gives the method.
"""

import math
from bisect import bisect_right
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import fmean, median
from typing import Any

from adaptbench.analysis.estimate import Error, combine, deviation, middle_mean, trimmed_mean
from adaptbench.analysis.student import Z95, quantile
from adaptbench.analysis.uncertainty import gaps_per_call
from adaptbench.calibration import PROFILE

Body = Any  # a MeasurementRecord, read by keys that are variables

# Fewer processes say too little about their spread, so the assumed one stays beside what they measured.
FEWEST_PROCESSES = 3
# However well a GPU's rounds agree, its events tick in steps of 32 ns.
_LEAST_GPU_ERROR_SECS = 0.008e-6
# A run stops when its interval is narrow, which favours spreads that came out small by chance. At this level
# the intervals that it stops on hold the true time 95% of the time, as tests/experiment finds by simulation.
_STOPPED_CHANCE = 0.03
# The gap between kernels has a few values, and several processes in a row can get the same. So the spread
# that the calibration gives it counts as so many processes, unless the measured one is larger.
_GAP_PRIOR_PROCESSES = 3
# The reference loop varies by up to a fifth on a free core, and takes half as long again on a shared one.
_ONE_SPEED = 1.2
# Or one round at a freak speed would stand alone, and a run would wait for a speed that has gone.
_FEWEST_COUNTED, _LEAST_COUNTED_SHARE = 3, 1 / 16


@dataclass(frozen=True)
class Spread:
    """All in seconds."""

    secs: float
    by_process: list[list[float]]  # the rounds that count
    measured: Error
    assumed: float  # the error that is assumed on top, where processes were too few
    # Standard deviations:
    between: float  # of the processes, beyond what their rounds explain
    within: float  # of one process's rounds
    own: float  # of one round's figure, by its own samples

    @property
    def dof(self) -> float:
        return combine(self.measured, (self.assumed, math.inf))[1]

    @property
    def margin(self) -> float:
        """Half the 95% interval."""
        return _margin(*combine(self.measured, (self.assumed, math.inf)))

    @property
    def measured_margin(self) -> float:
        return _margin(*self.measured)


def _margin(error: float, dof: float) -> float:
    return quantile(_STOPPED_CHANCE, dof) * error


def units_needed(deviation_secs: float, margin_secs: float) -> int:
    """About how many processes or rounds with this scatter give an interval as narrow as that."""
    # Student's t costs about three more than the normal distribution would, whatever the number.
    return math.ceil((_margin(deviation_secs, math.inf) / max(margin_secs, 1e-15)) ** 2) + 3


def spread_of(bodies: Sequence[Body], processes: Sequence[Hashable]) -> Spread:
    """`processes` names the process of each round."""
    grouped: dict[Hashable, list[Body]] = {}
    for body, process, counts in zip(bodies, processes, which_count(bodies), strict=True):
        if counts:
            grouped.setdefault(process, []).append(body)
    by_process = [[body["time_secs"]["median"] for body in own] for own in grouped.values()]
    counted = [body for own in grouped.values() for body in own]
    count, own = len(by_process), median(map(_own_error, counted))
    # The median, so that one disturbed round does not stand for the spread of all.
    within = median([deviation(rounds) for rounds in by_process if len(rounds) > 1] or [0.0])
    least = (_LEAST_GPU_ERROR_SECS * (bodies[0]["device"] == "gpu"), math.inf)
    if count < FEWEST_PROCESSES:
        rounds = [secs for each in by_process for secs in each]
        of_rounds = trimmed_mean(rounds)[1] if len(rounds) > 1 else (own, math.inf)
        assumed = max(body["time_secs"]["process_spread"] for body in counted) / math.sqrt(count)
        return Spread(middle_mean(rounds), by_process, combine(of_rounds, least), assumed, 0.0, within, own)
    figures = list(map(middle_mean, by_process))
    shifts, gap_error = _gap_shifts(list(grouped.values()))
    secs, (error, dof) = trimmed_mean([secs - shift for secs, shift in zip(figures, shifts, strict=True)])
    # Processes can agree better than their own rounds do only by luck.
    explained = within**2 * fmean(1 / len(rounds) for rounds in by_process)
    measured = combine((max(error, math.sqrt(explained / count)), dof), gap_error, least)
    between = math.sqrt(max(count * measured[0] ** 2 - explained, 0.0))
    return Spread(secs, by_process, measured, 0.0, between, within, own)


def which_count(bodies: Sequence[Body]) -> list[bool]:
    """Averages of uneven calls and plain medians are never mixed.

    A round may be too short to meet a heavy call, so those before the first average have no say. Later ones
    are made long enough, and can outvote it.
    """
    averaged = [bool(body.get("uneven")) for body in bodies]  # An older run's journal lacks the key.
    is_uneven = any(averaged) and 2 * sum(averaged) >= len(bodies) - averaged.index(True)
    alike = [own == is_uneven for own in averaged]
    quick = iter(_at_full_speed(list(compress(bodies, alike))))
    return [is_alike and next(quick) for is_alike in alike]


def _at_full_speed(bodies: Sequence[Body]) -> list[bool]:
    """On a GPU all, and on the host those at the fastest speed that enough of them met.

    The choice goes by the reference loop alone, so it does not favour the callable's own quick rounds.
    """
    paces = [body["calls"]["reference_secs"] or 0.0 for body in bodies]
    ordered, enough = sorted(paces), max(_FEWEST_COUNTED, _LEAST_COUNTED_SHARE * len(paces))
    counts = [min(bisect_right(ordered, _ONE_SPEED * pace) - at, enough) for at, pace in enumerate(ordered)]
    least = ordered[counts.index(max(counts))]
    return [least <= pace <= _ONE_SPEED * least for pace in paces]


def _gap_shifts(processes: list[list[Body]]) -> tuple[list[float], Error]:
    """What each process's gap between kernels added to its time beyond the mean gap, and the mean's error."""
    readings = [[b["calls"]["gap_secs"] for b in own if b["calls"]["gap_secs"]] for own in processes]
    if not all(readings):
        return [0.0] * len(processes), (0.0, math.inf)
    first, gaps, dof = processes[0][0], list(map(median, readings)), len(processes) - 1
    count = gaps_per_call(first["method"], first["calls"]["kernels_per_call"])
    seen, mean = deviation(gaps) ** 2, fmean(gaps)
    with_prior = fmean([seen, PROFILE.gap_spread_secs**2], [dof, _GAP_PRIOR_PROCESSES])
    error = count * math.sqrt(max(seen, with_prior) / len(gaps))
    return [count * (gap - mean) for gap in gaps], (error, dof + _GAP_PRIOR_PROCESSES)


def _own_error(body: Body) -> float:
    """What a round's interval measured, without what it assumes."""
    times = body["time_secs"]
    error = (times["ci95"][1] - times["median"]) / Z95
    return math.sqrt(max(error**2 - times["process_spread"] ** 2, 0.0))
