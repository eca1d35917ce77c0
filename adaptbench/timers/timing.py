"""One call of another tool's timer, as a round of ours."""

import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from adaptbench.backends import open_backend
from adaptbench.engine.diagnoses import diagnose
from adaptbench.engine.estimate import TimingSummary
from adaptbench.engine.protocols import Batch
from adaptbench.engine.task import Task
from adaptbench.measuring.correction import SharedCorrection
from adaptbench.measuring.counts import Counts
from adaptbench.measuring.round import Round
from adaptbench.record.model import MeasurementRecord
from adaptbench.settings import Settings, resolve
from adaptbench.suite.tracebacks import is_ours
from adaptbench.timers.trials import is_trial, without_bookkeeping

# Configurations differ by a percent, which takes some hundred launches to see. Triton spends 125 ms on each.
_TRIAL = {"min_secs": 0.03, "noise_tolerance_percent": 1.0}
_NO_DIAGNOSIS = ("noise_timeout",)  # The caller has asked for that limit.
_TRIAL_READINGS = 1024  # of the correction. One trial has about 128, whose error is a percent of 3 µs.
_LEAST_SECS = 1e-9  # for a timer with no tick
_MOST_TRACED = 400  # Each trace keeps 0.6 MiB of the GPU, and a script's process cannot be replaced.

Keep = Callable[[object, MeasurementRecord | Exception, Settings], None]


class Timing(NamedTuple):
    figure: TimingSummary  # never zero, since a script divides by it
    batches: list[Batch]


@dataclass
class Timer:
    """With `keep`, each call is a result. The layers of settings go below and above those of a call."""

    keep: Keep | None = None
    weaker: Mapping[str, Any] = field(default_factory=dict)
    stronger: Mapping[str, Any] = field(default_factory=dict)
    extras: bool = False
    _correction: SharedCorrection = field(default_factory=lambda: SharedCorrection(_TRIAL_READINGS))
    _calls: int = 0

    def time(self, task: Task, asked: Mapping[str, Any]) -> Timing:
        if is_trial(task.fn):
            with without_bookkeeping(task) as own:
                return self._timing(self._round(own, resolve(_TRIAL, asked), self._correction))
        self._calls += 1
        untraced = {"trace_kernels": False} if self._calls > _MOST_TRACED else {}
        settings = resolve(self.weaker, untraced, asked, self.stronger)
        if self.keep is None:
            return self._timing(self._round(task, settings))
        try:
            measured = self._round(task, settings, extras=self.extras)
        except Exception as error:
            self.keep(task.fn, error, settings)
            raise
        self.keep(task.fn, measured.record(Counts()), settings)
        return self._timing(measured)

    def _round(
        self, task: Task, settings: Settings, correction: SharedCorrection | None = None, extras: bool = False
    ) -> Round:
        backend = open_backend("gpu", settings, traces=extras)
        with Round(task, backend, settings.brief(), extras=extras, correction=correction) as measured:
            measured.run()
        return measured

    def _timing(self, measured: Round) -> Timing:
        """Under `keep`, a call's warnings are in its result, and a trial's will show in that of the pick."""
        executor = measured.executor
        figure = executor.summary()
        for warning in diagnose(executor, figure) if self.keep is None else ():
            if warning.code not in _NO_DIAGNOSIS:
                warn(str(warning))
        least = max(figure.tick, _LEAST_SECS)
        figure = replace(figure, samples=np.maximum(figure.samples, least), median=max(figure.median, least))
        return Timing(figure, executor.batches)


def warn(message: str) -> None:
    """At the line of whoever has called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and is_ours(frame.f_code.co_filename):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)
