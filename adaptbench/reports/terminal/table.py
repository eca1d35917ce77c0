"""A run as the terminal's table."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from adaptbench.record.costs import COSTS, Cost
from adaptbench.record.result import Result
from adaptbench.record.run import TOOLS, Run
from adaptbench.reports import costs
from adaptbench.reports.terminal import describe, notes
from adaptbench.reports.terminal.columns import columns, gpu_numbers, sections
from adaptbench.reports.terminal.grid import Grid
from adaptbench.reports.terminal.screen import Line, Screen, print_lines
from adaptbench.units import format_time


def print_run(run: Run, console: Console, *, all_costs: bool = False) -> None:
    """The table, then the warnings, failures, skips and totals."""
    print_lines(console, run_lines(run, Screen.of(console), all_costs=all_costs))


def run_lines(
    run: Run, screen: Screen, most_rows: int | None = None, *, all_costs: bool = False
) -> Iterator[Line]:
    shown = run[:most_rows]
    gpus = gpu_numbers(run)
    if run.source != "adaptbench":
        yield from screen.paragraph(f"Read from {TOOLS[run.source]}'s JSON.", "dim")
    for place, (heading, results) in enumerate(sections(run, shown).items()):
        if place:
            yield []
        yield from screen.paragraph(heading, "bold")
        yield from _tables(run, results, gpus, screen, all_costs)
    if len(shown) < len(run):
        yield from screen.paragraph(f"… and {len(run) - len(shown):,} more.", "dim")

    if key := [
        *describe.ceilings(shown),
        *costs.key_lines(_costs(run, shown, all_costs)),
        *_gpu_key(run, gpus),
        *describe.conditions(run),
    ]:
        yield []
    for text in key:
        yield from screen.paragraph(text, "dim", hang=5)
    yield from notes.warning_lines(shown, screen)
    yield from notes.skipped_lines(run, screen)
    yield from notes.failure_lines(run, screen)
    yield []
    for warning in run.warnings:
        yield from screen.paragraph(f"warning {warning}", "yellow", hang=2)
    yield from screen.paragraph(notes.totals(run))
    if mark := notes.incomplete_mark(run):
        yield from screen.paragraph(mark, "bold yellow")


def _tables(
    run: Run, results: Sequence[Result], gpus: dict[str, int], screen: Screen, all_costs: bool
) -> Iterator[Line]:
    """Other costs stand beside the times where there is room, and otherwise in a table of their own."""
    chosen = _costs(run, results, all_costs)
    extra = costs.cost_columns(run, results, chosen)
    layouts = [columns(run, results, gpus, all_rates=all_rates) for all_rates in (True, False)]
    for layout in layouts:
        if (grid := Grid(results, layout + extra, screen)).fits():
            yield from grid.lines()
            return
    grid = Grid(results, layouts[0], screen)
    yield from (grid if grid.fits() else Grid(results, layouts[1], screen)).lines()
    if extra:
        rows = results if all_costs else costs.concerned(run, results)
        times = ("time", [format_time(result.seconds) for result in rows])
        yield []
        yield [("Other costs", "bold")]
        yield from Grid(rows, [times, *costs.cost_columns(run, rows, chosen)], screen, details=False).lines()


def _costs(run: Run, results: Sequence[Result], all_costs: bool) -> list[Cost]:
    if all_costs:
        return [cost for cost in COSTS if any(costs.cost_text(result, cost) for result in results)]
    return costs.telling(run, results)


def _gpu_key(run: Run, numbers: dict[str, int]) -> list[str]:
    gpus = {gpu["uuid"]: gpu for result in run if (gpu := result.record["gpu"])}
    return [
        f"GPU {number}: {gpus[uuid]['name']}, {gpus[uuid]['pci_bus_id'] or uuid}"
        for uuid, number in numbers.items()
    ]
