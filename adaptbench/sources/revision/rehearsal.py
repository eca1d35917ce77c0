"""Some untimed calls of a side's cases, in processes that list every file and program that they use.

The hook that hears of those cannot be removed, and slows such calls as id(). So no timed process has it.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import structs

from adaptbench.engine.progress import ignore
from adaptbench.sources.revision.startup import sitecustomize
from adaptbench.workers.forked import ForkedWorker
from adaptbench.workers.jobs import Case, Failed, Job, OpenSource, Source


@dataclass(frozen=True)
class Rehearsal:
    opened: set[str]  # the files that it read, or tried to
    commands: set[str]  # the programs that it started, with their arguments, folders and variables
    errors: list[str]

    @classmethod
    def read(cls, log: Path, errors: list[str]) -> "Rehearsal":
        entries = os.fsdecode(log.read_bytes()).split("\0")
        opened, commands = (
            {entry[1:] for entry in entries if entry.startswith(mark)}
            for mark in (sitecustomize.OPENED, sitecustomize.COMMAND)
        )
        return cls(opened, commands, errors)

    @cached_property
    def files(self) -> set[Path]:
        """All that it read or may have started, by their real paths."""
        return {
            Path(os.path.realpath(text)) for text in (*self.opened, *filter(os.path.isabs, self.commands))
        }


@dataclass(frozen=True)
class _Watched:
    """Its template has the hook from before it imports the file."""

    source: Source
    log: Path

    def preload(self) -> frozenset[str]:
        return self.source.preload()

    def open(self) -> OpenSource:
        sitecustomize.watch(str(self.log))
        return self.source.open()


class Rehearser:
    """`worker` is its own, so that its process can start beside those that will be timed."""

    def __init__(self, worker: ForkedWorker, cases: Sequence[Case], log: Path) -> None:
        log.touch()
        self.worker, self._log = worker, log
        self._cases = [structs.replace(case, source=_Watched(case.source, log)) for case in cases]

    def prepare(self) -> None:
        for case in self._cases[:1]:
            self.worker.prepare(case)

    def rehearse(self, begin: Callable[[Case], None]) -> Rehearsal:
        errors = []
        for case in self._cases:
            begin(case)
            outcome = self.worker.run(Job(case, "rehearsal", case.settings.brief(), depth="none"), ignore)
            if isinstance(outcome, Failed):
                errors.append(outcome.error)
        self.worker.end_processes()
        return Rehearsal.read(self._log, errors)
