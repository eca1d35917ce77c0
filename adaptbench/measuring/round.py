"""A round: one short measurement of one task. Callers schedule rounds here or in other processes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from adaptbench.backends import Backend
from adaptbench.checking.rounds import bind
from adaptbench.engine.checking import Depth
from adaptbench.engine.executor import Executor
from adaptbench.engine.passes import ExtraPass, Findings, Timed
from adaptbench.engine.passes.energy import measure_energy
from adaptbench.engine.passes.loop import SLOWEST_CALL_SECS, measure_loop
from adaptbench.engine.progress import Listener, ignore
from adaptbench.engine.protocols import WallClock
from adaptbench.engine.record import describe
from adaptbench.engine.stopping import Rule, choose_rule
from adaptbench.engine.task import Task
from adaptbench.errors import UsageError
from adaptbench.frameworks.dynamo import FallbackWatch
from adaptbench.measuring.correction import SharedCorrection
from adaptbench.measuring.counts import Counts
from adaptbench.record.entry import rates
from adaptbench.record.model import MeasurementRecord
from adaptbench.record.warning import ResultWarning
from adaptbench.settings import Settings

# Lone calls by the host's clock differ by this much with no cause.
_SAME_LONE_SHARE, _LONE_JITTER_SECS = 0.25, 20e-6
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
        depth: Depth = "full",
        correction: SharedCorrection | None = None,
    ) -> None:
        if task.backward and backend.card and settings.timer == "graph":
            raise UsageError(
                "backward=True cannot go with the graph timer, since a replay would not follow the forward "
                "pass before it. Use --timer events."
            )
        self._backend, self._settings, self._extras = backend, settings, extras
        self._correction = correction
        self.bound, self.checks = bind(task, settings, backend.card is not None, backend.cache_bytes, depth)
        timer = backend.open_timer(self.bound, settings)
        self._has_reset = task.reset is not None or task.backward
        timer.method.backward = task.backward
        rule = rule or choose_rule(settings, on_gpu=backend.card is not None)
        self.executor = Executor(
            timer, backend.card, backend.memory, rule, settings, WallClock(), listener, self.checks
        )
        self.bound.watch, self.bound.watch_forward = self._watch, self._watch_compiled

    def __enter__(self) -> "Round":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.executor.timer.stop()
        self.bound.returned = None
        with suppress(Exception) if error else nullcontext():  # The context may be dead.
            self.checks.hand_back(everything=error is not None)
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
            if not self._has_reset:  # A loop without it would be wrong, and one with it would time it.
                yield self._loop_on_leftovers if self.bound.restore else measure_loop
            yield from self._backend.passes(self.executor.timer)
        elif self._settings.counters and self._backend.card:
            yield lambda _: Findings(warnings=[ResultWarning("no_counters", _NO_CALLS_TO_COUNT)])
        if self._settings.energy:
            yield measure_energy

    def _loop_on_leftovers(self, timed: Timed) -> Findings:
        """A plain loop restores nothing. It is a figure of this call only if that does not move its time."""

        def lone_secs(before: Callable[[], object]) -> float:
            return min((before(), timed.timer.run_untimed(1).whole_secs)[1] for _ in range(2))

        if timed.call_secs > SLOWEST_CALL_SECS:
            return Findings()
        with self.checks.on_leftovers() as restore:
            restored_secs, found = lone_secs(restore), measure_loop(timed)
            change_secs = abs(lone_secs(int) - restored_secs)
        return found if change_secs < _SAME_LONE_SHARE * restored_secs + _LONE_JITTER_SECS else Findings()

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
