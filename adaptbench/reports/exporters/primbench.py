"""Primbench's own CSV, for its scripts. They take an empty cell for a missing row, so it has 0 instead."""

import csv
import io

from adaptbench.record.run import RunView
from adaptbench.reports.exporters import csv as ours

_COLUMNS = 7


def export(run: RunView) -> bytes:
    rows = csv.reader(io.StringIO(ours.export(run).decode(), newline=""))
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([cell or "0" for cell in row[:_COLUMNS]] for row in rows)
    return text.getvalue().encode()
