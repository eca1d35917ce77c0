"""Measuring in child processes, each of which is reused until a benchmark breaks or changes it."""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from adaptbench.engine.progress import Listener
from adaptbench.record.context_model import GpuRecord
from adaptbench.settings import Settings
from adaptbench.workers import messages as m
from adaptbench.workers.jobs import Case, Failed, Job, Outcome, Source
from adaptbench.workers.limits import FORKED_START_LIMIT, import_limit, measuring_limit
from adaptbench.workers.process import Prints, Process, RefusedError, WorkerLostError
from adaptbench.workers.templates import Templates

T = TypeVar("T")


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
    ) -> None:
        self._prints = Prints(write)
        self._templates = Templates(self._prints, stop or threading.Event(), variables or {}, cwd)
        self._last: Process | None = None
        self._current: Process | None = None
        self._next: Process | None = None
        self._source: Source | None = None  # of those three
        self._servers: dict[Source, Process] = {}  # that each one's latest process stemmed from
        self._wants_new_python = False  # for the next job, whose source is not known yet
        self._devices: set[str] = set()  # that the current one has opened
        self._latest: str | None = None  # the case that it ran last

    def describe(self, source: Source, settings: Settings) -> m.Opened:
        """Import a source, and say what it declares."""
        self.end_processes()
        return self._templates.open(source, import_limit(settings))

    def survey(self, source: Source, settings: list[Settings]) -> list[GpuRecord]:
        """The GPUs, as a process sees them that has opened the source. Raises if they cannot serve."""
        try:
            return self._set_up(
                source, m.Survey(settings), m.Gpus, settings[0] if settings else Settings()
            ).gpus
        except WorkerLostError as lost:
            raise lost.as_refusal("Cannot ask the driver for its GPUs.") from None

    def prepare(self, case: Case) -> None:
        with suppress(WorkerLostError):
            self._prepare(case)

    def run(self, job: Job, listener: Listener) -> Outcome:
        case = job.case
        if case.settings.isolate and self._latest not in (None, case.name):
            self.restart()
        try:
            process, self._latest = self._prepare(case), case.name
            outcome = process.measure(job, measuring_limit(job.settings), listener)
        except WorkerLostError as lost:
            outcome = Failed(str(lost), lost.traceback, needs_restart=True)
        if outcome.needs_restart or outcome.is_worn:
            self.restart()
            self._end_last()  # It may hold all the memory that the next one needs.
        return outcome

    def compile(self, secs: float, settings: Settings) -> None:
        try:
            if self._current is not None:
                self._current.ask(m.Compile(secs, settings), m.Done, import_limit(settings))
        except WorkerLostError:
            self.restart()

    def restart(self, *, new_python: bool = False) -> None:
        if self._current is not None:
            self._end_last()
            self._last, self._current = self._current, None
            self._last.hang_up()
        self._devices.clear()
        self._latest = None
        if self._next is None:
            self._end_last()
        if new_python:
            self.end_processes()
            self._wants_new_python = True

    def end_processes(self) -> None:
        """End all but the servers and the templates, which hold nothing of the GPU."""
        processes = list(filter(None, (self._last, self._current, self._next)))
        self._last = self._current = self._next = self._latest = None
        self._devices.clear()
        with ExitStack() as each:
            for process in processes:
                process.hang_up()
                each.callback(process.close)

    def close(self) -> None:
        with ExitStack() as each:
            each.callback(self._prints.close)
            each.callback(self._templates.close)
            self.end_processes()

    def _prepare(self, case: Case) -> Process:
        source = case.source
        if case.device not in self._devices or source != self._source:
            try:
                self._set_up(source, m.Prepare(case.device), m.Done, case.settings)
            except RefusedError:  # The round will meet the device's error again, and report it.
                if self._current is None:  # It is the file that can no longer be imported.
                    raise
            self._devices.add(case.device)
            if case.device == "gpu" and self._next is None and self._templates.has_template(source):
                self._next = self._templates.start(source, import_limit(case.settings), for_gpu=True)
                self._next.tell(m.StartDriver())
            self._end_last()
        assert self._current is not None
        return self._current

    def _end_last(self) -> None:
        last, self._last = self._last, None
        if last is not None:
            last.close()

    def _set_up(self, source: Source, order: m.Order, expected: type[T], settings: Settings) -> T:
        """An order that runs no benchmark. If a fork fails at it, a plain process has the last word."""
        if source != self._source:
            self.end_processes()
            self._source = source
        if self._wants_new_python and source in self._servers:
            self._templates.end_python(self._servers[source])
        self._wants_new_python, limit = False, import_limit(settings)
        if self._current is None:
            self._current, self._next = self._next, None
        if self._current is None or not self._current.is_usable:
            self._current = self._templates.start(source, limit, for_gpu=order != m.Prepare("cpu"))
            self._servers[source] = self._current.server
        if not self._templates.has_template(source):
            return self._current.ask(order, expected, limit)
        with suppress(RefusedError, WorkerLostError):
            return self._current.ask(order, expected, FORKED_START_LIMIT)
        was_alone = self._last is None  # Otherwise, the GPU may take only one context at a time.
        self.end_processes()
        if was_alone:
            self._templates.distrust(source)
        return self._set_up(source, order, expected, settings)
