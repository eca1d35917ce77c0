"""The executor: it takes one callable from its warm-up to its last batch, and then through extra passes."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from statistics import median
from typing import Any

from adaptbench.engine import thinning
from adaptbench.engine.checking import Checks
from adaptbench.engine.conditioner import Conditions, GpuConditioner
from adaptbench.engine.estimate import TimingSummary, summarize
from adaptbench.engine.growth import GrowthWatch
from adaptbench.engine.passes import ExtraPass, Timed
from adaptbench.engine.progress import Listener, Progress, ignore
from adaptbench.engine.protocols import Batch, Card, Clock, Memory, Reading, Timer
from adaptbench.engine.stopping import AdaptiveRule, Rule, window_noise
from adaptbench.engine.uneven import UnevenCalls
from adaptbench.engine.warmup import warm_up
from adaptbench.errors import MeasurementError
from adaptbench.record.warning import ResultWarning
from adaptbench.settings import Settings

_PROGRESS_SECS = 0.05
# A brief round of host code lasts less than this, and has fewer calls of a quick kernel unless they rotate.
_REHEARSAL_SECS, _REHEARSAL_GPU_CALLS = 0.03, 64
_OUTVOTING_SAMPLES = 5  # In a batch of so many, one that met a cold cache does not move the median.


class Executor:
    """Call `run`; or `start`, then `step` for as long as you like, then `finish`. Then call `conclude`.

    Host code has no card.
    """

    def __init__(
        self,
        timer: Timer,
        card: Card | None,
        memory: Memory,
        rule: Rule,
        settings: Settings,
        clock: Clock,
        listener: Listener = ignore,
        checks: Checks | None = None,
    ) -> None:
        self.timer, self.rule, self.settings, self.checks = timer, rule, settings, checks or Checks()
        self.name: str | None = None  # for messages, where there are several
        self.conditioner = GpuConditioner(card, settings, clock, listener) if card else None
        self.uneven = UnevenCalls(timer, rule, self.conditioner, settings, clock)
        self.conditions: list[Conditions] = []  # of `batches`
        self.warnings: list[ResultWarning] = []
        self.figures: dict[str, Any] = {}  # beside the time, by the record's keys
        self.warmup_calls = 0
        self.wall_secs = 0.0
        self.measuring_secs = 0.0
        self.last_reading = Reading()
        self._clock, self._listener = clock, listener
        self._growth, self._out_of_room = GrowthWatch(memory, timer.method.buffer_sets or 1), False
        self._created_at = self._started_at = self._reported_at = clock.now()
        self._waited_before_secs = 0.0

    @property
    def batches(self) -> list[Batch]:
        return self.rule.kept

    @property
    def finished(self) -> bool:
        return self.rule.finished or self._out_of_room

    @property
    def waited_secs(self) -> float:
        """The time spent on bringing the card into its band, which no time limit counts."""
        return self.conditioner.thermal.waited_secs - self._waited_before_secs if self.conditioner else 0.0

    @property
    def noise_percent(self) -> float | None:
        return window_noise(self.batches, self.settings.batch_window_size)

    def summary(self) -> TimingSummary:
        corrected, tick_secs = self.timer.method.corrected, self.timer.resolution_secs
        return summarize(self.batches, corrected=corrected, tick_secs=tick_secs, cycle=self.uneven.cycle)

    def run(self) -> None:
        self.start()
        while not self.finished:
            if self.batches:
                self.checks.between_batches(self._rewarm)
                self._skip_checks_memory()
            self.step()
        self.finish()

    def rehearse(self) -> None:
        """In place of `run`: the warm-up, some more calls, all untimed, and the checks at the end.

        They go in a few bursts, since each wait for a GPU is long while another process has it too.
        """
        self._warm_up()
        s, calls, ends = self.settings, 0, self._clock.now() + _REHEARSAL_SECS
        least = s.launches or max(s.min_launches, s.batch_window_size)
        most = s.launches or (_REHEARSAL_GPU_CALLS if self.conditioner else math.inf)
        while calls < least or (calls < most and self._clock.now() < ends):
            burst = min(calls + 1, least - calls) if calls < least else calls
            if s.launches is None and not self._growth.has_room_for(burst):
                break
            self.timer.run_untimed(burst)
            self._growth.look(self.timer.calls)
            calls += burst
        self.checks.finish()

    def _warm_up(self) -> None:
        def after_call(number: int) -> bool:
            self._growth.look(self.timer.calls)
            wants_another = self.checks.after_warm_up_call(number)
            self._skip_checks_memory()
            return wants_another

        self._listener(Progress("warm-up"))
        self.checks.start()
        with self._explaining():
            self.figures["first_call_secs"] = warm_up(
                self.timer, self.settings, self._clock, after_call, self.checks.excuses_failed_call
            )
            self.timer.method.restored = self.checks.end_warm_up()
            self._skip_checks_memory()

    def start(self) -> None:
        self._warm_up()
        with self._explaining():
            self.timer.prepare()
            if self.conditioner:
                self.warnings += self.conditioner.begin(self.timer)
        self._growth.look(self.timer.calls)
        self.warmup_calls = self.timer.calls
        self.rule.start(self.timer.smallest_batch)
        self.restart_clock()

    def restart_clock(self) -> None:
        """The time limits count from now."""
        self._started_at = self._clock.now()
        self._waited_before_secs += self.waited_secs

    def take_turn(self, *, rewarm: bool = False) -> None:
        """Keep one more batch, after other executors have had the device. `rewarm` launches once first."""
        self.checks.begin_turn()
        self._growth.skip()
        hot = self.conditioner is not None and self.timer.method.cache == "hot"
        if (rewarm or hot) and self.settings.launches is None:
            self.timer.run_untimed(1)
        while not self.finished and not self.step():
            pass
        self.checks.end_turn()

    def step(self) -> bool:
        """Take one batch, and return whether it was kept."""
        reading = self.conditioner.before_batch() if self.conditioner else Reading()
        method, calls, before = replace(self.timer.method), self.timer.calls, self._clock.now()
        in_time = before - self._started_at - self.waited_secs < self.settings.noise_timeout_secs
        with self._explaining():
            batch = self.timer.batch(self.rule.next_launches())
        wall_secs = self._clock.now() - before
        clock_mhz = None
        if batch and self.conditioner:
            clock_mhz = self.conditioner.card.clock_mhz()
            if in_time and self.conditioner.should_retake(batch, clock_mhz, wall_secs):
                batch = None
        self.measuring_secs = self._clock.now() - self._started_at - self.waited_secs
        if batch is None:
            self.rule.lose(self.timer.calls - calls, restart=self.timer.method != method)
        else:
            self.rule.add(batch, wall_secs, self.measuring_secs)
            self.conditions.append(Conditions(before - self._started_at, reading, clock_mhz))
            if self.uneven.hear(batch, self.measuring_secs, self._growth.has_room_for):
                self.restart_clock()
        del self.conditions[len(self.batches) :]
        if batch and self.batches:
            self._bound_memory()
        self._growth.look(self.timer.calls)
        if self.batches and self.settings.launches is None:
            self._out_of_room = not self._growth.has_room_for(self.rule.next_launches())
        self._report(reading)
        return batch is not None and bool(self.batches)

    def finish(self) -> None:
        """End the timing."""
        if not self.batches:
            raise MeasurementError(
                f"All {self.settings.launches} launches were spent on finding out how to time the callable. "
                "Raise --launches, or use --sync."
            )
        if self.conditioner:
            self.last_reading = self.conditioner.end(self.batches)
        self._growth.skip()
        if growing := self._growth.warning(stopped=self._out_of_room):
            self.warnings.append(growing)
        self.timer.stop()
        figures, warnings = self.checks.finish()
        self.figures |= figures
        self.warnings += warnings

    def conclude(self, passes: Iterable[ExtraPass] = ()) -> None:
        """Run the extra passes, and then let the card rest."""
        if self.conditioner:
            self.figures["host_secs"] = median(batch.host_secs for batch in self.batches)
            growing = any(warning.code == "growing_memory" for warning in self.warnings)
            if not growing and (passes := list(passes)):
                self._take_passes(passes, self.conditioner.card)
        self.wall_secs = self._clock.now() - self._created_at
        if self.conditioner and self.settings.cooldown_secs:
            temp = self.last_reading.temp_celsius
            self._listener(Progress("cooling", temp, secs_left=self.settings.cooldown_secs))
            self._clock.sleep(self.settings.cooldown_secs)

    def _bound_memory(self) -> None:
        thinning.thin_out(self.batches)
        # Longer batches would heat a GPU in another way.
        most = max(thinning.MOST_HOST_BATCHES, 2 * self.settings.batch_window_size)
        if len(self.batches) == most and self.conditioner is None and isinstance(self.rule, AdaptiveRule):
            self.rule.join_pairs()
            del self.conditions[1::2]

    def _take_passes(self, passes: Iterable[ExtraPass], card: Card) -> None:
        figure = self.summary()
        call_secs = max(self.figures["host_secs"], median(batch.mean_secs for batch in self.batches))
        timed = Timed(
            self.timer,
            card,
            self._clock,
            self._listener,
            figure.median,
            figure.raw_median,
            call_secs,
            figure.cycle,
        )
        for extra_pass in passes:
            found = extra_pass(timed)
            self.figures |= found.figures
            self.warnings += found.warnings

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._growth.explain(error)
            raise

    def _skip_checks_memory(self) -> None:
        if self.checks.may_have_allocated:
            self.checks.may_have_allocated = False
            self._growth.skip()

    def _rewarm(self) -> None:
        if self.timer.method.cache == "hot" and len(self.batches[-1].samples) < _OUTVOTING_SAMPLES:
            self.timer.run_untimed(1)

    def _report(self, reading: Reading) -> None:
        if self._clock.now() - self._reported_at < _PROGRESS_SECS:
            return
        self._reported_at, s = self._clock.now(), self.settings
        secs_left = max(max(s.noise_timeout_secs, s.min_secs) - self.measuring_secs, 0)
        self._listener(
            Progress(
                "measuring",
                reading.temp_celsius,
                batches=len(self.batches),
                noise_percent=self.noise_percent,
                tolerance_percent=s.noise_tolerance_percent,
                secs_left=secs_left if s.launches is None else None,
            )
        )
