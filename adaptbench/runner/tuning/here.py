"""The track of `ab.tune`: rounds in the caller's own process."""

import gc
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from adaptbench.backends import Backend
from adaptbench.backends.cuda.compile.queue import Deferred
from adaptbench.engine.checking import WrongAnswer
from adaptbench.engine.reference import Reference, ReferenceCheck
from adaptbench.engine.task import Task
from adaptbench.errors import AdaptbenchError, UsageError
from adaptbench.measuring.counts import Counts
from adaptbench.measuring.round import Round, brief
from adaptbench.runner.tuning.status import StatusLine
from adaptbench.sources.space import Point
from adaptbench.workers.failures import attempt_ended_by
from adaptbench.workers.messages import Attempt, Item, RaceRound
from adaptbench.workers.racing import Racing

# A callable is made anew for each round, so that only one configuration's buffers are held, and all get the
# same ones from the allocator. A few are kept whose making or first call is slow, as if it compiled.
_SLOW_SECS, _MOST_KEPT = 0.1, 16


class Stopped(AdaptbenchError):
    """One configuration has left the process in a state in which every other would fail."""

    def __init__(self, item: Item, attempt: Attempt, what: str) -> None:
        super().__init__(f"The search stopped, because {item.name} {what}.")
        self.item, self.attempt = item, attempt


class InThisProcess:
    def __init__(
        self,
        make: Callable[..., Callable[..., object]],
        points: Sequence[Point],
        common: Task,
        backend: Backend,
        finish: Callable[[Item, Attempt], None],
        status: StatusLine,
    ) -> None:
        self._make, self._points, self._common, self._backend = make, points, common, backend
        self._finish, self._status = finish, status
        self._racing = Racing()
        self._kept: dict[int, Callable[..., object]] = {}
        self._screened = self._failed = 0

    def attempt(self, item: Item, round: RaceRound) -> Attempt:
        stage = f"{self._screened:,} of {len(self._points):,} screened"
        stage = f"round {round.number} of the finals" if round.number else stage
        self._status.show(stage + (f", {self._failed:,} failed" if self._failed else ""))
        wrong = False
        try:
            with self._racing.during(round):
                attempt = self._measure(item, round)
        except (Exception, Deferred) as error:
            attempt, wrong = attempt_ended_by(error), isinstance(error, WrongAnswer)
        if attempt.needs_restart:
            self._kept.clear()
            gc.collect()  # The traceback's frames held its arrays.
        if attempt.error is not None and self._backend.card:
            from adaptbench.backends.cuda.info import context_is_usable

            if not context_is_usable():
                raise Stopped(item, attempt, "ended the CUDA context")
        if wrong and self._inputs_have_changed():
            raise Stopped(item, attempt, "changed the inputs: the reference no longer gives its first answer")
        self._screened += not (round.number or attempt.deferred)
        return attempt

    def compile(self, items: Sequence[Item], secs: float) -> None:
        def tick(ended: int, total: int) -> None:
            self._status.show(f"{ended:,} of {total:,} compiled")

        self._racing.compilations.run(secs, items[0].settings.timeout_secs, tick)

    def finish(self, item: Item, outcome: Attempt) -> None:
        self._kept.pop(item.index, None)
        self._failed += outcome.error is not None
        self._finish(item, outcome)

    def _inputs_have_changed(self) -> bool:
        task = self._common
        if task.buffers or not isinstance(task.reference, Reference):  # Buffers are made for each round.
            return False
        return ReferenceCheck(task.fn, task.reset, task.reference, task.rtol, task.atol).inputs_have_changed()

    def _measure(self, item: Item, round: RaceRound) -> Attempt:
        began = time.monotonic()
        fn = self._kept.get(item.index) or self._make(**self._points[item.index].config)
        making_secs = time.monotonic() - began
        if not callable(fn):
            raise UsageError(f"make returned {type(fn).__name__}. Return `lambda: work()`, not `work()`.")
        settings = brief(round.applied_to(item.settings))
        with Round(replace(self._common, fn=fn), self._backend, settings, extras=False) as measured:
            measured.run()
        body = measured.record(Counts())
        extra_secs = making_secs + (body["first_call_secs"] or 0.0) - body["time_secs"]["median"]
        if extra_secs > _SLOW_SECS:
            self._kept[item.index] = fn
            if len(self._kept) > _MOST_KEPT:
                del self._kept[next(iter(self._kept))]
        return Attempt(body=body)
