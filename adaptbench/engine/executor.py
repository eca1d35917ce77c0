"""The executor: it takes one callable from its warm-up to its last batch."""

from collections.abc import Callable
from dataclasses import replace

from adaptbench.engine.checking import run_check
from adaptbench.engine.conditioner import Conditions, GpuConditioner
from adaptbench.engine.energy import measure_energy
from adaptbench.engine.progress import Listener, Progress, ignore
from adaptbench.engine.protocols import Batch, Card, Clock, Reading, Timer
from adaptbench.engine.regime import settle
from adaptbench.engine.stopping import AdaptiveRule, FixedRule, Rule, window_noise
from adaptbench.engine.warmup import warm_up
from adaptbench.errors import MeasurementError
from adaptbench.record.warning import ResultWarning
from adaptbench.settings import Settings

# The power controller hunts with a period of about a tenth of a second, which a batch must average over.
_SUSTAINED_BATCH_SECS = 0.15
_SETTLING_BATCH_SECS = 0.02
# A host's interrupts and frequency steps swamp shorter batches.
_HOST_BATCH_SECS = 0.001
_PROGRESS_SECS = 0.05
_TIME_SLICE_SECS = 1e-3


class Executor:
    """Call `run`, or `start`, then `step` until `rule.finished`, then `finish`. Host code has no card."""

    def __init__(
        self,
        timer: Timer,
        card: Card | None,
        settings: Settings,
        clock: Clock,
        listener: Listener = ignore,
        check: Callable[[], object] | None = None,
    ) -> None:
        self.timer, self.settings = timer, settings
        self.conditioner = GpuConditioner(card, settings, clock, listener) if card else None
        self.rule: Rule
        self.conditions: list[Conditions] = []  # of `rule.kept`
        self.warnings: list[ResultWarning] = []
        self.checked = check is not None
        self.warmup_calls = 0
        self.wall_secs = 0.0
        self.measuring_secs = 0.0
        self.last_reading = Reading()
        self.energy: dict[str, float] | None = None
        self._clock, self._listener, self._check = clock, listener, check
        self._created_at = self._started_at = self._reported_at = clock.now()

    def run(self) -> None:
        self.start()
        while not self.rule.finished:
            self.step()
        self.finish()

    def start(self) -> None:
        self._listener(Progress("warm-up"))
        warm_up(
            self.timer, self.settings, self._clock, lambda: run_check(self._check, "after the first launch")
        )
        self.timer.prepare()
        if self.conditioner:
            if not self.settings.warmup_secs or self.settings.regime != "sustained":
                self.conditioner.begin()
            # Settling takes a number of launches that the ranks of a collective would not agree on.
            counted = self.settings.launches is not None and self.settings.warmup_launches is not None
            if self.settings.regime == "sustained" and not counted:
                self._settle(self.conditioner)
        self.warmup_calls = self.timer.calls
        self.rule = self._choose_rule()
        self.restart_clock()

    def restart_clock(self) -> None:
        """The time limits count from now."""
        self._started_at = self._clock.now()

    def step(self) -> bool:
        """Take one batch, and return whether it was kept."""
        reading = self.conditioner.before_batch() if self.conditioner else Reading()
        method, calls, before = replace(self.timer.method), self.timer.calls, self._clock.now()
        batch = self.timer.batch(self.rule.next_launches())
        wall_secs = self._clock.now() - before
        clock_mhz = None
        if batch and self.conditioner:
            clock_mhz = self.conditioner.card.clock_mhz()
            in_time = before - self._started_at < self.settings.noise_timeout_secs
            if in_time and self.conditioner.should_retake(batch, clock_mhz, wall_secs):
                batch = None
        self.measuring_secs = self._clock.now() - self._started_at
        if batch is None:
            self.rule.lose(self.timer.calls - calls, restart=self.timer.method != method)
        else:
            self.rule.add(batch, wall_secs, self.measuring_secs)
            self.conditions.append(Conditions(before - self._started_at, reading, clock_mhz))
        del self.conditions[len(self.rule.kept) :]
        self._report(reading)
        return batch is not None and bool(self.rule.kept)

    def finish(self) -> None:
        if not self.rule.kept:
            raise MeasurementError(
                f"All {self.settings.launches} launches were spent on finding out how to time the callable. "
                "Raise --launches, or use --sync."
            )
        if self.conditioner:
            self.last_reading = self.conditioner.card.read()
            # A launch longer than a time slice loses the same share every time, and so looks steady.
            last = self.rule.kept[-1]
            unseen = self.conditioner.others is None and last.mean_secs * last.span > _TIME_SLICE_SECS
            self.conditioner.look_for_others(suspicious=unseen or was_interrupted(self.rule.kept))
        run_check(
            self._check,
            "after the timed launches, though it passed after the first",
            "The kernel may spoil its own input, which reset= can restore, or it has a race.",
        )
        if self.conditioner and self.settings.energy:
            self._measure_energy(self.conditioner.card)
        self.wall_secs = self._clock.now() - self._created_at
        if self.conditioner and self.settings.cooldown_secs:
            temp = self.last_reading.temp_celsius
            self._listener(Progress("cooling", temp, secs_left=self.settings.cooldown_secs))
            self._clock.sleep(self.settings.cooldown_secs)

    @property
    def noise_percent(self) -> float | None:
        return window_noise(self.rule.kept, self.settings.batch_window_size)

    def _choose_rule(self) -> Rule:
        s = self.settings
        if s.launches is not None:
            return FixedRule(s.launches, s.batch_window_size)
        least_secs = s.min_gpu_ms_per_batch / 1e3
        if not self.conditioner and "min_gpu_ms_per_batch" not in s.given:
            least_secs = _HOST_BATCH_SECS
        sustained = self.conditioner is not None and s.regime == "sustained"
        return AdaptiveRule(s, self.timer.smallest_batch, least_secs, _SUSTAINED_BATCH_SECS * sustained)

    def _settle(self, conditioner: GpuConditioner) -> None:
        launches = self.timer.smallest_batch

        def work() -> None:
            nonlocal launches
            before = self._clock.now()
            self.timer.batch(launches)
            if self._clock.now() - before < _SETTLING_BATCH_SECS / 2:
                launches *= 2

        started = self._clock.now()
        if caution := settle(conditioner.card, self._clock, self._listener, work):
            self.warnings.append(caution)
        conditioner.settling_secs = self._clock.now() - started

    def _measure_energy(self, card: Card) -> None:
        self._listener(Progress("energy"))
        self.energy = measure_energy(self.timer, card, self._clock)
        if self.energy is None and card.unmonitored is None:
            message = (
                "NVML gives no energy counter for this GPU, so energy is null. "
                "It needs a Volta or later card outside MIG."
            )
            self.warnings.append(ResultWarning("no_monitoring", message))

    def _report(self, reading: Reading) -> None:
        if self._clock.now() - self._reported_at < _PROGRESS_SECS:
            return
        self._reported_at, s = self._clock.now(), self.settings
        secs_left = max(max(s.noise_timeout_secs, s.min_secs) - self.measuring_secs, 0)
        self._listener(
            Progress(
                "measuring",
                reading.temp_celsius,
                batches=len(self.rule.kept),
                noise_percent=self.noise_percent,
                tolerance_percent=s.noise_tolerance_percent,
                secs_left=secs_left if s.launches is None else None,
            )
        )


def was_interrupted(batches: list[Batch]) -> bool:
    """Whether some span took longer than the rest by about a time slice."""
    spans = sorted(sample * batch.span for batch in batches for sample in batch.samples)
    usual = spans[len(spans) // 2]
    return spans[-1] > 1.25 * usual + _TIME_SLICE_SECS / 2
