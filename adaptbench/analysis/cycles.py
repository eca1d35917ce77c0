"""Uneven calls, of which some do the work of others: finding their cycle, and averaging over it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from adaptbench.analysis.samples import Floats, median

Mask = NDArray[np.bool_]

_STRAY_SHARE = 1 / 8  # So one hiccup is forgiven in eight cycles, and none in fewer.
_LEVEL_STEP = 4  # between the limits that are tried, of which one parts heavy calls from hiccups
_GAP = 1.2  # Two kinds of call that are 1.5 times apart leave so much between them, with their noise.
_FIRST_BURSTS = 12  # A cycle is among the distances between so many, even if a few are hiccups.
_LEAST_EFFECT = 0.05  # A rhythm that moves the time by less, as the garbage collector's does, is left alone.
# With no rhythm to go by, heavy calls must recur, and hold a share of the time that a GPU's spikes never do.
_FEWEST_BURSTS, _LEAST_SHARE = 5, 0.2
_BURSTS_TOGETHER = 16  # An average of so many at random is good to a quarter, and hardly ever holds none.


@dataclass(frozen=True)
class Cycle:
    calls: int  # that are averaged together
    periodic: bool  # If not, `calls` is just enough of them to hold several heavy ones.
    heavy_share: float  # of the calls
    light_secs: float
    heavy_secs: float

    def averages(self, samples: Floats, span: int) -> Floats:
        """One for each whole cycle. Any run of that many calls is one, wherever it starts."""
        size = min(self.calls // math.gcd(self.calls, span), len(samples))
        return np.asarray(samples[: len(samples) // size * size].reshape(-1, size).mean(axis=1))


def bursts(heavy: Mask) -> list[int]:
    """Where each run of heavy samples begins."""
    return [int(place) + 1 for place in np.flatnonzero(heavy[1:] & ~heavy[:-1])]


def stand_apart(samples: Floats, heavy: Mask) -> bool:
    """Whether a gap parts some heavy samples from the rest, as it does not in one wide scatter."""
    if heavy.all():
        return False
    ordered = np.sort(np.append(samples[heavy], samples[~heavy].max()))
    return bool((ordered[1:] > _GAP * ordered[:-1]).any())


def find_cycle(samples: Floats, limit_secs: float, fewest_cycles: int, span: int = 1) -> Cycle | None:
    """The cycle in which samples of over `limit_secs` keep their places, if it matters to the time."""
    limits = [limit_secs]
    while _LEVEL_STEP * limits[-1] < samples.max():
        limits.append(_LEVEL_STEP * limits[-1])
    for limit in reversed(limits):
        if period := _period(samples > limit, fewest_cycles):
            cycle = _described(samples, samples > limit, period * span, periodic=True)
            average = median(cycle.averages(samples, span))
            if abs(average - median(samples)) > _LEAST_EFFECT * average or cycle.heavy_share > _LEAST_SHARE:
                return cycle
    return None


def find_evenly_spaced(samples: Floats, limit_secs: float, span: int) -> Cycle | None:
    """For too few cycles to show their places: three at one distance, with most of the time."""
    heavy = samples > max(limit_secs, samples.max() / _LEVEL_STEP)
    gaps = np.diff(np.flatnonzero(heavy))
    # A sample of several calls hides where in it the heavy one was.
    if (
        len(gaps) < 2
        or gaps.min() < 2
        or np.ptp(gaps) > (span > 1)
        or 2 * samples[heavy].sum() < samples.sum()
    ):
        return None
    calls, light_secs = round(float(gaps.mean()) * span), median(samples[~heavy])
    return Cycle(calls, True, 1 / calls, light_secs, span * median(samples[heavy]) - (span - 1) * light_secs)


def find_irregular(samples: Floats, limit_secs: float, span: int = 1) -> Cycle | None:
    """For samples that nothing but the callable can have made long."""
    heavy = samples > limit_secs
    count = len(bursts(heavy))
    if (
        count < _FEWEST_BURSTS
        or (samples[heavy] - median(samples[~heavy])).sum() < _LEAST_SHARE * samples.sum()
    ):
        return None
    return _described(samples, heavy, _BURSTS_TOGETHER * len(samples) // count * span, periodic=False)


def _described(samples: Floats, heavy: Mask, calls: int, *, periodic: bool) -> Cycle:
    whole = heavy[: len(heavy) // calls * calls] if periodic and calls <= len(heavy) else heavy
    return Cycle(calls, periodic, float(whole.mean()), median(samples[~heavy]), median(samples[heavy]))


def _period(heavy: Mask, fewest_cycles: int) -> int | None:
    starts = bursts(heavy)[:_FIRST_BURSTS]
    for period in sorted({later - first for first in starts for later in starts if later > first}):
        if (cycles := len(heavy) // period) < fewest_cycles:
            break
        places = heavy[: cycles * period].reshape(cycles, period)
        pattern = places.mean(axis=0) > 0.5
        rarer = cycles * min(pattern.sum(), (~pattern).sum())
        if rarer and (places != pattern).sum() <= _STRAY_SHARE * rarer:
            return period
    return None
