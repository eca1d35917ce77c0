"""A round: one short measurement of one task. Callers schedule rounds here or in other processes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from adaptbench.backends import Backend
from adaptbench.engine.executor import Executor
from adaptbench.engine.passes import ExtraPass, Findings
from adaptbench.engine.passes.energy import measure_energy
from adaptbench.engine.passes.loop import measure_loop
from adaptbench.engine.progress import Listener, ignore
from adaptbench.engine.protocols import WallClock
from adaptbench.engine.record import describe
from adaptbench.engine.stopping import Rule, choose_rule
from adaptbench.engine.task import BoundCallable, Task
from adaptbench.errors import UsageError
from adaptbench.frameworks.dynamo import FallbackWatch
from adaptbench.measuring.correction import SharedCorrection
from adaptbench.measuring.counts import Counts
from adaptbench.record.entry import rates
from adaptbench.record.model import MeasurementRecord
from adaptbench.record.warning import ResultWarning
from adaptbench.settings import Settings

_NO_CALLS_TO_COUNT = "Counters need calls of their own, which --launches rules out. Use --min-launches."


class Round:
    """Use it in a `with`, and call `run`, or drive its executor and then call `conclude`."""

    def __init__(
        self,
        task: Task,
        backend: Backend,
        settings: Settings,
        listener: Listener = ignore,
        *,
        rule: Rule | None = None,
        extras: bool = True,
        arguments: tuple[object, ...] = (),
        correction: SharedCorrection | None = None,
    ) -> None:
        if task.backward and backend.card and settings.timer == "graph":
            raise UsageError(
                "backward=True cannot go with the graph timer, since a replay would not follow the forward "
                "pass before it. Use --timer events."
            )
        self._backend, self._settings, self._extras = backend, settings, extras
        self._correction = correction
        self.bound = BoundCallable(task, settings, backend.cache_bytes)
        if arguments:
            self.bound.use([arguments])
        timer = backend.open_timer(self.bound, settings)
        timer.method.backward = task.backward
        rule = rule or choose_rule(settings, on_gpu=backend.card is not None)
        self.executor = Executor(
            timer, backend.card, backend.memory, rule, settings, WallClock(), listener, self.bound.check
        )
        self.bound.watch, self.bound.watch_forward = self._watch, self._watch_compiled

    def __enter__(self) -> "Round":
        return self

    def __exit__(self, *_: object) -> None:
        self.executor.timer.stop()
        # These make cycles, and the buffers would wait for the garbage collector.
        self.bound.watch = self.bound.watch_forward = None

    def run(self) -> None:
        self.executor.run()
        self.conclude()

    def conclude(self) -> None:
        if self._correction is not None:
            self._correction.apply(self.executor.batches, self.executor.timer.method)
        self.executor.conclude(self._passes() if self._extras else ())

    def record(self, counts: Counts) -> MeasurementRecord:
        """The finished measurement with its throughput: a result but for its identity."""
        record = describe(self.executor)
        counts.declare_in(record)
        rates(record)
        self._backend.complete(record, counts.flops)
        return record

    def _passes(self) -> Iterator[ExtraPass]:
        # The ranks of a collective have agreed on a number of calls.
        if self._settings.launches is None:
            if self.bound.reset is None:  # A loop without it would be wrong, and one with it would time it.
                yield measure_loop
            yield from self._backend.passes(self.executor.timer)
        elif self._settings.counters and self._backend.card:
            yield lambda _: Findings(warnings=[ResultWarning("no_counters", _NO_CALLS_TO_COUNT)])
        if self._settings.energy:
            yield measure_energy

    @contextmanager
    def _watch(self) -> Iterator[None]:
        def found(peak_bytes: int) -> None:
            self.executor.figures["peak_memory_bytes"] = peak_bytes

        watch_peak: Callable[[Any], Any] = self._backend.memory.watch_peak if self._extras else nullcontext
        with watch_peak(found), self._watch_compiled():
            yield

    @contextmanager
    def _watch_compiled(self) -> Iterator[None]:
        with FallbackWatch() as compiled:
            yield
        if compiled.warning and compiled.warning not in self.executor.warnings:
            self.executor.warnings.append(compiled.warning)
