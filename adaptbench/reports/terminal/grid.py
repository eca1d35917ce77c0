"""One table's layout. Nothing is ever cut short: names give way to figures by taking more lines."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, TypeVar

from rich.cells import cell_len

from adaptbench.record.naming import specialization_name
from adaptbench.record.result import ResultView
from adaptbench.reports.extras import Column
from adaptbench.reports.terminal.screen import Line, Screen, padded

Item = TypeVar("Item")

GAP = "  "
MARK = " !"
_STYLES = {"time": "bold", "95% CI": "dim", "noise": "dim", "ceiling": "cyan"}


@dataclass(frozen=True)
class _Label:
    text: str
    above: Sequence[Line] = ()  # the headings of the group that this row opens


class Grid:
    def __init__(
        self,
        results: Sequence[ResultView],
        columns: Sequence[Column],
        screen: Screen,
        *,
        details: Callable[[ResultView], Iterable[Line]] | Literal[False] = False,
    ) -> None:
        """`details` gives the lines that follow a result's row."""
        self._results, self._details = results, details
        self._screen = screen
        self._columns = [
            (screen.words(heading), list(map(screen.words, cells))) for heading, cells in columns
        ]
        self._widths = [width_of(column) for column in self._columns]
        self._names = [_Label(quoted(screen.name(result.name))) for result in results]
        marks = len(MARK) if any(result.record["warnings"] for result in results) else 0
        self._room = screen.width - sum(self._widths) - len(GAP) * len(self._widths) - marks

    def fits(self) -> bool:
        """Whether every whole name fits beside its figures."""
        return all(cell_len(name.text) <= self._room for name in self._names)

    def extra_lines(self) -> int:
        """One for each name that is not beside its figures, and one for each row that the terminal wraps."""
        labels = self._labels(self._room)
        return sum(cell_len(label.text) > self._room for label in labels) + len(labels) * (self._room < 0)

    def least_room(self) -> int:
        """What the names need beside the figures, if they are to leave those most of the line."""
        labels = self._labels(self._screen.width // 3)
        return max((cell_len(label.text) for label in labels), default=0)

    def _labels(self, room: int) -> list[_Label]:
        # In a pipe names stay whole, so that they can be searched for.
        return list(self._by_axis(room)) if self._screen.interactive else self._names

    def lines(self) -> Iterator[Line]:
        labels = self._labels(self._room)
        lengths = (cell_len(label.text) for label in labels)
        width = max((length for length in lengths if length <= self._room), default=max(0, self._room))
        headings = [heading for heading, _ in self._columns]
        yield [(" " * width, ""), *((cell, "dim") for cell in self._aligned(headings))]
        for row, (result, label) in enumerate(zip(self._results, labels, strict=True)):
            yield from label.above
            text = label.text
            if cell_len(text) > width:
                yield from self._screen.paragraph(text, hang=2)
                text = ""
            cells = self._aligned([cells[row] or "-" for _, cells in self._columns])
            line = [(padded(text, width), "")]
            line += [
                (cell, style_of(heading, result, cell)) for heading, cell in zip(headings, cells, strict=True)
            ]
            yield [*line, (MARK, "bold yellow")] if result.record["warnings"] else line
            if self._details:
                yield from self._details(result)

    def _aligned(self, cells: Sequence[str]) -> list[str]:
        return [
            GAP + padded(cell, width, right=True) for cell, width in zip(cells, self._widths, strict=True)
        ]

    def _by_axis(self, room: int) -> Iterator[_Label]:
        """Each benchmark's name once, over a column for each of its axes."""
        screen, pairs = self._screen, zip(self._results, self._names, strict=True)
        for key, group in groupby(pairs, key=lambda pair: _sweep(pair[0])):
            results, names = zip(*group, strict=True)
            if key is None or len(names) == 1 or all(cell_len(name.text) <= room for name in names):
                yield from names
                continue
            benchmark, axes = key
            columns = [
                (
                    quoted(screen.name(axis)),
                    [quoted(screen.name(str(r.record["meta"][axis]))) for r in results],
                )
                for axis in axes
            ]
            shared, headings, texts = axis_columns(columns, room - len(GAP))
            if max(map(cell_len, texts)) > room - len(GAP):
                yield from names
                continue
            above = [*screen.paragraph(", ".join([screen.name(benchmark), *shared]), hang=2)]
            above += [line for text in headings for line in screen.paragraph(text.rstrip(), "dim", len(GAP))]
            yield from (_Label(GAP + text, () if place else above) for place, text in enumerate(texts))


def axis_columns(columns: Sequence[Column], room: int) -> tuple[list[str], list[str], list[str]]:
    """'axis: value' for those that were left out, the lines of the headings, and each row's values.

    Where room is short, an axis with one value is left out. Then each heading takes a line of its own, since
    BLOCK_SIZE_M is far wider than 64.
    """
    shared: list[str] = []
    if span(columns) > room and (varied := [column for column in columns if len(set(column[1])) > 1]):
        shared = [f"{axis}: {cells[0]}" for axis, cells in columns if len(set(cells)) == 1]
        columns = varied
    axes = [axis for axis, _ in columns]
    if span(columns) <= room:
        widths = list(map(width_of, columns))
        headings = [GAP.join(map(padded, axes, widths))]
    else:
        widths = [width_of(("", cells)) for _, cells in columns]
        bars = [padded("|", width) for width in widths]
        headings = [GAP.join([*bars[:place], axis]) for place, axis in enumerate(axes)] + [GAP.join(bars)]
    rows = zip(*(cells for _, cells in columns), strict=True)
    return shared, headings, [GAP.join(map(padded, row, widths)) for row in rows]


def span(columns: Sequence[Column]) -> int:
    return sum(map(width_of, columns)) + len(GAP) * (len(columns) - 1)


def width_of(column: Column) -> int:
    heading, cells = column
    return max(1, cell_len(heading), *map(cell_len, cells))


def in_parts(items: Sequence[Item], width: Callable[[Item], int], room: int) -> list[list[Item]]:
    """Columns dealt into as many tables as it takes for each to fit."""
    parts: list[list[Item]] = []
    used = 0
    for item in items:
        used += (needed := width(item) + len(GAP))
        if not parts or used > room:
            parts.append([])
            used = needed
        parts[-1].append(item)
    return parts


def _sweep(result: ResultView) -> tuple[str, list[str]] | None:
    """The benchmark and its axes, if they are all that the name holds."""
    axes = result.meta
    benchmark = str(axes.pop("algo", ""))
    return (benchmark, sorted(axes)) if axes and specialization_name(benchmark, axes) == result.name else None


def quoted(text: str) -> str:
    """Padding would hide spaces at either end."""
    return text if text and text == text.strip() else f'"{text}"'


def style_of(heading: str, result: ResultView | None, cell: str) -> str:
    if heading == "noise" and result and result.record["noise_timeout"]:
        return "yellow"
    if heading.endswith("speed-up"):
        first = cell.strip()[:1]
        return "red" if first == "0" else "green" if first.isdigit() else "dim"
    return _STYLES.get(heading, "")
