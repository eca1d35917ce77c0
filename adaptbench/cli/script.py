"""`adaptbench script`."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adaptbench.cli.options import with_settings
from adaptbench.errors import UsageError
from adaptbench.notes import note
from adaptbench.settings import DECLARATIONS

if TYPE_CHECKING:
    from adaptbench.experiment.outputs import Outputs
    from adaptbench.record.run import RunView
    from adaptbench.settings import Settings

_GROUPS = ("Method", "Stopping", "Temperature", "Detail", "Output")
_THE_SCRIPTS_OWN = {"timeout_secs", "strict"}  # It decides how long it runs, and how it exits.
_SETTINGS = {name for name, declared in DECLARATIONS.items() if declared.group in _GROUPS}
_SETTINGS = (_SETTINGS | {"repeat", "devices"}) - _THE_SCRIPTS_OWN
_SPARE_OUTPUT = "adaptbench-results.json"


@with_settings(_SETTINGS)
def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The script. Our flags come before it.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[ARGS]...", help="The script's own.", show_default=False)
    ] = None,
    *,
    flags: dict[str, Any],
) -> None:
    """Run a script as Python would, with our engine behind its timers, and record every call.

    It knows the timers of Triton, FlashInfer and CuPy. The exit code is the script's.
    """
    from adaptbench.experiment.script import ScriptSession
    from adaptbench.reports.terminal import console, scripted
    from adaptbench.reports.terminal.screen import Screen, print_lines
    from adaptbench.sources.request import make_request
    from adaptbench.sources.scripts.process import no_timer
    from adaptbench.workers.interrupts import Interrupts

    if not os.path.isfile(file):
        raise UsageError(f"{file}: no such file. Our flags come before the script, and its own after it.")
    request = make_request([Path(file)], flags, []).with_config_only(_SETTINGS)
    outputs = _outputs(request.settings, may_move="json_out" not in request.settings.given)
    stdout = sys.stderr.fileno() if outputs.take_stdout else None
    session = ScriptSession(request, [file, *(arguments or ())], stdout)
    with Interrupts() as interrupts:
        try:
            code = session.run()
        except KeyboardInterrupt:
            code = 130
        with interrupts.deferred():
            run = session.record(complete=not code)
            written = _write(run, request.settings) if run is not None else {}
    if run is None and not code:
        raise no_timer(file)
    if run is not None:
        terminal = console(stderr=True)
        print_lines(terminal, scripted.lines(run, Screen.of(terminal), written.get("json")))
    if written:
        note(f"Wrote {' and '.join(written.values())}.")
    raise typer.Exit(code)


def _outputs(settings: "Settings", *, may_move: bool) -> "Outputs":
    """The script may have written a results.json of its own, now or in an earlier run."""
    from adaptbench.experiment.outputs import Outputs

    try:
        return Outputs(settings)
    except UsageError:
        if not may_move:
            raise
        return Outputs(replace(settings, json_out=_SPARE_OUTPUT))


def _write(run: "RunView", settings: "Settings") -> dict[str, str]:
    from adaptbench.record.io.document import encode
    from adaptbench.reports.exporters import csv

    outputs = _outputs(settings, may_move=True)
    outputs.json.write(encode(run.record, settings.spaces_per_indent))
    if outputs.csv:
        outputs.csv.write(csv.export(run))
    both = {"json": outputs.json, "csv": outputs.csv}
    return {kind: output.path for kind, output in both.items() if output and output.file}
