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
) -> None:
    """Write a saved run in a dashboard's format, or a search's picks as JSON to ship."""
    from adaptbench.cli.files import open_output, warn
    from adaptbench.experiment.saved import open_run
    from adaptbench.text import counted

    parsers.parse("--format", parsers.choice(*FORMATS), format)
    if repetitions and format != "gbench":
        raise UsageError("--repetitions goes with --format gbench only.")
    destination = open_output(output, inputs=[file])
    run = open_run(file)
    for warning in run.warnings:
        warn(warning.message)
    if not run.complete:
        warn("The run is incomplete: only what it finished is exported.")
    if run.failures and format not in ("markdown", "flashinfer", "configs"):
        warn(f"{counted(len(run.failures), 'specialization')} failed, with no figure to export.")
    exporter = import_module(f"adaptbench.reports.exporters.{format}")
    destination.write(exporter.export(run, repetitions=True) if repetitions else exporter.export(run))
