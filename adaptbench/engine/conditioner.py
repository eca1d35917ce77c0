"""Looks after the card around one specialization's batches, and remembers what it saw."""

from dataclasses import dataclass
from statistics import median
from typing import Any

from adaptbench.engine.progress import Listener
from adaptbench.engine.protocols import Batch, Card, Clock, Reading
from adaptbench.engine.regime import Boost
from adaptbench.engine.thermal import ThermalController
from adaptbench.settings import Settings

_PROCESS_POLL_SECS = 0.5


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
        self._settings, self._clock = settings, clock
        self._polled_at = clock.now()

    def begin(self) -> None:
        self.look_for_others()
        self.thermal.enter_band()
        if self._settings.lock_clocks is not None:
            self.card.learned.boost_mhz = self.card.clock_mhz()
        elif self._settings.regime != "sustained":
            self.boost.reach()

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
        others = self.card.other_processes()
        if others is not None:
            self.others = (self.others or set()) | set(others)
        if not self.contended and (others or suspicious):
            self.contended = self.card.is_contended()
        self._polled_at = self._clock.now()

    def throttled_batches(self, conditions: list[Conditions]) -> int:
        return sum(c.clock_mhz is not None and self.boost.is_throttled(c.clock_mhz) for c in conditions)

    def telemetry(self, conditions: list[Conditions]) -> dict[str, Any]:
        reasons = [c.reading.throttle_reasons for c in conditions if c.reading.throttle_reasons is not None]
        return {
            "monitored": self.card.unmonitored is None,
            "temp_celsius": _range([c.reading.temp_celsius for c in conditions]),
            "sm_clock_mhz": _range([c.clock_mhz for c in conditions]),
            "boost_clock_mhz": self.card.learned.boost_mhz,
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


def _range(readings: list[float | None]) -> dict[str, float] | None:
    known = [reading for reading in readings if reading is not None]
    return {"min": min(known), "median": median(known), "max": max(known)} if known else None
