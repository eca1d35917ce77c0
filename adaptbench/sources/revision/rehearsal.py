"""One untimed round of the revision's cases, in processes that list every file and program that they use.

The hook that hears of those cannot be removed, and slows such calls as id(). So no timed process has it.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from adaptbench.engine.progress import ignore
from adaptbench.sources.revision.startup import sitecustomize
from adaptbench.workers.jobs import Case, Failed, Job, OpenSource, Source, Worker


@dataclass(frozen=True)
class Rehearsal:
    opened: set[str]  # the files that it read, or tried to
    commands: set[str]  # the programs that it started, with their arguments, folders and variables
    errors: list[str]


@dataclass(frozen=True)
class _Watched:
    """It is another source, so it gets a template of its own, from the same fork server."""

    source: Source
    log: Path

    def preload(self) -> frozenset[str]:
        return self.source.preload()

    def open(self) -> OpenSource:
        sitecustomize.watch(str(self.log))
        return self.source.open()


def rehearse(worker: Worker, cases: Sequence[Case], log: Path, begin: Callable[[Case], None]) -> Rehearsal:
    log.touch()
    errors = []
    for case in cases:
        begin(case)
        watched = structs.replace(case, source=_Watched(case.source, log))
        settings = replace(case.settings.brief(), min_gpu_temp=None, max_gpu_temp=None)
        if isinstance(outcome := worker.run(Job(watched, "short", settings, depth="none"), ignore), Failed):
            errors.append(outcome.error)
    worker.end_processes()
    entries = os.fsdecode(log.read_bytes()).split("\0")
    opened, commands = (
        {entry[1:] for entry in entries if entry.startswith(mark)}
        for mark in (sitecustomize.OPENED, sitecustomize.COMMAND)
    )
    return Rehearsal(opened, commands, errors)
