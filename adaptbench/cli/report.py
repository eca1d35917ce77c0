"""`adaptbench report`: result files to one offline page, or to a picture of the scaling charts."""

import sys
from pathlib import PurePath
from typing import Annotated

import typer

from adaptbench import parsers
from adaptbench.analysis.change import DEFAULT_THRESHOLD_PERCENT
from adaptbench.errors import UsageError


def command(
    ctx: typer.Context,
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="One run, a base and a new run, or a history of runs."),
    ],
    output: Annotated[
        str,
        typer.Option(
            "-o", "--output", metavar="PATH", help="An .html page, or an .svg picture; - is standard output."
        ),
    ] = "report.html",
    threshold_percent: Annotated[
        float,
        typer.Option(metavar="PERCENT", help="A smaller change is never faster or slower, as in compare."),
    ] = DEFAULT_THRESHOLD_PERCENT,
) -> None:
    """Write one HTML page with tables and charts, which works offline, or the scaling charts as SVG."""
    from adaptbench.cli.files import open_output, warn
    from adaptbench.experiment.saved import open_run
    from adaptbench.record.homes import without_user
    from adaptbench.record.run import RunView
    from adaptbench.record.warning import reworded
    from adaptbench.reports.html import page
    from adaptbench.reports.svg import picture
    from adaptbench.text import plain
    from adaptbench.units import format_bytes

    parsers.parse("--threshold-percent", parsers.number(0), threshold_percent)
    source = ctx.get_parameter_source("output")
    destination = open_output(output, inputs=files, named=source is not None and source.name != "DEFAULT")
    is_picture = _is_picture(output)
    if is_picture and len(files) > 1:
        raise UsageError("An SVG shows one run. Give one file, or write an .html report to compare them.")

    runs = []
    for file, label in zip(files, _labels(list(map(without_user, files))), strict=True):
        run = open_run(file)
        for warning in run.warnings:
            warn(warning.message)
        # A warning starts with the file's whole path, which stays out of the page.
        relabelled = (reworded(w, label + w.message.removeprefix(without_user(file))) for w in run.warnings)
        runs.append((label, run if file == "-" else RunView(run.record, relabelled)))
    data = (
        picture.render(runs[0][1]) if is_picture else page.render(runs, threshold_percent=threshold_percent)
    )
    destination.write(data)
    if destination.file:
        print(plain(f"Wrote {output} ({format_bytes(len(data))})."), file=sys.stderr)


def _is_picture(output: str) -> bool:
    """A name with no suffix, such as - or /dev/stdout, gets the page."""
    suffix = PurePath(output.lower().removesuffix(".gz")).suffix
    if suffix not in ("", ".html", ".htm", ".svg"):
        raise UsageError(
            f"Cannot write {output}: a report is not written as {suffix}. "
            "End the name in .html for the page, or in .svg for a picture of the scaling charts."
        )
    return suffix == ".svg"


def _labels(files: list[str]) -> list[str]:
    """The shortest endings of the paths that tell them apart. Reports get shared; home folders need not."""
    paths = [PurePath("standard input" if file == "-" else file).parts for file in files]
    depth = 1
    while len({parts[-depth:] for parts in paths}) < len(set(paths)):
        depth += 1
    return [str(PurePath(*parts[-depth:])) for parts in paths]
