"""A run as the terminal's table."""

from collections.abc import Iterator

from rich.console import Console

from adaptbench.record.run import TOOLS, Run
from adaptbench.reports.terminal import describe, notes
from adaptbench.reports.terminal.columns import columns, gpu_numbers, sections
from adaptbench.reports.terminal.grid import Grid
from adaptbench.reports.terminal.screen import Line, Screen, print_lines


def print_run(run: Run, console: Console) -> None:
    """The table, then the warnings, failures, skips and totals."""
    print_lines(console, run_lines(run, Screen.of(console)))


def run_lines(run: Run, screen: Screen, most_rows: int | None = None) -> Iterator[Line]:
    shown = run[:most_rows]
    gpus = gpu_numbers(run)
    if run.source != "adaptbench":
        yield from screen.paragraph(f"Read from {TOOLS[run.source]}'s JSON.", "dim")
    for place, (heading, results) in enumerate(sections(run, shown).items()):
        if place:
            yield []
        yield from screen.paragraph(heading, "bold")
        grid = Grid(results, columns(run, results, gpus, all_rates=True), screen)
        if not grid.fits():
            grid = Grid(results, columns(run, results, gpus, all_rates=False), screen)
        yield from grid.lines()
    if len(shown) < len(run):
        yield from screen.paragraph(f"… and {len(run) - len(shown):,} more.", "dim")

    if key := [*describe.ceilings(shown), *_gpu_key(run, gpus)]:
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


def _gpu_key(run: Run, numbers: dict[str, int]) -> list[str]:
    gpus = {gpu["uuid"]: gpu for result in run if (gpu := result.record["gpu"])}
    return [
        f"GPU {number}: {gpus[uuid]['name']}, {gpus[uuid]['pci_bus_id'] or uuid}"
        for uuid, number in numbers.items()
    ]
