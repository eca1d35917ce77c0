"""A pivot as the terminal's table: a row for each case, and a group of columns for each rival."""

from collections.abc import Callable, Iterator
from functools import cached_property
from statistics import geometric_mean

from rich.cells import cell_len

from adaptbench.analysis.speedups import speedup_interval
from adaptbench.record.result import ResultView
from adaptbench.record.rows import lookup
from adaptbench.record.run import RunView
from adaptbench.reports import extras
from adaptbench.reports.extras import Column
from adaptbench.reports.pivot import Pivot, Rival, Row
from adaptbench.reports.terminal import describe, kernels
from adaptbench.reports.terminal.columns import sections
from adaptbench.reports.terminal.grid import GAP, MARK, in_parts, quoted, span, style_of, width_of
from adaptbench.reports.terminal.screen import Line, Screen, padded
from adaptbench.units import format_ratio, format_time

_MEAN = "geometric mean"
_UNCLEAR = "~"
_OWN_FIGURES: dict[str, Callable[[ResultView], str]] = {
    "time": lambda result: format_time(result.seconds),
    "throughput": describe.main_rate,
    "ceiling": describe.share,
    **extras.ERRORS,
}
_NEEDED = ("time", "speed-up")
_BY_PRIORITY = ("output", "throughput", "95% CI", "ceiling", "rel. error", "max error")
_ORDER = (*_NEEDED, "95% CI", "throughput", "ceiling", *extras.ERRORS)


