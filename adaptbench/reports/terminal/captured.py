"""A captured step as the terminal's tables: what it waits for, then its operations and its modules."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from adaptbench.record.capture_model import CaptureRecord, OperationRecord
from adaptbench.record.result import ResultView
from adaptbench.reports.captures import FIGURES, row_figures, row_name, tables, verdict
from adaptbench.reports.terminal.grid import GAP
from adaptbench.reports.terminal.screen import Line, Screen, padded
from adaptbench.units import format_percent

_MOST_ROWS = 12  # of each table, so that both fit on a screen
_LEAST_NAME = 24


def run_lines(results: Sequence[ResultView], screen: Screen) -> Iterator[Line]:
    for result in results:
        if "capture" in result.record:
            yield []
            yield from screen.paragraph(result.name, "bold")
            yield from lines(result.record["capture"], result.device, screen)


def lines(found: CaptureRecord, device: str | None, screen: Screen) -> Iterator[Line]:
    yield from screen.paragraph(verdict(found, device), "bold")
    for title, rows in tables(found).items():
        yield []
        yield from _table(title, rows, screen)


def _table(title: str, rows: Sequence[OperationRecord], screen: Screen) -> Iterator[Line]:
    shown, rest = rows[:_MOST_ROWS], rows[_MOST_ROWS:]
    cells = [FIGURES, *([screen.words(cell) for cell in row_figures(row)] for row in shown)]
    columns = [column for column in zip(*cells, strict=True) if any(column[1:])]
    widths = [max(map(cell_len, column)) for column in columns]
    names = [title, *(screen.words(row_name(row)) for row in shown)]
    room = max(screen.width - sum(widths) - len(GAP) * len(widths), _LEAST_NAME)
    width = min(max(map(cell_len, names)), room)
    for place, name in enumerate(names):
        figures = (
            padded(column[place], own, right=True) for column, own in zip(columns, widths, strict=True)
        )
        yield [
            (GAP.join((padded(screen.cut(name, width), width), *figures)).rstrip(), "" if place else "bold")
        ]
    if rest:
        share = format_percent(sum(row["share_percent"] for row in rest))
        yield from screen.paragraph(f"… and {len(rest):,} more, with {share} in all", "dim")
