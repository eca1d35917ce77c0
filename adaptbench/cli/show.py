"""adaptbench show."""

from typing import Annotated

import typer


def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Results of ours or of another tool.")],
    checklist: Annotated[
        bool, typer.Option("--checklist", help="Also hold the run against the usual seven points.")
    ] = False,
    costs: Annotated[
        bool, typer.Option("--costs", help="Show all of a call's other costs, such as its time in a loop.")
    ] = False,
) -> None:
    """Print a saved run as a table."""
    from adaptbench.record.io.load import load
    from adaptbench.reports.terminal import console
    from adaptbench.reports.terminal.checklist import checklist_lines
    from adaptbench.reports.terminal.screen import Screen, print_lines
    from adaptbench.reports.terminal.table import print_run

    run = load(file)
    out = console()
    print_run(run, out, all_costs=costs)
    if checklist:
        print_lines(out, [[], *checklist_lines(run, Screen.of(out))])
