"""The callables of `ab.compare`, as a source. Each has one long round, of which a job takes one batch."""

from dataclasses import replace

import numpy as np

from adaptbench.analysis.samples import Samples, median
from adaptbench.checking.inputs import Inputs
from adaptbench.engine.executor import Executor
from adaptbench.engine.progress import Listener
from adaptbench.measuring.correction import SharedCorrection
from adaptbench.sources.live import LiveSource
from adaptbench.workers.jobs import Job, Measured, Outcome, Skipped


class Rivals(LiveSource):
    """A case's index is its executor's place. Call `start` first, and `finish` last."""

    def __init__(self, executors: list[Executor], inputs: Inputs | None) -> None:
        self._executors, self._inputs = executors, inputs
        self._taken: set[int] = set(range(len(executors)))  # in this turn
        self._renewed = False
        # By the way of timing: the timer's own cost, and the batches that it rests on.
        self._corrections: dict[str, tuple[float, int]] = {}

    def start(self) -> None:
        for executor in self._executors:
            executor.start()
            executor.checks.end_turn()
        for executor in self._executors:
            executor.restart_clock()  # or one callable's compilation would use up another's time

    def finish(self) -> None:
        for executor in self._executors:
            executor.finish()
            executor.checks.end_turn()

    def measure(self, job: Job, listener: Listener, correction: SharedCorrection | None) -> Outcome:
        if job.case.index in self._taken:
            self._begin_turn(renews=job.settings.launches is None)
        self._taken.add(job.case.index)
        executor = self._executors[job.case.index]
        if executor.finished:
            return Skipped("It has had all its launches, or memory has no room for more.")
        waited_secs, before = executor.waited_secs, _way_of(executor)
        executor.take_turn(rewarm=self._renewed)
        if not executor.batches:
            return Skipped("Its launches went on finding out how to time it.")
        batch = executor.batches[-1]
        samples: Samples = batch.samples
        if job.settings.launches is None and (cycle := executor.uneven.cycle):
            samples = cycle.averages(np.array(samples), batch.span) if cycle.periodic else [batch.mean_secs]
        secs = median(samples, executor.timer.resolution_secs / batch.span) - self._correction(executor)
        return Measured(
            max(secs, 0.0),
            waited_secs=executor.waited_secs - waited_secs,
            needs_restart=_way_of(executor) != before,  # Its earlier batches were timed in another way.
        )

    def _begin_turn(self, *, renews: bool) -> None:
        self._taken.clear()
        self._renewed = renews and self._inputs is not None and self._inputs.renew_if_due()
        turns = min(len(executor.batches) for executor in self._executors)
        # Working one out takes longer the more batches there are, so it is done each time that they double.
        self._corrections = {way: kept for way, kept in self._corrections.items() if turns < 2 * kept[1]}

    def _correction(self, executor: Executor) -> float:
        """Callables that are timed the same way share one within a turn, and its error then cancels."""
        way = repr((executor.timer.method, executor.batches[-1].span))
        if way not in self._corrections:
            self._corrections[way] = executor.summary().subtracted, len(executor.batches)
        return self._corrections[way][0]


def _way_of(executor: Executor) -> object:
    """Fixed launches show their cycle only once they are all there."""
    return replace(executor.timer.method), executor.settings.launches is None and executor.uneven.cycle
