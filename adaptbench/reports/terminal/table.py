"""A run as the terminal's table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from rich.console import Console

from adaptbench.record.costs import COSTS, Cost
from adaptbench.record.result import ResultView
from adaptbench.record.run import TOOLS, RunView
from adaptbench.reports import costs, extras, ordering, pivot
from adaptbench.reports.extras import Column
from adaptbench.reports.terminal import captured, describe, kernels, notes
from adaptbench.reports.terminal.columns import columns, gpu_numbers, sections
from adaptbench.reports.terminal.grid import Grid, in_parts, width_of
from adaptbench.reports.terminal.screen import Line, Screen, print_lines
from adaptbench.reports.terminal.side_by_side import Layout
from adaptbench.text import counted
from adaptbench.units import format_time


@dataclass(frozen=True)
class View:
    """What `show` can ask for."""

    all_costs: bool = False
    kernels: bool = False
    pivot: Sequence[str] | None = None  # the axes whose values stand side by side; by default a baseline's
    sort: str | None = None


_USUAL = View()
_LEAST_ROOM = 12  # for a row's time and its mark
_MOST_OTHER_ANSWERS = 3  # They are there to warn, and --costs has them all.


def print_run(run: RunView, console: Console) -> None:
    """A run that has only just ended: the table, then the warnings, failures, skips and totals."""
    file = notes.saved_file(run)
    print_lines(console, run_lines(run, Screen.of(console), file=file, brief=file is not None))


def run_lines(
    run: RunView,
    screen: Screen,
    most_rows: int | None = None,
    view: View = _USUAL,
    file: str | None = None,
    *,
    brief: bool = False,
) -> Iterator[Line]:
    """`brief` is about what went wrong, and needs a `file` in which `show` finds the rest."""
    shown, layouts = _pick(run, screen, most_rows, view)
    tables = _Tables(run, shown, screen, view)
    pivoted = {result.name for layout in layouts for result in layout.pivot.results}
    alone = [result for result in shown if result.name not in pivoted]
    blocks = {heading: [tables.flat(results)] for heading, results in sections(run, alone).items()}
    for layout in layouts:
        blocks.setdefault(layout.heading(run), []).append(tables.pivoted(layout))
    if run.source != "adaptbench":
        yield from screen.paragraph(f"Read from {TOOLS[run.source]}'s JSON.", "dim")
    for place, (heading, parts) in enumerate(blocks.items()):
        for number, part in enumerate(parts):
            if place or number:
                yield []
            if not number:
                yield from screen.paragraph(heading, "bold")
            yield from part
    if len(shown) < len(run):
        yield from screen.paragraph(f"… and {len(run) - len(shown):,} more.", "dim")
    yield from captured.run_lines(shown, screen)
    if view.kernels:
        yield from kernels.lines(shown, screen)
    if means := pivot.mean_speedups(run, alone) if len(shown) == len(run) else []:
        yield []
    for text in means:
        yield from screen.paragraph(text, hang=2)
    if not view.all_costs:
        yield from _other_answers(costs.other_answers(run, shown), screen)

    if key := [
        *dict.fromkeys(text for layout in layouts for text in layout.key_lines()),
        *describe.ceilings(
            [*alone, *(r for t in layouts if "ceiling" in t.figures for r in t.pivot.results)]
        ),
        *costs.key_lines(_costs(shown, view)),
        *extras.key_lines(shown),
        *(_gpu_key(run, tables.gpus) if alone else ()),
        *describe.conditions(run),
    ]:
        yield []
    for text in key:
        yield from screen.paragraph(text, "dim", hang=5)
    told = notes.lines(run, shown, screen, brief=brief)
    yield from told
    yield []
    offers = {}
    if brief and told != notes.lines(run, shown, screen, brief=False):
        offers[""] = "each failure in full" if run.failures else "each message in full"
    if layouts:
        offers["--flat"] = "a row for each result"
    if not view.all_costs and costs.telling(run, shown):
        offers["--costs"] = "the other costs"
    if offers:
        yield from screen.paragraph(notes.where_the_rest_is(file, offers), "dim", hang=2)
    for warning in run.warnings:
        yield from screen.paragraph(f"warning {warning}", "yellow", hang=2)
    yield from screen.paragraph(notes.totals(run))
    if mark := notes.incomplete_mark(run):
        yield from screen.paragraph(mark, "bold yellow")


def _other_answers(texts: Sequence[str], screen: Screen) -> Iterator[Line]:
    if texts:
        most = ", most of all" * (len(texts) > _MOST_OTHER_ANSWERS)
        yield []
        yield from screen.paragraph(
            f"Other costs change the answer for {counted(len(texts), 'result')}{most}:"
        )
    for text in texts[:_MOST_OTHER_ANSWERS]:
        yield from screen.paragraph(text, indent=2, hang=2)


def _pick(
    run: RunView, screen: Screen, most_rows: int | None, view: View
) -> tuple[list[ResultView], list[Layout]]:
    """The results to show, in order, and the tables in which some of them stand side by side."""
    if view.pivot:
        pivots = pivot.along(run, view.pivot)
        alone = {result.name for result in run} - {r.name for table in pivots for r in table.results}
        ordered = ordering.ordered(run, view.sort, pivot.speedups(pivots))
        places = {result.name: place for place, result in enumerate(ordered)} if view.sort else None
        pivots = [table.first_rows(most_rows, places) for table in pivots]
        rest = [result for result in ordered if result.name in alone][:most_rows]
        return [*(result for table in pivots for result in table.results), *rest], [
            Layout(t, screen) for t in pivots
        ]
    shown = ordering.ordered(run, view.sort)[:most_rows]
    if view.pivot is not None or view.sort or len(shown) < len(run):
        return shown, []
    layouts = (Layout(table, screen) for table in pivot.by_baseline(run, run))
    return shown, [layout for layout in layouts if layout.suits(run)]


class _Tables:
    """Further figures stand beside the times where there is room, and otherwise in tables of their own."""

    def __init__(self, run: RunView, shown: Sequence[ResultView], screen: Screen, view: View) -> None:
        self._run, self._screen, self._view = run, screen, view
        self.gpus = gpu_numbers(run)
        self._labels = {} if view.kernels else kernels.labels(filter(kernels.were_timed, shown))

    def flat(self, results: Sequence[ResultView]) -> Iterator[Line]:
        run, screen = self._run, self._screen
        layout = cache(lambda all_rates: columns(run, results, self.gpus, all_rates=all_rates))
        beside: list[Column] = []
        apart = {}
        for title, more in self._further(results).items():
            if more and any(
                Grid(results, layout(wide) + beside + more, screen).fits() for wide in (True, False)
            ):
                beside += more
            else:
                apart[title] = more
        grid = Grid(results, layout(True) + beside, screen, details=self._details)
        if not grid.fits():
            grid = Grid(results, layout(False) + beside, screen, details=self._details)
        yield from grid.lines()
        for title, more in apart.items():
            yield from self._apart(title, more, results)

    def pivoted(self, layout: Layout) -> Iterator[Line]:
        yield from layout.lines()
        results = layout.pivot.results
        shown = extras.ERRORS.keys() & set(layout.figures)
        for title, more in self._further(results).items():
            yield from self._apart(title, [column for column in more if column[0] not in shown], results)

    def _further(self, results: Sequence[ResultView]) -> dict[str, list[Column]]:
        return {
            "Recorded": extras.own_columns(results),
            "Other costs": costs.cost_columns(self._run, results, _costs(results, self._view)),
            "Counters": extras.counter_columns(results),
        }

    def _apart(self, title: str, more: list[Column], results: Sequence[ResultView]) -> Iterator[Line]:
        # The key sums these up.
        if all(heading.endswith(" error") and heading in extras.ERRORS for heading, _ in more):
            return
        rows = [place for place in range(len(results)) if any(cells[place] for _, cells in more)]
        kept = [results[place] for place in rows]
        times = ("time", [format_time(result.seconds) for result in kept])
        words = self._screen.words
        more = [(words(heading), [words(cells[place]) for place in rows]) for heading, cells in more]
        # Names that would take over half of the line get lines of their own.
        names = Grid(kept, [times], self._screen).least_room()
        room = self._screen.width - _LEAST_ROOM - names * (names <= self._screen.width // 2)
        for part in in_parts([c for c in more if any(c[1])], width_of, room):
            yield []
            yield [(title, "bold")]
            yield from Grid(kept, [times, *part], self._screen).lines()

    def _details(self, result: ResultView) -> Iterable[Line]:
        if self._labels and kernels.were_timed(result):
            text = kernels.in_brief(result, self._labels, self._screen.width - 4)
            yield from self._screen.paragraph(text, "dim", indent=4)
        if energy := describe.energy(result):
            yield from self._screen.paragraph(energy, "dim", indent=4)


def _costs(results: Sequence[ResultView], view: View) -> list[Cost]:
    return [cost for cost in COSTS if view.all_costs and any(costs.cost_text(r, cost) for r in results)]


def _gpu_key(run: RunView, numbers: dict[str, int]) -> list[str]:
    gpus = {gpu["uuid"]: gpu for result in run if (gpu := result.record["gpu"])}
    return [
        f"GPU {number}: {gpus[uuid]['name']}, {gpus[uuid]['pci_bus_id'] or uuid}"
        for uuid, number in numbers.items()
    ]
