"""The configurations of `ab.tune`, as a source. They live in the caller's process, and are measured there."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import replace

from adaptbench.backends import Backend
from adaptbench.engine.progress import Listener
from adaptbench.engine.protocols import WallClock
from adaptbench.engine.task import Task
from adaptbench.errors import AdaptbenchError, UsageError
from adaptbench.measuring.correction import SharedCorrection
from adaptbench.measuring.counts import Counts
from adaptbench.measuring.round import Round
from adaptbench.sources.live import LiveSource
from adaptbench.sources.space import Point
from adaptbench.workers.failures import failure_from
from adaptbench.workers.jobs import Case, Failed, Job, Measured, Outcome

# A callable is made anew for each round, so that only one configuration's buffers are held, and all get the
# same ones from the allocator. A few are kept whose making or first call is slow, as if it compiled.
_SLOW_SECS, _MOST_KEPT = 0.1, 16


class Stopped(AdaptbenchError):
    """One configuration has left the process in a state in which every other would fail."""

    def __init__(self, case: Case, failure: Failed, what: str) -> None:
        super().__init__(f"The search stopped, because {case.name} {what}.")
        self.case, self.failure = case, failure


class Configurations(LiveSource):
    """A case's index is its place among the points. `common` has all but the callable."""

    def __init__(
        self,
        make: Callable[..., Callable[..., object]],
        points: Sequence[Point],
        common: Task,
        backend: Backend,
    ) -> None:
        self._make, self._points, self._common, self._backend = make, points, common, backend
        self._kept: dict[int, Callable[..., object]] = {}

    def measure(self, job: Job, listener: Listener, correction: SharedCorrection | None) -> Outcome:
        try:
            return self._measure(job, correction)
        except Exception as error:
            failure = failure_from(error)
        if failure.needs_restart:
            self._kept.clear()
            gc.collect()  # The traceback's frames held its arrays.
        if self._backend.card:
            from adaptbench.backends.cuda.info import context_is_usable

            if not context_is_usable():
                raise Stopped(job.case, failure, "ended the CUDA context")
        return failure

    def forget(self, case: Case) -> None:
        """It will have no more rounds."""
        self._kept.pop(case.index, None)

    def _measure(self, job: Job, correction: SharedCorrection | None) -> Measured:
        began, index = WallClock().now(), job.case.index
        fn = self._kept.get(index) or self._make(**self._points[index].config)
        making_secs = WallClock().now() - began
        if not callable(fn):
            raise UsageError(f"make returned {type(fn).__name__}. Return `lambda: work()`, not `work()`.")
        task = replace(self._common, fn=fn)
        settings = replace(job.settings, restore=job.case.settings.restore)  # so that all is handed back
        with Round(
            task, self._backend, settings, extras=job.extras, depth=job.depth, correction=correction
        ) as measured:
            measured.run()
        measured.checks.hand_back(everything=True)
        body = measured.record(Counts())
        secs = body["time_secs"]["median"]
        if making_secs + (body["first_call_secs"] or 0.0) - secs > _SLOW_SECS:
            self._kept[index] = fn
            if len(self._kept) > _MOST_KEPT:
                del self._kept[next(iter(self._kept))]
        return Measured(secs, body, secs=WallClock().now() - began)
