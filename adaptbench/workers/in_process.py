"""Measuring in this very process, where a debugger or a profiler can see it."""

import ctypes
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout, suppress

from msgspec.structs import replace

from adaptbench.engine.progress import Listener
from adaptbench.errors import MeasurementError
from adaptbench.record.context_model import GpuRecord
from adaptbench.settings import Settings
from adaptbench.workers import descendants, gpus
from adaptbench.workers.interrupts import Interrupted, Interrupts
from adaptbench.workers.jobs import Failed, Job, Outcome, Source
from adaptbench.workers.limits import measuring_limit
from adaptbench.workers.messages import Opened
from adaptbench.workers.watched import WatchedWorker


class InProcessWorker(WatchedWorker):
    """It has no protection from crashes. Until it is closed, standard output is standard error.

    With `stdout_taken` it stays so, because users' threads and exit handlers can print at any time.
    """

    def __init__(self, interrupts: Interrupts, *, stdout_taken: bool) -> None:
        super().__init__()
        self._interrupts, self._folder = interrupts, os.getcwd()
        self._folders: dict[Source, str] = {}  # where each source's import has left the process
        self._fatal: str | None = None
        self._undo = ExitStack()
        descendants.adopt_orphans()
        self._undo.callback(descendants.adopt_orphans, False)
        self._undo.callback(descendants.kill_children, spared=descendants.children())
        self._undo.enter_context(chdir(self._folder))
        self._undo.enter_context(_prints_diverted(for_good=stdout_taken))

    def describe(self, source: Source, settings: Settings) -> Opened:
        with chdir(self._folder):
            declared = self.open(source).declared()
            self._folders[source] = os.getcwd()
        return Opened(declared, self.loaded_code())

    def survey(self, source: Source, settings: list[Settings]) -> list[GpuRecord]:
        return gpus.survey(settings)

    def run(self, job: Job, listener: Listener) -> Outcome:
        case = job.case
        if self._fatal is not None and case.device == "gpu":
            return Failed(
                f"Not run: {self._fatal} ended the CUDA context, and there is no worker to replace."
            )
        with suppress(Exception):  # The round will meet the same error, and report it.
            self.open_device(case.device)
        try:
            with _alarm(case.settings), chdir(self._folders[case.source]):
                outcome = super().run(job, listener)
        except MeasurementError as late:  # The alarm went off just before or after the benchmark's own code.
            outcome = Failed(str(late))
        # The benchmark has caught an interrupt, or the user has quit the debugger.
        if self._interrupts.happened or (isinstance(outcome, Failed) and outcome.error == "bdb.BdbQuit"):
            raise Interrupted
        if outcome.needs_restart and case.device == "gpu":
            from adaptbench.backends.cuda import info

            self._fatal = None if info.context_is_usable() else case.name
        return replace(outcome, needs_restart=False, is_replaceable=False)

    def close(self) -> None:
        self._undo.close()


@contextmanager
def _prints_diverted(*, for_good: bool) -> Iterator[None]:
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        if not for_good:
            os.dup2(original, 1)
        os.close(original)


@contextmanager
def _alarm(settings: Settings) -> Iterator[None]:
    """Only a timeout that was asked for: the default would go off at a breakpoint."""
    if "timeout_secs" not in settings.given:
        yield
        return

    def expire(number: int, frame: object) -> None:
        raise MeasurementError(measuring_limit(settings).exceeded())

    earlier = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, settings.timeout_secs)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
