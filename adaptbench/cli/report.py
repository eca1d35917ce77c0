"""`adaptbench report`: result files to one offline page."""

import os
import sys
from contextlib import suppress
from pathlib import PurePath
from typing import Annotated

import typer

from adaptbench import parsers
from adaptbench.errors import UsageError


def command(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="One run, a base and a new run, or a history of runs."),
    ],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="PATH", help="Where the page goes; - is standard output.")
    ] = "report.html",
    threshold_percent: Annotated[
        float | None,
        typer.Option(metavar="PERCENT", help="The least change that gets a verdict, as in compare."),
    ] = None,
) -> None:
    """Write one HTML page with tables and charts, which works offline."""
    from adaptbench.reports.html.page import render
    from adaptbench.reports.text import plain
    from adaptbench.results.comparison import DEFAULT_THRESHOLD_PERCENT
    from adaptbench.results.load import load
    from adaptbench.results.output import Output

    if threshold_percent is None:
        threshold_percent = DEFAULT_THRESHOLD_PERCENT
    try:
        parsers.number(0)(threshold_percent)
    except ValueError as error:
        raise UsageError(f"--threshold-percent must be {error}, not {threshold_percent}.") from None
    destination = Output(output)
    for file in files:
        if destination.file and _same_file(file, destination.file):
            raise UsageError(f"The report would replace {file}, one of its own inputs. Give -o another path.")

    runs = list(zip(_labels(files), map(load, files), strict=True))
    for _, run in runs:
        for warning in run.warnings:
            print(plain(f"Warning: {warning.message}"), file=sys.stderr)
    page = render(runs, threshold_percent=threshold_percent)
    destination.write(page)
    if destination.file:
        print(plain(f"Wrote {output} ({len(page) / 1e6:.1f} MB)."), file=sys.stderr)


def _same_file(first: str, second: PurePath) -> bool:
    with suppress(OSError, ValueError):
        return os.path.samefile(first, second)
    return False


def _labels(files: list[str]) -> list[str]:
    """The shortest endings of the paths that tell them apart. Reports get shared; home folders need not."""
    paths = [PurePath(file).parts for file in files]
    depth = 1
    while len({parts[-depth:] for parts in paths}) < len(set(paths)):
        depth += 1
    return [str(PurePath(*parts[-depth:])) for parts in paths]
