"""adaptbench export."""

from importlib import import_module
from typing import Annotated

import typer

from adaptbench import parsers
from adaptbench.errors import UsageError
from adaptbench.reports.exporters import FORMATS


def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Results of ours or of another tool.")],
    format: Annotated[str, typer.Option("--format", metavar="FORMAT", help=f"{', '.join(FORMATS)}.")],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="OUT", help="Where it goes; - is standard output.")
    ] = "-",
    repetitions: Annotated[
        bool,
        typer.Option(
            "--repetitions", help="With gbench: a row for each process or batch, for Google's U test."
        ),
    ] = False,
    pivot: Annotated[
        str | None,
        typer.Option(metavar="AXIS", help="With csv: a wide table, with this axis's values side by side."),
    ] = None,
) -> None:
    """Write a saved run in a dashboard's format, or a search's picks as JSON to ship."""
    from adaptbench.cli.files import open_output, warn
    from adaptbench.experiment.saved import open_run
    from adaptbench.text import counted, some

    parsers.parse("--format", parsers.choice(*FORMATS), format)
    if repetitions and format != "gbench":
        raise UsageError("--repetitions goes with --format gbench only.")
    if pivot is not None and format != "csv":
        raise UsageError("--pivot goes with --format csv only.")
    destination = open_output(output, inputs=[file])
    run = open_run(file)
    for warning in run.warnings:
        warn(warning.message)
    if not run.complete:
        warn("The run is incomplete: only what it finished is exported.")
    if run.failures and format not in ("markdown", "flashinfer", "configs"):
        warn(f"{counted(len(run.failures), 'specialization')} failed, with no figure to export.")
    if pivot is None:
        exporter = import_module(f"adaptbench.reports.exporters.{format}")
        destination.write(exporter.export(run, repetitions=True) if repetitions else exporter.export(run))
        return

    from adaptbench.reports.exporters import wide_csv
    from adaptbench.reports.pivot import along

    pivots = along(run, [axis.strip() for axis in pivot.split(",")])
    placed = {result for table in pivots for result in table.results}
    if left_out := [result.name for result in run if result not in placed]:
        warn(f"--pivot {pivot} has no cell for {some(left_out)}. Without --pivot, every result has a row.")
    destination.write(wide_csv.export(run, pivots))