class Layout:
    def __init__(self, pivot: Pivot, screen: Screen) -> None:
        self.pivot, self._screen = pivot, screen
        self._columns: dict[tuple[Rival, str], Column] = {}
        self._intervals: dict[str, tuple[float, float] | None] = {}
        cases = [dict(row.case) for row in pivot.rows]
        axes = sorted({axis for case in cases for axis in case})
        texts = [axes, *([case.get(axis, "-") for axis in axes] for case in cases)]
        cells = [[quoted(screen.name(text)) for text in row] for row in texts]
        widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
        self._has_mean = len(cases) > 1 and len(pivot.rivals) > 1
        self._labels = [GAP.join(map(padded, row, widths)) for row in cells] + [_MEAN] * self._has_mean
        self._label_width = max(map(cell_len, self._labels))

    def suits(self, run: RunView) -> bool:
        """Whether it serves better than a row for each result, and hides nothing that was asked for."""
        results = self.pivot.results
        return (
            len(self.pivot.rows) > 1
            and len(self.pivot.rivals) * len(format_time(1e-3)) < self._screen.width
            and len(sections(run, results)) == 1
            and not any(result.record["energy"] or kernels.were_timed(result) for result in results)
            and self._fits(_NEEDED)
        )

    def heading(self, run: RunView) -> str:
        methods = sections(run, self.pivot.results)
        if len(methods) == 1:
            return next(iter(methods))
        rivals = {r.name: "/".join(rival) for row in self.pivot.rows for rival, r in row.results.items()}
        users = {how: ", ".join({rivals[r.name]: None for r in results}) for how, results in methods.items()}
        return " ".join(["The methods differ.", *(f"{how} ({names})." for how, names in users.items())])

    @cached_property
    def figures(self) -> tuple[str, ...]:
        """As many as there is room for."""
        chosen: tuple[str, ...] = _NEEDED
        for figure in _BY_PRIORITY:
            if self._fits(more := tuple(name for name in _ORDER if name in (*chosen, figure))):
                chosen = more
        return chosen

    def _fits(self, figures: tuple[str, ...]) -> bool:
        needed = sum(self._width(rival, figures) + len(GAP) for rival in self.pivot.rivals)
        return self._label_width + needed <= self._screen.width

    def lines(self) -> Iterator[Line]:
        pivot, screen, figures = self.pivot, self._screen, self.figures
        base, *others = pivot.rivals
        title = f"{pivot.benchmark or 'Benchmarks'}: speed-ups over {'/'.join(base)}"
        yield from screen.paragraph(title if others else pivot.benchmark, hang=2)
        room = screen.width - self._label_width - self._width(base, figures) - len(GAP)
        parts = in_parts(others, lambda rival: self._width(rival, figures), room) or [[]]
        for number, part in enumerate(parts):
            if number:
                yield []
            yield from self._table([base, *part], figures)

    def _table(self, rivals: list[Rival], figures: tuple[str, ...]) -> Iterator[Line]:
        names: Line = [(" " * self._label_width, "")]
        lines: list[Line] = [[(padded(label, self._label_width), "")] for label in self._labels]
        for rival in rivals:
            width, columns = self._width(rival, figures), self._group(rival, figures)
            name = self._name(rival)
            rule = self._screen.words(f" {'─' * width}"[: width - cell_len(name)])
            names += [(GAP + name, "bold"), (rule, "dim")]
            indent = " " * (width - span(columns))
            for line in lines:
                line.append((indent, ""))
            for title, cells in columns:
                size = width_of((title, cells))
                for line, cell in zip(lines, [title, *cells], strict=True):
                    style = "yellow" if cell.endswith(MARK) else style_of(title, None, cell)
                    line.append((GAP + padded(cell, size, right=True), style))
        yield names
        yield [(text, "dim") for text, _ in lines[0]]
        yield from lines[1:]

    def _name(self, rival: Rival) -> str:
        return quoted(self._screen.name("/".join(rival)))

    def _width(self, rival: Rival, figures: tuple[str, ...]) -> int:
        return max(span(self._group(rival, figures)), cell_len(self._name(rival)))

    def _group(self, rival: Rival, figures: tuple[str, ...]) -> list[Column]:
        for figure in figures:
            if (rival, figure) not in self._columns:
                self._columns[rival, figure] = figure, self._cells(rival, figure)
        return [column for figure in figures if (column := self._columns[rival, figure])[1]]

    def _cells(self, rival: Rival, figure: str) -> list[str]:
        """One for each row and one for the mean, or none at all."""
        rows = self.pivot.rows
        cells = [self._cell(row, rival, figure) for row in rows]
        if not any(cells) and figure != "time":
            return []
        cells = [cell or "-" for cell in cells]
        if figure == "time" and any(cell.endswith(MARK) for cell in cells):
            cells = [cell if cell.endswith(MARK) else cell + " " * len(MARK) for cell in cells]
        mean = ""
        if figure == "speed-up":
            ratios = self.pivot.speedups(rival).values()
            mean = format_ratio(geometric_mean(ratios))
            mean += f" in {len(ratios)}" if len(ratios) < len(rows) else ""
        return list(map(self._screen.words, cells + [mean] * self._has_mean))

    def _cell(self, row: Row, rival: Rival, figure: str) -> str:
        if (result := row.results.get(rival)) is None:
            return row.absent.get(rival, "") if figure == "time" else ""
        if figure in _OWN_FIGURES:
            return _OWN_FIGURES[figure](result) + MARK * bool(figure == "time" and result.record["warnings"])
        if (pair := self.pivot.pair(row, rival)) is None:
            return ""
        if result.name not in self._intervals:
            self._intervals[result.name] = speedup_interval(*pair)
        ratio, interval = pair[1].seconds / result.seconds, self._intervals[result.name]
        if figure == "95% CI":
            return describe.plus_minus(ratio, interval, format_ratio)
        return _UNCLEAR * bool(interval and interval[0] <= 1 <= interval[1]) + format_ratio(ratio)

    def key_lines(self) -> Iterator[str]:
        """For what `lines` has shown."""
        pivot = self.pivot
        yield from describe.no_speedups(pivot.withheld())
        if any(interval and interval[0] <= 1 <= interval[1] for interval in self._intervals.values()):
            yield f"{_UNCLEAR}: the 95% interval of the speed-up includes 1"
        if any(
            len({lookup(r.record, "gpu", "uuid") for r in row.results.values()}) > 1 for row in pivot.rows
        ):
            yield "Some rivals ran on different GPUs. Declare baseline=, and they stay on one."
