"""The lines of the scaling charts: each benchmark over each of its numeric axes."""

import sys
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from adaptbench.record.run import RunView
from adaptbench.reports.html.values import as_text

_Members = dict[int, dict[str, Any]]  # position in the run → axis values


def sweeps(
    run: RunView, only: Mapping[str, dict[str, Any]] | None = None, *, single_values: bool = False
) -> list[dict[str, Any]]:
    """`only` picks results by name, each with the axes that count.

    With `single_values`, a benchmark with no axis of two numbers is drawn over its first axis of one.
    """
    benchmarks: dict[tuple[str, str | None], _Members] = defaultdict(dict)
    for position, result in enumerate(run):
        axes = result.meta
        benchmark = axes.pop("algo")
        if only is None or result.name in only:
            benchmarks[benchmark, result.device][position] = axes if only is None else only[result.name]
    found = []
    for (benchmark, _), members in benchmarks.items():
        names = sorted({name for axes in members.values() for name in axes})
        varied = [name for name in names if len({as_text(axes.get(name)) for axes in members.values()}) > 1]
        numeric = [name for name in varied if len(_numbers(members, name)) > 1]
        if single_values and not numeric:
            numeric = [name for name in names if _numbers(members, name)][:1]
        for axis in numeric:
            # Axes may move together, as the keys of cases do. Those would leave each line a single point.
            others = [name for name in varied if name != axis and not _follows(members, name, axis)]
            if all(len(line["x"]) == 1 for line in _series(members, axis, others)):
                others = [name for name in others if name not in numeric]
            along = [name for name in varied if name != axis and name not in others]
            series = _series(members, axis, others)
            found.append({"benchmark": benchmark, "axis": axis, "along": along, "series": series})
    return found


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def _numbers(members: _Members, axis: str) -> set[float]:
    return {axes[axis] for axes in members.values() if _is_number(axes.get(axis))}


def _follows(members: _Members, name: str, axis: str) -> bool:
    """Whether each value of `axis` goes with a single value of `name`."""
    pairs = {(axes[axis], as_text(axes.get(name))) for axes in members.values() if _is_number(axes.get(axis))}
    return len(pairs) == len(_numbers(members, axis))


def _series(members: _Members, axis: str, others: list[str]) -> list[dict[str, Any]]:
    """One line for each combination of the `others`, its points in order of `axis`."""
    lines: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for position, axes in members.items():
        if _is_number(axes.get(axis)):
            label = ", ".join(f"{name}: {axes[name]}" for name in others if name in axes)
            lines[label].append((axes[axis], position))
    return [
        {"label": label, "x": [x for x, _ in sorted(points)], "results": [at for _, at in sorted(points)]}
        for label, points in lines.items()
    ]
