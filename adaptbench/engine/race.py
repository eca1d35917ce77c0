"""Interleaves several executors in shuffled rounds, so that drift hits all alike."""

import math
import random
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from adaptbench.engine.estimate import estimate
from adaptbench.engine.executor import Executor
from adaptbench.engine.protocols import Clock
from adaptbench.stats import samples as stats
from adaptbench.stats.student import Z95

# The ranking is looked at again and again, and each look may end the race. So a look needs far more
# confidence than 95%, and looks grow rarer.
_LOOK_Z = 3.3
_FIRST_LOOK_ROUNDS = 16
_LOOK_GROWTH = 1.25
_LEAST_SECS = 32e-9  # a smaller difference is the same on a GPU, however small the threshold


@dataclass(frozen=True)
class PairwiseResult:
    """One callable's time over another's."""

    ratio: float
    ci95: tuple[float, float]
    verdict: str


class Race:
    def __init__(self, executors: list[Executor], clock: Clock, threshold_percent: float) -> None:
        self.decided = False
        self._executors, self._clock = executors, clock
        self._threshold = threshold_percent / 100
        self._times = np.zeros((0, 0))

    def run(self) -> None:
        executors, settings = self._executors, self._executors[0].settings
        for executor in executors:
            executor.start()
        for executor in executors:
            executor.restart_clock()  # or one callable's compilation would use up another's time
        shuffler, started = random.Random(settings.seed), self._clock.now()
        next_look = max(_FIRST_LOOK_ROUNDS, settings.batch_window_size)
        while True:
            # A round ends when each has one more batch, so batch i of all were taken close together.
            for executor in shuffler.sample(executors, len(executors)):
                _take_batch(executor)
            rounds = min(len(executor.rule.kept) for executor in executors)
            elapsed = self._clock.now() - started
            if settings.launches is None:
                over = elapsed >= max(settings.noise_timeout_secs, settings.min_secs)
            else:
                over = all(executor.rule.finished for executor in executors)
            if over or (settings.launches is None and rounds >= next_look and elapsed >= settings.min_secs):
                next_look = math.ceil(rounds * _LOOK_GROWTH)
                if rounds:
                    self._look(rounds)
                if over or self.decided:
                    break
        for executor in executors:
            executor.rule.timed_out = False  # the race has its own stopping rule, and says so by `decided`
            executor.finish()

    def duel(self, base: int, other: int) -> PairwiseResult:
        scale = max(stats.median(self._times[base]), self._executors[base].timer.resolution_secs)
        changes = (self._times[other] - self._times[base]) / scale
        tick = self._executors[base].timer.resolution_secs
        change = stats.median(changes, tick / scale)
        least = max(self._threshold, min(tick, _LEAST_SECS) / scale)
        low, high = stats.median_interval(changes, _LOOK_Z)
        if len(changes) < 8:  # even a clean sweep of so few rounds happens by chance once in a hundred
            verdict = "inconclusive"
        elif abs(change) > least and (low > least / 2 or high < -least / 2):
            verdict = "slower" if change > 0 else "faster"
        else:
            verdict = "same" if -least <= low and high <= least else "inconclusive"
        low, high = stats.median_interval(changes, Z95)
        return PairwiseResult(max(1 + change, 0.0), (max(1 + low, 0.0), max(1 + high, 0.0)), verdict)

    def _look(self, rounds: int) -> None:
        subtracted: dict[str, float] = {}
        rows = []
        for executor in self._executors:
            timer, kept = executor.timer, executor.rule.kept
            # Callables that are timed the same way share one correction, whose error then cancels.
            way = repr((timer.method, kept[-1].span))
            if way not in subtracted:
                figure = estimate(
                    kept, corrected=timer.method.corrected, resolution_secs=timer.resolution_secs
                )
                subtracted[way] = figure.subtracted
            tick = timer.resolution_secs / kept[-1].span
            rows.append([stats.median(batch.samples, tick) - subtracted[way] for batch in kept[-rounds:]])
        self._times = np.array(rows)
        order = sorted(range(len(rows)), key=lambda index: self.duel(0, index).ratio)
        pairs = {*pairwise(order), *((0, index) for index in range(1, len(rows)))}
        self.decided = all(self.duel(*pair).verdict != "inconclusive" for pair in pairs)


def _take_batch(executor: Executor) -> None:
    fixed = executor.settings.launches is not None
    if executor.conditioner and executor.timer.method.cache == "hot" and not fixed:
        executor.timer.run_untimed(1)  # a rival has had the cache since
    while not (fixed and executor.rule.finished) and not executor.step():
        pass
