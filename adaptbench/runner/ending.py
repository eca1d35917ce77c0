"""What a run says last, and its exit code."""

from adaptbench.errors import AdaptbenchError
from adaptbench.experiment.outputs import Outputs
from adaptbench.notes import note
from adaptbench.record.run import RunView
from adaptbench.reports.terminal import console
from adaptbench.reports.terminal.table import print_run
from adaptbench.settings import Settings
from adaptbench.text import counted


def conclude(
    run: RunView,
    cut_short: KeyboardInterrupt | AdaptbenchError | None,
    total: int,
    settings: Settings,
    outputs: Outputs,
) -> int:
    """Print the table and return the exit code. An error that cut the run short is raised after the table."""
    terminal = console(stderr=outputs.take_stdout)
    if settings.dry:
        note(f"Dry run: {counted(total, 'specialization')} would be measured.")
    else:
        print_run(run, terminal)

    finished = len(run) + len(run.failures) + len(run.skipped)
    resumable = how_to_resume(outputs)
    if isinstance(cut_short, AdaptbenchError):
        raise type(cut_short)(f"{cut_short}\nStopped after {finished:,} of {total:,}.{resumable}")
    if cut_short is not None:
        note(f"Interrupted after {finished:,} of {total:,}.{resumable if finished < total else ''}")
        return 130
    note_written(outputs)
    warnings = len(run.warnings) + sum(len(result.warnings) for result in run)
    if settings.strict and warnings:
        note(f"--strict: {counted(warnings, 'warning')}.")
        return 1
    return 1 if run.failures else 0


def how_to_resume(outputs: Outputs) -> str:
    """A sentence to append, or nothing where there is no file to go on from."""
    return f" Add --resume to go on from {outputs.json.path}." if outputs.json.file else ""


def note_written(outputs: Outputs) -> None:
    if files := [output.path for output in (outputs.json, outputs.csv) if output and output.file]:
        note(f"Wrote {' and '.join(files)}.")
