"""One table's layout. Nothing is ever cut short: names give way to figures by taking more lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from rich.cells import cell_len

from adaptbench.record.naming import specialization_name
from adaptbench.record.result import Result
from adaptbench.reports.terminal import describe
from adaptbench.reports.terminal.columns import Column
from adaptbench.reports.terminal.screen import Line, Screen, padded

_GAP = "  "
_MARK = " !"
_STYLES = {"time": "bold", "95% CI": "dim", "noise": "dim", "ceiling": "cyan"}


@dataclass(frozen=True)
class _Label:
    text: str
    above: Sequence[Line] = ()  # the headings of the group that this row opens


class Grid:
    def __init__(
        self, results: Sequence[Result], columns: Sequence[Column], screen: Screen, *, details: bool = True
    ) -> None:
        self._results, self._with_details = results, details
        self._screen = screen
        self._columns = [(heading, [screen.words(cell) for cell in cells]) for heading, cells in columns]
        self._widths = [max(len(heading), *map(len, cells)) for heading, cells in self._columns]
        self._names = [_Label(_quoted(screen.name(result.name))) for result in results]
        marks = len(_MARK) if any(result.record["warnings"] for result in results) else 0
        self._room = screen.width - sum(self._widths) - len(_GAP) * len(self._widths) - marks

    def fits(self) -> bool:
        """Whether every whole name fits beside its figures."""
        return all(cell_len(name.text) <= self._room for name in self._names)

    def lines(self) -> Iterator[Line]:
        # In a pipe names stay whole, so that they can be searched for.
        labels = self._names if self.fits() or not self._screen.interactive else list(self._by_axis())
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
                (cell, _style(heading, result, cell)) for heading, cell in zip(headings, cells, strict=True)
            ]
            yield [*line, (_MARK, "bold yellow")] if result.record["warnings"] else line
            if self._with_details:
                yield from self._details(result)

    def _aligned(self, cells: Sequence[str]) -> list[str]:
        return [_GAP + cell.rjust(width) for cell, width in zip(cells, self._widths, strict=True)]

    def _details(self, result: Result) -> Iterator[Line]:
        for time, kernel in describe.kernels(result):
            yield from self._screen.paragraph(f"{time:>8}  {kernel}", "dim", indent=4, hang=10)
        if energy := describe.energy(result):
            yield from self._screen.paragraph(energy, "dim", indent=4)

    def _by_axis(self) -> Iterator[_Label]:
        """Each benchmark's name once, over a column for each of its axes."""
        pairs = zip(self._results, self._names, strict=True)
        for key, group in groupby(pairs, key=lambda pair: _sweep(pair[0])):
            results, names = zip(*group, strict=True)
            if key is None or all(cell_len(name.text) <= self._room for name in names):
                yield from names
                continue
            benchmark, axes = key
            rows = [axes, *([result.record["meta"][axis] for axis in axes] for result in results)]
            cells = [[_quoted(self._screen.name(str(value))) for value in row] for row in rows]
            widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
            heading, *texts = (_GAP + _GAP.join(map(padded, row, widths)) for row in cells)
            if cell_len(heading) > self._room:
                yield from names
                continue
            above = [*self._screen.paragraph(self._screen.name(benchmark)), [(heading.rstrip(), "dim")]]
            yield from (_Label(text, () if place else above) for place, text in enumerate(texts))


def _sweep(result: Result) -> tuple[str, list[str]] | None:
    """The benchmark and its axes, if they are all that the name holds."""
    axes = result.meta
    benchmark = str(axes.pop("algo", ""))
    return (benchmark, sorted(axes)) if axes and specialization_name(benchmark, axes) == result.name else None


def _quoted(text: str) -> str:
    """Padding would hide spaces at either end."""
    return text if text and text == text.strip() else f'"{text}"'


def _style(heading: str, result: Result, cell: str) -> str:
    if heading == "noise" and result.record["noise_timeout"]:
        return "yellow"
    if heading.endswith("speed-up"):
        first = cell.strip()[0]
        return "red" if first == "0" else "green" if first.isdigit() else "dim"
    return _STYLES.get(heading, "")
