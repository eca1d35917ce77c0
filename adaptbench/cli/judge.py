"""`adaptbench judge`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adaptbench.cli.options import with_settings
from adaptbench.settings import FOR_JUDGING, JUDGING_TIMEOUT_SECS

if TYPE_CHECKING:
    from rich.console import Console

    from adaptbench.cli.session import Summary
    from adaptbench.record.run import RunView


@with_settings(FOR_JUDGING, timeout_secs=JUDGING_TIMEOUT_SECS)
def command(
    problem: Annotated[
        Path,
        typer.Argument(
            metavar="PROBLEM",
            help="Of KernelBench, SOL-ExecBench, FlashInfer Trace or GPU MODE: a file or a folder.",
        ),
    ],
    candidates: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[CANDIDATE]...",
            help="Files, or folders of them. With none, it times the reference.",
            show_default=False,
        ),
    ] = None,
    device: Annotated[str, typer.Option(metavar="gpu|cpu", help="Where the problem runs.")] = "gpu",
    *,
    flags: dict[str, Any],
) -> None:
    """Say which candidates for a problem are right, and which is the fastest.

    This is no sandbox: candidates run with your rights. Exits 1 if none of them is right.
    """
    from adaptbench.cli.session import measure
    from adaptbench.experiment.judging import JudgingPolicy
    from adaptbench.sources.request import make_request
    from adaptbench.suite.benchmark import canonical_device

    request = make_request([problem, *(candidates or ())], flags, [])
    # A project's filter and method are meant for its benchmarks.
    request = request.with_config_only(FOR_JUDGING - {"filter"})
    request = replace(request, config_options={}, judged_on=canonical_device(device))
    raise typer.Exit(measure(request, JudgingPolicy(), _print))


def _print(run: "RunView", terminal: "Console") -> "Summary":
    from adaptbench.analysis.judgements import judgements
    from adaptbench.cli.session import Summary
    from adaptbench.record.judged import REFERENCE
    from adaptbench.reports.terminal import judged
    from adaptbench.reports.terminal.screen import Screen, print_lines

    if run or run.failures:
        print_lines(terminal, judged.lines(run, Screen.of(terminal)))
    statuses = [each.status for each in judgements(run) if each.name != REFERENCE]
    return Summary(failed=bool(statuses) and "ok" not in statuses, warnings=sum(len(r.warnings) for r in run))
