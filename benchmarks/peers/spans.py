"""From CUPTI's records to the time of each call."""

from collections.abc import Iterable, Sequence
from statistics import fmean

GATE, SWEEP = "reference_gate", "reference_sweep"
GATE_LIMIT_NS = 20_000_000

Record = tuple[int, int, str]  # start and end in nanoseconds, and the kernel's name


def spans_ns(records: Iterable[Record]) -> list[int]:
    """For each gate, the time from the first start to the last end of the work behind it.

    A sweep ends the call before it, so a flush of any kind may come between a sweep and the next gate.
    A gate that ran into its limit opened before the whole call was queued, so that call is left out.
    """
    calls: list[tuple[int, list[Record]]] = []
    in_call = False
    for start, end, name in sorted(records):
        if name in (GATE, SWEEP):
            in_call = name == GATE
            calls += [(end - start, [])] if in_call else []
        elif in_call:
            calls[-1][1].append((start, end, name))
    return [
        max(end for _, end, _ in work) - work[0][0] for held, work in calls if work and held < GATE_LIMIT_NS
    ]


def midmean(values: Sequence[float]) -> float:
    """The mean of the middle half: as robust as a median, but not stuck to the timestamps' steps."""
    quarter = len(values) // 4
    return fmean(sorted(values)[quarter : len(values) - quarter])
