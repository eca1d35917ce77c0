"""Which of a search's configurations do the same work, by the counts that they declare."""

from collections.abc import Mapping, Sequence
from typing import Any

from adaptbench.record.naming import specialization_name

Work = tuple[float | None, ...]
Declared = Sequence[tuple[Mapping[str, Any], Work]]  # each one's axis values, and its work

_COUNTS = {"items": "items", "flops": "FLOPs", "bytes_read": "bytes read", "bytes_written": "bytes written"}
_DIGITS = 12  # The same FLOPs, added up tile by tile, differ in the last few of a float's 16.


def work_of(record: Mapping[str, Any]) -> Work:
    return tuple(record[count] and float(f"{record[count]:.{_DIGITS}g}") for count in _COUNTS)


def differing(declared: Declared) -> list[str]:
    """The counts on which they disagree, in words. What is not declared agrees with any amount."""
    return [
        words
        for place, words in enumerate(_COUNTS.values())
        if len({work[place] for _, work in declared} - {None}) > 1
    ]


def sizes(declared: Declared) -> list[str]:
    """The axes that are clearly part of the problem: to change one alone always changes the work.

    An axis with values that share their work may as well be a tile that pads, or a kernel that reads twice.
    """
    return [
        axis
        for axis, sweeps in _sweeps(declared).items()
        if sweeps
        and all(differing(sweep) and len({work for _, work in sweep}) == len(sweep) for sweep in sweeps)
    ]


def refusal(declared: Declared) -> str:
    """Why these cannot be raced, with the cure. Empty if they can."""
    if not (counts := differing(declared)):
        return ""
    axes = [axis for axis, sweeps in _sweeps(declared).items() if any(map(differing, sweeps))]
    return (
        f"These declare different {' and '.join(counts)}, so they are not raced. For a pick at each size, "
        f"give --per {','.join(axes) or 'AXIS'}. If they do the same job, declare the same counts in each."
    )


def _sweeps(declared: Declared) -> dict[str, list[Declared]]:
    """For each axis, the sets of two or more that differ in it alone."""
    declared = [pair for pair in declared if any(amount is not None for amount in pair[1])]
    found: dict[str, list[Declared]] = {}
    for axis in dict.fromkeys(axis for labels, _ in declared for axis in labels):
        alike: dict[str, list[tuple[Mapping[str, Any], Work]]] = {}
        for labels, work in declared:
            alike.setdefault(specialization_name("", {**labels, axis: None}), []).append((labels, work))
        found[axis] = [sweep for sweep in alike.values() if len(sweep) > 1]
    return found
