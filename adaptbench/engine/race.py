"""Interleaves several executors in shuffled turns, so that drift hits all alike."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from adaptbench.analysis import samples as stats
from adaptbench.analysis.student import Z95
from adaptbench.analysis.verdict import Verdict, allowed_change, judge
from adaptbench.engine.executor import Executor
from adaptbench.engine.protocols import Clock
from adaptbench.settings import Settings

# The ranking is looked at again and again, and each look may end the race. So a look needs far more
# confidence than 95%, and looks grow rarer.
_LOOK_Z = 3.3
_FIRST_LOOK_TURNS = 16
_LOOK_GROWTH = 1.25
_FEWEST_TURNS = 8  # even a clean sweep of fewer happens by chance once in a hundred


@dataclass(frozen=True)
class PairwiseResult:
    """One callable's time over another's."""

    ratio: float
    ci95: tuple[float, float]
    verdict: Verdict


class Race:
    """`renew` is called between turns, and says whether it has changed what the callables work on."""

    def __init__(
        self,
        executors: list[Executor],
        settings: Settings,
        clock: Clock,
        threshold_percent: float,
        renew: Callable[[], bool] | None = None,
    ) -> None:
        self.decided = False
        self._executors, self._settings, self._clock = executors, settings, clock
        self._threshold_percent, self._renew = threshold_percent, renew
        self._times = np.zeros((0, 0))

    def run(self) -> None:
        executors, settings = self._executors, self._settings
        for executor in executors:
            executor.start()
        for executor in executors:
            executor.restart_clock()  # or one callable's compilation would use up another's time
        shuffler, started = random.Random(settings.seed), self._clock.now()
        next_look, fixed = max(_FIRST_LOOK_TURNS, settings.batch_window_size), settings.launches is not None
        while True:
            # Each keeps one batch a turn, so batch i of all were taken close together.
            renewed = not fixed and self._renew is not None and self._renew()
            for executor in shuffler.sample(executors, len(executors)):
                executor.take_turn(rewarm=renewed)
            turns = min(len(executor.batches) for executor in executors)
            elapsed = self._clock.now() - started - sum(executor.waited_secs for executor in executors)
            ended = [executor.finished for executor in executors]
            late = elapsed >= max(settings.noise_timeout_secs, settings.min_secs)
            over = all(ended) if fixed else late or any(ended)
            if over or (not fixed and turns >= next_look and elapsed >= settings.min_secs):
                next_look = math.ceil(turns * _LOOK_GROWTH)
                if turns:
                    self._look(turns)
                if over or self.decided:
                    break
        for executor in executors:
            executor.finish()

    def pair(self, base: int, other: int) -> PairwiseResult:
        executor = self._executors[base]
        tick = executor.timer.resolution_secs
        scale = max(stats.median(self._times[base]), tick)
        changes = (self._times[other] - self._times[base]) / scale
        change = stats.median(changes, tick / scale)
        allowed = allowed_change(self._threshold_percent, scale, "gpu" if executor.conditioner else "cpu")
        verdict = judge(change, stats.median_interval(changes, _LOOK_Z), allowed)
        low, high = stats.median_interval(changes, Z95)
        return PairwiseResult(
            max(1 + change, 0.0),
            (max(1 + low, 0.0), max(1 + high, 0.0)),
            verdict if len(changes) >= _FEWEST_TURNS else "inconclusive",
        )

    def _look(self, turns: int) -> None:
        subtracted: dict[str, float] = {}
        rows = []
        for executor in self._executors:
            timer, batches = executor.timer, executor.batches
            # Callables that are timed the same way share one correction, whose error then cancels.
            way = repr((timer.method, batches[-1].span))
            if way not in subtracted:
                subtracted[way] = executor.summary().subtracted
            tick = timer.resolution_secs / batches[-1].span
            rows.append([stats.median(batch.samples, tick) - subtracted[way] for batch in batches[-turns:]])
        self._times = np.array(rows)
        order = sorted(range(len(rows)), key=lambda index: self.pair(0, index).ratio)
        pairs = {*pairwise(order), *((0, index) for index in range(1, len(rows)))}
        self.decided = all(self.pair(*pair).verdict != "inconclusive" for pair in pairs)
