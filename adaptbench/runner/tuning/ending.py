"""What `adaptbench tune` says last, and its exit code."""

from adaptbench.api.tuning import Tuning
from adaptbench.errors import AdaptbenchError
from adaptbench.experiment.outputs import Outputs
from adaptbench.notes import note
from adaptbench.record.run import RunView
from adaptbench.reports.terminal import console, notes
from adaptbench.reports.terminal.screen import Line, Screen, print_lines
from adaptbench.runner.ending import how_to_resume, note_written
from adaptbench.settings import Settings
from adaptbench.text import counted


def conclude(
    run: RunView, cut_short: KeyboardInterrupt | AdaptbenchError | None, settings: Settings, outputs: Outputs
) -> int:
    """Print the picks and return the exit code. An error that cut the search short is raised after them."""
    searches = Tuning.from_run(run)
    if settings.dry:
        note(f"Dry run: {counted(len(run.skipped), 'configuration')} would be raced.")
        return 0
    terminal = console(stderr=outputs.take_stdout)
    screen = Screen.of(terminal)
    lines: list[Line] = []
    for search in searches:
        heading, *rest = map(screen.words, repr(search).split("\n"))
        lines += [[(heading, "bold")], *([(text, "")] for text in rest), []]
    lines += screen.paragraph(f"{notes.totals(run)} {notes.incomplete_mark(run)}".strip())
    print_lines(terminal, lines)

    resumable = how_to_resume(outputs)
    if isinstance(cut_short, AdaptbenchError):
        raise type(cut_short)(f"{cut_short}{resumable}")
    if cut_short is not None:
        note(f"Interrupted.{'' if run.complete else resumable}")
        return 130
    note_written(outputs)
    bests = [search.rows()[0] for search in searches]
    if settings.strict and (warned := sum(bool(best["warnings"]) for best in bests)):
        note(f"--strict: {counted(warned, 'pick')} with a warning.")
        return 1
    return int(any(best["status"] == "failed" for best in bests))
