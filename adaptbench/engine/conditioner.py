"""Looks after the card around one specialization's batches, and remembers what it saw."""

import math
from dataclasses import dataclass
from statistics import median

from adaptbench.engine.progress import Listener
from adaptbench.engine.protocols import Batch, Card, Clock, Reading, Timer
from adaptbench.engine.regime import Boost, settle
from adaptbench.engine.thermal import ThermalController
from adaptbench.record.model import RangeRecord, TelemetryRecord
from adaptbench.record.warning import ResultWarning
from adaptbench.settings import Settings

_PROCESS_POLL_SECS = 0.5
_LIST_HOLDS_SECS = 0.05  # for rounds so short that asking for the processes would show in their cost
_SETTLING_BATCH_SECS = 0.02
_TIME_SLICE_SECS = 1e-3


@dataclass(frozen=True)
class Conditions:
    """When one batch ran, the sensors before it and the clock right after it."""

    at_secs: float
    reading: Reading
    clock_mhz: float | None


class GpuConditioner:
    def __init__(self, card: Card, settings: Settings, clock: Clock, listener: Listener) -> None:
        self.card = card
        self.thermal = ThermalController(card, settings, clock, listener)
        self.boost = Boost(card, clock)
        self.settling_secs = 0.0
        self.others: set[int] | None = None
        self.contended = False
        self._settings, self._clock, self._listener = settings, clock, listener
        self._polled_at = clock.now()

    def begin(self, timer: Timer) -> list[ResultWarning]:
        """After the warm-up: bring the card into its band and its regime."""
        s, warning = self._settings, None
        if not s.warmup_secs or s.regime != "sustained":
            self.look_for_others()
            self.thermal.enter_band()
            if s.lock_clocks is not None:
                self.card.learned.held_mhz = self.card.clock_mhz()
            elif s.regime != "sustained":
                warning = self.boost.reach()
        # Settling takes a number of launches that the ranks of a collective would not agree on.
        if s.regime == "sustained" and (s.launches is None or s.warmup_launches is None):
            warning = self._settle(timer)
        return [warning] if warning else []

    def end(self, batches: list[Batch]) -> Reading:
        reading, last = self.card.read(), batches[-1]
        # A launch longer than a time slice loses the same share every time, and so looks steady.
        unseen = self.others != set() and last.mean_secs * last.span > _TIME_SLICE_SECS
        self.look_for_others(suspicious=unseen or was_interrupted(batches))
        return reading

    def before_batch(self) -> Reading:
        if self._clock.now() - self._polled_at > _PROCESS_POLL_SECS:
            self.look_for_others()
        if self._settings.regime == "burst":
            self.boost.rest()
        return self.thermal.enter_band(may_cool=self._settings.regime != "sustained")

    def should_retake(self, batch: Batch, clock_mhz: float, wall_secs: float) -> bool:
        self.boost.worked(batch.total_secs)
        if self._settings.regime != "burst" or self._settings.launches is not None:
            return False
        return self.boost.is_throttled(clock_mhz) and self.boost.retake(wall_secs, batch.total_secs)

    def look_for_others(self, *, suspicious: bool = False) -> None:
        """A process that merely holds the GPU open does no harm, so see whether it takes turns on it."""
        learned = self.card.learned
        if suspicious or self._clock.now() - learned.listed_at > _LIST_HOLDS_SECS:
            learned.others, learned.listed_at = self.card.other_processes(), self._clock.now()
        others = learned.others
        if others is not None:
            self.others = (self.others or set()) | set(others)
        # Listening takes as long as a whole short round, so its answer holds for a while.
        due = bool(others) and self._clock.now() - learned.alone_at > _PROCESS_POLL_SECS
        if not self.contended and (due or suspicious):
            self.contended = self.card.is_contended()
            learned.alone_at = -math.inf if self.contended else self._clock.now()
        self._polled_at = self._clock.now()

    def throttled_batches(self, conditions: list[Conditions]) -> int:
        return sum(c.clock_mhz is not None and self.boost.is_throttled(c.clock_mhz) for c in conditions)

    def telemetry(self, conditions: list[Conditions]) -> TelemetryRecord:
        reasons = [c.reading.throttle_reasons for c in conditions if c.reading.throttle_reasons is not None]
        return {
            "monitored": self.card.unmonitored is None,
            "temp_celsius": _range([c.reading.temp_celsius for c in conditions]),
            "sm_clock_mhz": _range([c.clock_mhz for c in conditions]),
            "boost_clock_mhz": self.card.learned.boost_mhz,
            "held_clock_mhz": self.card.learned.held_mhz,
            "power_watts": _range([c.reading.power_watts for c in conditions]),
            "throttle_reasons": sorted(set().union(*reasons)) if reasons else None,
            "throttled_batches": self.throttled_batches(conditions),
            "retaken_batches": self.boost.retaken,
            "band_celsius": self.thermal.band,
            "warming_secs": self.thermal.warming_secs + self.boost.warming_secs,
            "cooling_secs": self.thermal.cooling_secs,
            "resting_secs": self.boost.resting_secs,
            "settling_secs": self.settling_secs,
            "other_processes": None if self.others is None else len(self.others),
        }

    def _settle(self, timer: Timer) -> ResultWarning | None:
        launches = timer.smallest_batch

        def work() -> None:
            nonlocal launches
            before = self._clock.now()
            timer.batch(launches)
            if self._clock.now() - before < _SETTLING_BATCH_SECS / 2:
                launches *= 2

        started = self._clock.now()
        warning = settle(self.card, self._clock, self._listener, work)
        self.settling_secs = self._clock.now() - started
        return warning


def was_interrupted(batches: list[Batch]) -> bool:
    """Whether some span took longer than the rest by about a time slice."""
    spans = sorted(sample * batch.span for batch in batches for sample in batch.samples)
    usual = spans[len(spans) // 2]
    return spans[-1] > 1.25 * usual + _TIME_SLICE_SECS / 2


def _range(readings: list[float | None]) -> RangeRecord | None:
    known = [reading for reading in readings if reading is not None]
    return {"min": min(known), "median": median(known), "max": max(known)} if known else None
