"""A result's samples as a few dozen counts, which is all that the page needs of them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adaptbench.record.model import ResultRecord

_MOST_BINS = 60


def histogram(entry: ResultRecord) -> dict[str, Any] | None:
    """Equal bins of the corrected samples, the number of outliers left off each end, and the quartiles.

    The record's own quartiles and median may be those of rounds, or of whole cycles of uneven calls.
    """
    raw = np.sort(np.array(entry["raw_samples_secs"] or (), dtype=np.float64))
    if not raw.size:
        return None
    subtracted = entry["correction"]["subtracted_secs"] if entry["correction"] else 0.0
    low, high = _range(raw)
    kept = raw[(raw >= low) & (raw <= high)]
    bins = min(_MOST_BINS, max(8, round(2 * math.sqrt(kept.size))))

    # A timer ticks in steps. Bins that held unequal numbers of steps would draw a comb that is not there.
    tick = _tick(kept) or max(high * 1e-3, 1e-12)
    width = tick * max(1, math.ceil((high - low) / bins / tick))
    start = low - tick / 2
    counts = np.bincount(((kept - start) / width).astype(np.int64))
    return {
        "start": float(start - subtracted),
        "width": float(width),
        "counts": counts.tolist(),
        "quantiles": (np.percentile(raw, [0, 25, 50, 75, 100]) - subtracted).clip(0).tolist(),
        "below": int((raw < low).sum()),
        "above": int((raw > high).sum()),
    }


def _range(ordered: NDArray[np.float64]) -> tuple[float, float]:
    """The ends of the chart. A few far outliers stay off it, but a second mode of over 2% stays on."""
    trim = int(ordered.size * 0.02)
    low, high = ordered[trim], ordered[-1 - trim]
    reach = (high - low) * 0.75
    kept = ordered[(ordered >= low - reach) & (ordered <= high + reach)]
    return float(kept[0]), float(kept[-1])


def _tick(ordered: NDArray[np.float64]) -> float | None:
    """The smallest gap between samples that is more than rounding, or None if they are all alike."""
    gaps = np.diff(ordered)
    gaps = gaps[gaps > ordered[-1] * 1e-6]
    return float(gaps.min()) if gaps.size else None
