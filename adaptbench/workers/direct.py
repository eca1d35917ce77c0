"""Measuring in this very process, with nothing around it. Every other worker ends up here."""

from adaptbench.backends.cuda.compile.queue import CompileQueue, Deferred
from adaptbench.cpp import heartbeat
from adaptbench.engine.progress import Listener
from adaptbench.measuring.correction import SharedCorrection
from adaptbench.settings import Settings
from adaptbench.workers.jobs import Case, Job, NeedsCompile, OpenSource, Outcome, Source


class DirectWorker:
    """A `Worker` that lets exceptions through to its caller."""

    def __init__(self) -> None:
        self._opened: dict[Source, OpenSource] = {}
        self._search: str | None = None
        self._compilations, self._correction = CompileQueue(), SharedCorrection()

    def open(self, source: Source) -> OpenSource:
        if source not in self._opened:
            self._opened[source] = source.open()
        return self._opened[source]

    def prepare(self, case: Case) -> None:
        self.open(case.source)

    def run(self, job: Job, listener: Listener) -> Outcome:
        opened = self.open(job.case.source)
        if job.search is None:
            return opened.measure(job, listener, None)
        if job.search != self._search:
            self._search, self._compilations, self._correction = (
                job.search,
                CompileQueue(),
                SharedCorrection(),
            )
        try:
            with self._compilations.collecting(may_defer=job.may_defer):
                return opened.measure(job, listener, self._correction)
        except Deferred:
            return NeedsCompile()

    def compile(self, secs: float, settings: Settings) -> None:
        self._compilations.run(secs, settings.timeout_secs, lambda *_: heartbeat.beat())

    def restart(self, *, new_python: bool = False) -> None:
        """There is no process to replace."""

    def end_processes(self) -> None:
        """Nor one to end."""
