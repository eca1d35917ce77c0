"""Pure mathematics on timings: quantiles, intervals, drift and modes."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adaptbench.analysis import student

Floats = NDArray[np.float64]
Samples = Sequence[float] | Floats

_RESAMPLES = 400
_FEWEST_BLOCKS, _MOST_BLOCKS = 5, 24
# For smoothed_median, in units of its reach: how a sample at each offset pulls on each shift of the median.
_SHIFTS, _OFFSETS = np.linspace(-1, 1, 41), np.linspace(-2, 2, 401)
_PULLS = np.clip(_SHIFTS[:, None] - _OFFSETS, -1, 1)


def quantiles(samples: ArrayLike, shares: Sequence[float], tick: float = 0.0) -> list[float]:
    """Quantiles that see between a timer's ticks.

    A timer that ticks in steps gives many equal samples, and their plain median jumps a whole tick at a
    time. Here each distinct value stands at the middle of its share of the samples, and a quantile is
    interpolated between those, but never further than half a tick from the plain one.
    """
    # Most calls are for a handful of samples, on which NumPy's overhead would be all the time.
    ordered = sorted(samples if isinstance(samples, list) else np.asarray(samples, dtype=np.float64).tolist())
    return [_quantile(ordered, share, tick) for share in shares]


def _quantile(ordered: list[float], share: float, tick: float) -> float:
    last = len(ordered) - 1
    position = min(max(share * len(ordered) - 0.5, 0), last)
    below = int(position)
    plain = ordered[below] + (position - below) * (ordered[min(below + 1, last)] - ordered[below])

    def middle(value: float) -> float:
        return (bisect_left(ordered, value) + bisect_right(ordered, value) - 1) / 2

    here = ordered[below]
    beyond = bisect_right(ordered, here) if position >= middle(here) else bisect_left(ordered, here) - 1
    smooth = here
    if 0 <= beyond <= last:
        there = ordered[beyond]
        smooth += (there - here) * (position - middle(here)) / (middle(there) - middle(here))
    return min(max(smooth, plain - tick / 2), plain + tick / 2)


def median(samples: ArrayLike, tick: float = 0.0) -> float:
    return quantiles(samples, [0.5], tick)[0]


def smoothed_median(samples: Floats, reach: float) -> float:
    """The median that the samples would have if each were spread evenly over ± `reach`.

    This is Huber's estimate. It stays within `reach` of the median and minds outliers no more, but moves
    smoothly as samples pass from one cluster to the next.
    """
    middle = median(samples)
    steps = np.rint(np.minimum(np.maximum((samples - middle) / reach, -2), 2) * 100).astype(np.intp) + 200
    # The slight slope settles a tie, as between two distant halves, for the median itself.
    balance = _PULLS @ np.bincount(steps, minlength=len(_OFFSETS)) + 1e-6 * _SHIFTS
    shift = float(np.interp(0, balance, _SHIFTS))
    return middle + reach * round(shift, 6)


def robust_sigma(values: Floats) -> float:
    """A standard deviation that outliers do not move."""
    return student.MAD_TO_SIGMA * median(np.abs(values - median(values)))


def noise_percent(values: Sequence[float]) -> float | None:
    """The standard deviation over the mean, or None for a single value."""
    if len(values) < 2:
        return None
    mean = math.fsum(values) / len(values)
    variance = math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)
    return 100 * math.sqrt(variance) / mean if mean > 0 else 0.0


def blocks(batches: Sequence[Samples], tick: float = 0.0, wanted_samples: int = 1) -> Floats:
    """The medians of runs of neighbouring batches, with `wanted_samples` each if that leaves enough runs.

    Samples in a batch share a clock and a temperature, and neighbouring batches nearly do. Blocks are the
    units that can be taken as independent.
    """
    size = 1
    while len(batches) > _MOST_BLOCKS * size or (
        size * len(batches[0]) < wanted_samples and len(batches) >= 2 * size * _FEWEST_BLOCKS
    ):
        size *= 2
    starts = range(0, len(batches) - size + 1, size)
    ends = [*starts[1:], len(batches)]
    return np.array([median(np.concatenate(batches[a:b]), tick) for a, b in zip(starts, ends, strict=True)])


@cache
def _resamples(count: int) -> NDArray[np.int64]:
    return np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))


def half_width(block_medians: Floats) -> float:
    """Half the bootstrap 95% interval of the median, from resampling whole blocks."""
    count = len(block_medians)
    if count < 2:
        return 0.0
    ordered = np.sort(block_medians[_resamples(count)], axis=1)
    medians = (ordered[:, count // 2] + ordered[:, (count - 1) // 2]) / 2
    # The bootstrap knows nothing of how few blocks it was given; Student's t does.
    return student.quantile(0.05, count - 1) * float(medians.std())


def find_drift(block_medians: Floats, least: float) -> tuple[float, float] | None:
    """The first and last third's medians, if they differ by more than `least` and more than chance."""
    third = len(block_medians) // 3
    if third < 2:
        return None
    first, last = float(np.median(block_medians[:third])), float(np.median(block_medians[-third:]))
    # Differences between neighbours measure the scatter without the trend or step that we are looking for.
    scatter = robust_sigma(np.diff(block_medians)) / math.sqrt(2)
    early, late = block_medians[:third], block_medians[-third:]
    apart = early.max() < late.min() or late.max() < early.min()
    return (first, last) if apart and abs(last - first) > max(least, 4 * scatter) else None


def find_modes(samples: Floats, least: float) -> tuple[float, float, float] | None:
    """The low mode, the high mode and the high one's share, if the samples keep switching between two.

    Each mode needs a tenth of the samples, and they must lie `least` apart with a real gap between them.
    """
    count = len(samples)
    fewest = max(count // 10, 4)
    if count < 2 * fewest:
        return None
    # Otsu's split, on samples clipped so that a few wild ones cannot claim a class for themselves.
    ordered = np.sort(samples)
    clipped = np.clip(ordered, ordered[fewest - 1], ordered[-fewest])
    sizes = np.arange(fewest, count - fewest + 1)
    below = np.cumsum(clipped)[sizes - 1]
    distance = (clipped.sum() - below) / (count - sizes) - below / sizes
    split = int(sizes[np.argmax(sizes * (count - sizes) * distance**2)])
    low, high = float(np.median(ordered[:split])), float(np.median(ordered[split:]))
    spread = max(robust_sigma(ordered[:split]), robust_sigma(ordered[split:]))
    if high - low <= max(least, 6 * spread):
        return None
    switches = np.count_nonzero(np.diff(samples >= ordered[split]))
    return (low, high, 1 - split / count) if switches >= 4 else None  # fewer is a step, which is drift
