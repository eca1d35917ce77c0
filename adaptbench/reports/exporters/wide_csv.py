"""CSV with --pivot: a row for each case, and for each figure a column for each rival."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from adaptbench.record.likeness import obstacles
from adaptbench.record.naming import unique
from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView
from adaptbench.reports.exporters.csv import table
from adaptbench.reports.pivot import Pivot, Rival, Row
from adaptbench.reports.terminal.columns import sections
from adaptbench.reports.terminal.describe import RATES
from adaptbench.text import plain

_UNITS = {"seconds": "s"} | {key: f"{unit}/s" for key, unit in RATES.items()}
_KINDS = ("algo", "axis", *_UNITS, "speedup", "words")  # in the order of their columns

_Column = tuple[str, str, Rival]  # its kind, its heading, and its rival, since two may be written alike


def export(run: RunView, pivots: Sequence[Pivot]) -> bytes:
    methods = {result: method for method, results in sections(run, run).items() for result in results}
    rows = [dict(_cells(pivot, row, methods.__getitem__)) for pivot in pivots for row in pivot.rows]
    filled = {column for row in rows for column, value in row.items() if value is not None}
    # A rival that never gave a figure keeps its column of times, so that its absence shows.
    columns = [c for c in {c: None for row in rows for c in row} if c in filled or c[0] == "seconds"]
    columns.sort(key=lambda column: _KINDS.index(column[0]))
    headings = unique(plain(heading) for _, heading, _ in columns)
    return table(headings or ["algo"], (map(row.get, columns) for row in rows))


def _cells(pivot: Pivot, row: Row, method: Callable[[ResultView], str]) -> Iterator[tuple[_Column, Any]]:
    yield ("algo", "algo", ()), pivot.benchmark or None
    meta = next(iter(row.results.values())).meta  # The case holds only text, in which -1 is like a formula.
    yield from ((("axis", axis, ()), meta[axis]) for axis, _ in row.case)
    first = pivot.rivals[0]
    for rival in pivot.rivals:
        result, pair = row.results.get(rival), pivot.pair(row, rival)
        for figure, unit in _UNITS.items():
            yield (figure, f"{_name(rival)} ({unit})", rival), result and getattr(result, figure)
        heading = f"{_name(rival)} speed-up over {_name(first)} (x)"
        yield ("speedup", heading, rival), pair and pair[1].seconds / pair[0].seconds

    results, base = row.results.items(), row.results.get(first)
    words: dict[str, dict[Rival, str]] = {
        "measured_by": {rival: method(result) for rival, result in results},
        "statistic": {rival: result.statistic for rival, result in results},
        "warnings": {rival: " ".join(w.code for w in result.warnings) for rival, result in results},
        "speedup_withheld": {rival: obstacles(base.record, r.record) for rival, r in results if base},
        "missing": row.absent,
    }
    for heading, said in words.items():
        if said.keys() == row.results.keys() and len(texts := set(said.values())) == 1:
            text = texts.pop()
        else:
            text = "; ".join(f"{_name(rival)}: {text}" for rival, text in said.items() if text)
        yield ("words", heading, ()), text or None


def _name(rival: Rival) -> str:
    return "/".join(rival)
