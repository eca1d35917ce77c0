"""Measuring in child processes, each of which is reused until a benchmark breaks or changes it."""

import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from adaptbench.engine.progress import Listener
from adaptbench.record.context_model import GpuRecord
from adaptbench.settings import Settings
from adaptbench.workers import messages as m
from adaptbench.workers.jobs import Case, Failed, Job, Outcome, Source
from adaptbench.workers.limits import FORKED_START_LIMIT, Limit, import_limit, measuring_limit
from adaptbench.workers.prints import Prints
from adaptbench.workers.process import Process, RefusedError, WorkerLostError
from adaptbench.workers.servers import Sharing
from adaptbench.workers.templates import Templates

T = TypeVar("T")

_MOST_WAITING = 8  # Each has started the driver, which takes memory of the host's and none of the GPU's.


class ForkedWorker:
    """A `Worker` whose processes have these variables and this folder, and whose prints go to `write`.

    On a GPU, three processes overlap. While one measures, the next starts the driver, which disturbs nothing.
    Opening a context and ending one do disturb, so those two happen together, while nothing is timed.
    """

    def __init__(
        self,
        write: Callable[[str], None],
        variables: Mapping[str, str] | None = None,
        stop: threading.Event | None = None,
        cwd: Path | None = None,
        sharing: Sharing | None = None,
    ) -> None:
        self._prints = Prints(write)
        self._templates = Templates(self._prints, stop or threading.Event(), variables or {}, cwd, sharing)
        self._source: Source | None = None  # of the three processes
        self._exiting: Process | None = None
        self._current: Process | None = None
        self._next: Process | None = None
        self._waiting: dict[
            Source, Process
        ] = {}  # the next ones of other sources, which a diff comes back to
        self._wants_new_python = False  # for the next job, whose source is not known yet
        self._open_devices: set[str] = set()  # in the current one
        self._latest_case: str | None = None  # in the current one

    def describe(self, source: Source, settings: Settings) -> m.Opened:
        """Import a source, and say what it declares."""
        self._end_all()
        return self._templates.open(source, import_limit(settings))

    def survey(self, source: Source, settings: list[Settings]) -> list[GpuRecord]:
        """The GPUs, as a process sees them that has opened the source. Raises if they cannot serve."""
        limit = import_limit(settings[0] if settings else Settings())
        try:
            return self._set_up(source, "gpu", m.Survey(settings), m.Gpus, limit).gpus
        except WorkerLostError as lost:
            raise lost.as_refusal("Cannot ask the driver for its GPUs.") from None

    def prepare(self, case: Case) -> None:
        with suppress(WorkerLostError):
            self._process_for(case)

    def run(self, job: Job, listener: Listener) -> Outcome:
        case = job.case
        if case.settings.isolate and self._latest_case not in (None, case.name):
            self.restart()
        try:
            process, self._latest_case = self._process_for(case), case.name
            outcome = process.measure(job, measuring_limit(job.settings), listener)
        except WorkerLostError as lost:
            outcome = Failed(str(lost), lost.traceback, needs_restart=True)
        if outcome.needs_restart or outcome.is_worn:
            self.restart()
            self._await_exit()  # It may hold all the memory that the next one needs.
        return outcome

    def compile(self, secs: float, settings: Settings) -> None:
        try:
            if self._current is not None:
                self._current.ask(m.Compile(secs, settings), m.Done, import_limit(settings))
        except WorkerLostError:
            self.restart()

    def restart(self, *, new_python: bool = False) -> None:
        self._retire_current()
        if new_python:
            self._end_all()
            self._wants_new_python = True
        elif self._next is None:  # No context is about to be opened beside its exit.
            self._await_exit()

    def end_processes(self) -> None:
        """The servers, the templates and the next process stay, since they have no context."""
        self._retire_current()
        self._await_exit()

    def is_forked(self, case: Case) -> bool:
        """If not, its imports may hold any amount of the GPU's memory in each process."""
        return self._templates.can_fork(case.source)

    def close(self) -> None:
        with closing(self._prints), closing(self._templates):
            self._end_all()

    def _process_for(self, case: Case) -> Process:
        """The current process, with the case's source and device open."""
        source, device, limit = case.source, case.device, import_limit(case.settings)
        if source != self._source or device not in self._open_devices:
            with suppress(RefusedError):  # The round will meet the same error, and report it.
                self._set_up(source, device, m.Prepare(device), m.Done, limit)
            self._open_devices.add(device)
            if device == "gpu" and self._next is None and self._templates.can_fork(source):
                self._next = self._templates.start(source, device, limit)
                self._next.tell(m.StartDriver())
            self._await_exit()
        assert self._current is not None
        return self._current

    def _set_up(self, source: Source, device: str, order: m.Order, expected: type[T], limit: Limit) -> T:
        """An order that runs no benchmark. If a fork fails at it, a plain process has the last word."""
        if source != self._source:
            self._turn_to(source)
        if self._wants_new_python:
            self._templates.end_python(source)
        self._wants_new_python = False
        if self._current is None:
            self._current, self._next = self._next, None
        if self._current is None or not self._current.is_usable:
            self._end_current_and_next()
            self._current = self._templates.start(source, device, limit)
        if not self._templates.can_fork(source):
            return self._current.ask(order, expected, limit)
        with suppress(RefusedError, WorkerLostError):
            return self._current.ask(order, expected, FORKED_START_LIMIT)
        was_alone = self._exiting is None  # Otherwise, the GPU may take only one context at a time.
        self._end_current_and_next()
        if was_alone:
            self._templates.stop_forking(source)
        return self._set_up(source, device, order, expected, limit)

    def _turn_to(self, source: Source) -> None:
        ready = self._waiting.pop(source, None)
        if self._source is not None and self._next is not None and len(self._waiting) < _MOST_WAITING:
            self._waiting[self._source], self._next = self._next, None
        self._end_current_and_next()
        self._source, self._next = source, ready

    def _end_all(self) -> None:
        for process in self._waiting.values():
            process.hang_up()
        self._end_current_and_next()
        while self._waiting:
            self._waiting.popitem()[1].close()

    def _end_current_and_next(self) -> None:
        if self._next is not None:
            self._next.hang_up()  # so that the two exit side by side
        self._retire_current()
        self._current, self._next = self._next, None
        self.end_processes()

    def _retire_current(self) -> None:
        if self._current is not None:
            self._current.hang_up()
            self._await_exit()
            self._exiting, self._current = self._current, None
        self._open_devices.clear()
        self._latest_case = None

    def _await_exit(self) -> None:
        exiting, self._exiting = self._exiting, None
        if exiting is not None:
            exiting.close()
