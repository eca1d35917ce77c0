"""A result's batches, thinned for the page without losing a spike or the start of the stopping window."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

_SENSORS = ("temp_celsius", "sm_clock_mhz", "power_watts")


def timeline(entry: Mapping[str, Any], most_points: int) -> dict[str, Any] | None:
    source = entry["timeline"]
    # Primbench's files have no timeline, but may have their batches.
    launches = (batch["iterations_ms"] for batch in entry.get("batches") or ())
    times = source["time_secs"] or [fmean(ms) / 1e3 for ms in launches if ms]
    if not times:
        return None
    # Each of several rounds stopped by a window of its own.
    window = 0 if entry["repeats"] else min(source["window"] or 0, len(times))
    window_start = len(times) - max(1, window)
    kept = sorted({0, window_start, len(times) - 1, *_extremes(times, most_points)})
    # A very long measurement records only its latest batches.
    batches = max(entry["calls"]["batches"] or 0, len(times))

    def column(key: str) -> list[Any] | None:
        values = source[key]
        return [values[i] for i in kept] if values and len(values) == len(times) else None

    thinned: dict[str, Any] = {
        # Against the clock, rounds are specks between long pauses.
        "at_secs": None if entry["repeats"] else _short(column("at_secs")),
        "time_secs": _short([times[i] for i in kept]),
        "batches": batches,
        "is_thinned": len(kept) < len(times),
        "window": window,
        "window_start": kept.index(window_start),
    }
    if len(kept) < batches or thinned["at_secs"] is None:
        thinned["numbers"] = [batches - len(times) + i + 1 for i in kept]
    for key in _SENSORS:
        readings = column(key) or []
        if any(reading is not None for reading in readings):
            thinned[key] = [None if reading is None else round(reading) for reading in readings]
    return thinned


def _short(values: list[float] | None) -> list[float] | None:
    """Six digits each, but all of them where six would change the four that the page shows."""
    pairs = ((float(f"{value:.6g}"), value) for value in values or ())
    return [short if f"{short:.4g}" == f"{value:.4g}" else value for short, value in pairs] or None


def _extremes(times: list[float], most_points: int) -> list[int]:
    """Every position, or where there are too many, the quickest and slowest of each stretch."""
    if len(times) <= most_points:
        return list(range(len(times)))
    length = -(-len(times) // (most_points // 2))
    stretches = (range(first, min(first + length, len(times))) for first in range(0, len(times), length))
    return [pick(stretch, key=times.__getitem__) for stretch in stretches for pick in (min, max)]
