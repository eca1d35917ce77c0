"""CSV: Primbench's seven columns, then ours, then one for each axis."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from adaptbench.analysis.speedups import run_rows
from adaptbench.record.rows import FIXED_COLUMNS, axis_text
from adaptbench.record.run import RunView
from adaptbench.text import plain

_PRIMBENCH_COLUMNS = (
    "index",
    "name",
    "bytes_per_second",
    "gib_per_second",
    "items_per_second",
    "noise_timeout",
    "noise_percent",
)
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")


def export(run: RunView) -> bytes:
    rows = run_rows(run)
    columns = list(dict.fromkeys([*_PRIMBENCH_COLUMNS, *FIXED_COLUMNS, *(rows[0] if rows else ())]))
    for row in rows:
        row["gib_per_second"] = row["bytes_per_second"] and row["bytes_per_second"] / (1 << 30)
        row["noise_timeout"] = None if row["noise_timeout"] is None else int(row["noise_timeout"])
    return table(columns, ([row[column] for column in columns] for row in rows))


def table(headings: Iterable[str], rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in (headings, *rows))
    return text.getvalue().encode()


def _cell(value: Any) -> str:
    """Keep text on one line, and put a quote before any that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return "" if value is None else axis_text(value)
    text = plain(value)
    return f"'{text}" if _FORMULA.match(text) else text
