"""`adaptbench report`: result files to one offline page."""

import sys
from pathlib import PurePath
from typing import Annotated

import typer

from adaptbench import parsers
from adaptbench.analysis.change import DEFAULT_THRESHOLD_PERCENT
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
        float,
        typer.Option(metavar="PERCENT", help="A smaller change is never faster or slower, as in compare."),
    ] = DEFAULT_THRESHOLD_PERCENT,
) -> None:
    """Write one HTML page with tables and charts, which works offline."""
    from adaptbench.cli.files import open_output, warn
    from adaptbench.experiment.saved import open_run
    from adaptbench.record.run import RunView
    from adaptbench.record.warning import ResultWarning
    from adaptbench.reports.html.page import render
    from adaptbench.text import plain

    parsers.parse("--threshold-percent", parsers.number(0), threshold_percent)
    destination = open_output(output, inputs=files)
    if output.lower().endswith((".json", ".json.gz")):
        raise UsageError(f"-o names the HTML page to write, but {output} looks like a results file.")

    runs = []
    for file, label in zip(files, _labels(files), strict=True):
        run = open_run(file)
        for warning in run.warnings:
            warn(warning.message)
        # A warning starts with the file's whole path, which stays out of the page.
        relabelled = (ResultWarning(w.code, label + w.message.removeprefix(file)) for w in run.warnings)
        runs.append((label, run if file == "-" else RunView(run.record, relabelled)))
    page = render(runs, threshold_percent=threshold_percent)
    destination.write(page)
    if destination.file:
        print(plain(f"Wrote {output} ({len(page) / 1e6:.1f} MB)."), file=sys.stderr)


def _labels(files: list[str]) -> list[str]:
    """The shortest endings of the paths that tell them apart. Reports get shared; home folders need not."""
    paths = [PurePath("standard input" if file == "-" else file).parts for file in files]
    depth = 1
    while len({parts[-depth:] for parts in paths}) < len(set(paths)):
        depth += 1
    return [str(PurePath(*parts[-depth:])) for parts in paths]
