"""Measuring in this very process, where a debugger or a profiler can see it."""

import ctypes
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout
from functools import partial

from adaptbench.engine.progress import Listener
from adaptbench.errors import MeasurementError
from adaptbench.settings import Settings
from adaptbench.workers import descendants
from adaptbench.workers.interrupts import Interrupted, Interrupts
from adaptbench.workers.limits import measuring_limit
from adaptbench.workers.messages import Attempt, Gpu, Inventory, Item, RaceRound, Request


class InProcess:
    """A `Measurer` with no protection from crashes. Until it is closed, standard output is standard error.

    With `stdout_taken` it stays so, because users' threads and exit handlers can print at any time.
    """

    start_secs = import_secs = 0.0
    why_not_forked: str | None = "there is no worker"

    def __init__(self, request: Request, interrupts: Interrupts, *, stdout_taken: bool) -> None:
        self._request, self._interrupts, self._stdout_taken = request, interrupts, stdout_taken
        self._undo = ExitStack()
        self._fatal: str | None = None
        self._spared = descendants.children()  # the children that are not the benchmarks'

    def load(self) -> Inventory:
        from adaptbench.workers.loaded_suite import LoadedSuite

        descendants.adopt_orphans()
        self._undo.callback(descendants.adopt_orphans, False)
        self._undo.callback(descendants.kill_children, self._spared)
        self._undo.enter_context(chdir(os.getcwd()))
        self._undo.enter_context(_prints_diverted(for_good=self._stdout_taken))
        self._workload = LoadedSuite(self._request)
        return Inventory.decode(self._workload.describe())

    def survey(self) -> list[Gpu]:
        return self._workload.survey()

    def attempt(
        self, item: Item, listener: Listener, round_number: int = 0, most_reference_secs: float | None = None
    ) -> Attempt:
        order = partial(self._workload.attempt, item.name, listener, round_number, most_reference_secs)
        return self._measure(item, order)

    def race(self, item: Item, listener: Listener, round: RaceRound) -> Attempt:
        return self._measure(item, partial(self._workload.race, item.name, item.shape, listener, round))

    def compile(self, secs: float) -> None:
        self._workload.compile(secs)

    def _measure(self, item: Item, order: Callable[[], Attempt]) -> Attempt:
        if self._fatal is not None and item.device == "gpu":
            return Attempt(
                error=f"Not run: {self._fatal} ended the CUDA context, and there is no worker to replace."
            )
        self._workload.prepare(item.device)
        try:
            with _alarm(item.settings):
                attempt = order()
        except MeasurementError as late:  # The alarm went off just before or after the benchmark's own code.
            attempt = Attempt(error=str(late))
        # The benchmark has caught an interrupt, or the user has quit the debugger.
        if self._interrupts.happened or attempt.error == "bdb.BdbQuit":
            raise Interrupted
        if attempt.needs_restart and item.device == "gpu":
            from adaptbench.backends.cuda import info

            self._fatal = None if info.context_is_usable() else item.name
        return attempt

    def restart(self) -> None:
        """There is no worker to replace."""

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
