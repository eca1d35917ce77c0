"""What measuring commands share: the session with its progress, their last words, and the exit code."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from rich.console import Console

from adaptbench.errors import AdaptbenchError
from adaptbench.experiment.control import Control
from adaptbench.experiment.outputs import Outputs
from adaptbench.experiment.policy import RunPolicy
from adaptbench.experiment.session import Session
from adaptbench.experiment.store import Store
from adaptbench.notes import note
from adaptbench.record.run import RunView
from adaptbench.reports.exporters import csv
from adaptbench.reports.terminal import console
from adaptbench.reports.terminal.progress import ProgressDisplay
from adaptbench.sources.request import Request
from adaptbench.text import counted


@dataclass(frozen=True)
class Summary:
    failed: bool
    warnings: int  # that --strict counts


def print_table(run: RunView, terminal: Console) -> Summary:
    from adaptbench.reports.terminal.table import print_run  # here, so that measuring need not wait for it

    print_run(run, terminal)
    warnings = len(run.warnings) + sum(len(result.warnings) for result in run)
    return Summary(failed=bool(run.failures), warnings=warnings)


def measure(
    request: Request,
    policy: RunPolicy,
    print_run: Callable[[RunView, Console], Summary],
    control: Control | None = None,
    outputs: Outputs | None = None,
) -> int:
    """Returns the exit code. An error that cut the run short is raised after the table."""
    settings = request.settings
    control, outputs = control or Control(), outputs or Outputs(settings)
    # Under --in-process, live lines would draw over a debugger's prompt.
    with (
        closing(
            Store(outputs, settings.spaces_per_indent, csv.export, held=control.watched is not None)
        ) as store,
        closing(ProgressDisplay(live=not settings.in_process)) as display,
    ):
        session = Session(request, policy, outputs, store, display, control)
        cut_short = session.run()
    control.require_current()
    with control.interrupts.deferred():
        store.release()
    run, summary = store.run(), Summary(failed=False, warnings=0)
    if settings.dry:
        note(f"Dry run: {counted(session.total, 'specialization')} would be measured.")
    else:
        summary = print_run(run, console(stderr=outputs.take_stdout))
    so_far = f"after {len(store.finished):,} of {session.total:,}."
    if store.finished and not run.complete and outputs.json.file and control.watched is None:
        so_far += f" Add --resume to go on from {outputs.json.path}."
    if isinstance(cut_short, AdaptbenchError):
        raise type(cut_short)(f"{cut_short}\nStopped {so_far}") if store.finished else cut_short
    if cut_short is not None:
        note(f"Interrupted {so_far}")
        return 130
    if files := [output.path for output in (outputs.json, outputs.csv) if output and output.file]:
        note(f"Wrote {' and '.join(files)}.")
    if settings.strict and summary.warnings:
        note(f"--strict: {counted(summary.warnings, 'warning')}.")
        return 1
    return int(summary.failed)
