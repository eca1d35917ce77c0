"""--watch: a command's work, done again after each save."""

import os
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from threading import Event
from typing import NoReturn

import typer

from adaptbench.errors import AdaptbenchError, UsageError
from adaptbench.experiment.control import Control
from adaptbench.experiment.watch.used import UsedFiles
from adaptbench.experiment.watch.waiting import drop_bytecode, settled, stopping_on_save, wait_for_save
from adaptbench.notes import note
from adaptbench.sources.request import Request
from adaptbench.sources.scratch import scratch_folder
from adaptbench.suite.discovery import files_in
from adaptbench.text import counted, some
from adaptbench.units import format_duration
from adaptbench.workers import reads
from adaptbench.workers.interrupts import Interrupted, Interrupts
from adaptbench.workers.servers import Servers


def keep_answering(
    read_request: Callable[[], Request], answer: Callable[[Request, Control], object], *, builds: bool = False
) -> NoReturn:
    """It ends by an interrupt. `answer` must call `Control.require_current` before it shows or writes."""
    request = read_request()
    if not request.paths:
        raise UsageError("--watch needs benchmarks of yours. Name them, or set paths in [tool.adaptbench].")
    for path in request.paths:
        files_in(path)
    saved: list[Path] = []
    with Interrupts() as interrupts, scratch_folder() as scratch, closing(Servers()) as servers:
        while True:
            began = time.monotonic()
            servers.tidy()
            with open(scratch / "reads", "w+b") as log:
                with suppress(UsageError):  # It is shown below, and the earlier paths are still watched.
                    request = read_request()
                used = UsedFiles(request, log, saved, builds=builds)
                control = Control(servers, interrupts, Event(), {reads.VARIABLE: log.name}, used)
                is_answered = _attempt(read_request, answer, control, used)
                used.run_has_ended()
                if is_answered:
                    took = format_duration(time.monotonic() - began)
                    note(f"Took {took}. Watching {counted(len(used), 'file')}; Ctrl-C ends it.")
                    wait_for_save(used, Event())
                saved = settled(used)
            drop_bytecode(saved)
            names = some([os.path.relpath(file) for file in saved]) or "a file"
            then = "Measuring" if is_answered else "Starting"
            note("", f"{time.strftime('%H:%M:%S')} Saved {names}. {then} again.")


def _attempt(
    read_request: Callable[[], Request],
    answer: Callable[[Request, Control], object],
    control: Control,
    used: UsedFiles,
) -> bool:
    """False if a save came before the answer."""
    try:
        with stopping_on_save(used, control.stop):
            try:
                with suppress(typer.Exit):
                    answer(read_request(), control)
            except (AdaptbenchError, OSError) as error:
                control.require_current()  # or a half-written file may be the cause
                note(*f"Error: {error}".split("\n"))
    except Interrupted:
        if control.interrupts.happened:
            raise
        return False
    return True
