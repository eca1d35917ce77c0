"""adaptbench show."""

from typing import Annotated

import typer

from adaptbench.errors import UsageError


def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Results of ours or of another tool.")],
    checklist: Annotated[
        bool, typer.Option("--checklist", help="Also check the method: warm-up, clocks, timer and so on.")
    ] = False,
    costs: Annotated[
        bool, typer.Option("--costs", help="Show all of a call's other costs, such as its time in a loop.")
    ] = False,
    kernels: Annotated[
        bool, typer.Option("--kernels", help="List each call's kernels, with grids, registers and occupancy.")
    ] = False,
    pivot: Annotated[
        str | None,
        typer.Option(metavar="AXIS", help="Put this axis's values side by side, with their speed-ups."),
    ] = None,
    flat: Annotated[
        bool, typer.Option("--flat", help="Give every result its own row, even in a run with a baseline.")
    ] = False,
    sort: Annotated[
        str | None,
        typer.Option(
            metavar="KEY",
            help="Best first by time, speed-up, bandwidth, an axis or any column. -KEY reverses it.",
        ),
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Only the first N rows; by time unless --sort says."),
    ] = None,
) -> None:
    """Print a saved run as a table, with each warning and failure in full."""
    from adaptbench.analysis.searches import searches_in
    from adaptbench.experiment.saved import open_run
    from adaptbench.reports.terminal import console, judged
    from adaptbench.reports.terminal.checklist import checklist_lines
    from adaptbench.reports.terminal.screen import Screen, print_lines
    from adaptbench.reports.terminal.table import View, run_lines
    from adaptbench.reports.tuning import pick_lines

    if flat and pivot is not None:
        raise UsageError("--flat and --pivot ask for different tables: give one of them.")
    axes = () if flat else None if pivot is None else [axis.strip() for axis in pivot.split(",")]
    run = open_run(file, "figures")
    out = console()
    view = View(costs, kernels, axes, "time" if top and sort is None else sort)
    if "problem" in run.context and view == View():
        print_lines(out, judged.lines(run, Screen.of(out), file))
    else:
        print_lines(out, run_lines(run, Screen.of(out), top, view, file))
    if any("tie_threshold_percent" in result.record for result in run):
        picks = pick_lines(searches_in(run))
        print_lines(out, [[], *(line for text in picks for line in Screen.of(out).paragraph(text, hang=2))])
    if checklist:
        print_lines(out, [[], *checklist_lines(run, Screen.of(out))])
