"""The thermal controller: it brings the GPU into a band before each batch."""

import math

from adaptbench.engine.progress import Listener, Progress
from adaptbench.engine.protocols import Card, Clock, Reading
from adaptbench.errors import BandError
from adaptbench.record.model import BandRecord
from adaptbench.record.warning import ResultWarning
from adaptbench.settings import Settings

_STEP_SECS = 0.01
_LEARNED_WIDTH_CELSIUS = 10
_PATIENCE_SECS = 2.0  # a card that has not lost a degree in this long is at rest


class ThermalController:
    """Enforces a band that the user set. With none, it keeps near the card's resting temperature."""

    def __init__(self, card: Card, settings: Settings, clock: Clock, listener: Listener) -> None:
        self.warming_secs = 0.0
        self.cooling_secs = 0.0
        self.warnings: list[ResultWarning] = []
        self._card, self._settings, self._clock, self._listener = card, settings, clock, listener
        self._is_set = settings.min_gpu_temp is not None or settings.max_gpu_temp is not None

    @property
    def waited_secs(self) -> float:
        return self.warming_secs + self.cooling_secs

    @property
    def band(self) -> BandRecord | None:
        if self._is_set:
            return {"min": self._settings.min_gpu_temp, "max": self._settings.max_gpu_temp, "learned": False}
        resting = self._card.learned.resting_celsius
        if resting is None:
            return None
        return {"min": resting, "max": resting + _LEARNED_WIDTH_CELSIUS, "learned": True}

    def enter_band(self, *, may_cool: bool = True) -> Reading:
        """Return the reading that was in the band. `may_cool` concerns a learned band alone."""
        if self._is_set:
            return self._enforce()
        reading, learned = self._card.read(), self._card.learned
        if reading.temp_celsius is None:
            return reading
        if learned.resting_celsius is None or reading.temp_celsius < learned.resting_celsius:
            learned.resting_celsius = reading.temp_celsius
        target = learned.resting_celsius + _LEARNED_WIDTH_CELSIUS
        return self._cool_off(target) if may_cool and reading.temp_celsius > target else reading

    def _enforce(self) -> Reading:
        s = self._settings
        low = -math.inf if s.min_gpu_temp is None else s.min_gpu_temp
        high = math.inf if s.max_gpu_temp is None else s.max_gpu_temp
        warming_until = self.warming_secs + s.max_warming_secs
        cooling_until = self.cooling_secs + s.max_cooling_secs
        while True:
            reading = self._card.read()
            temp = reading.temp_celsius
            if temp is None:
                raise BandError(no_sensor_message(self._card.unmonitored))
            if temp < low:
                if self.warming_secs >= warming_until:
                    raise BandError(_too_cold(temp, s))
                self._warm(temp, low, warming_until - self.warming_secs)
            elif temp > high:
                if self.cooling_secs >= cooling_until:
                    raise BandError(_too_hot(temp, s))
                self._cool(temp, high, cooling_until - self.cooling_secs)
            else:
                return reading

    def _cool_off(self, target: float) -> Reading:
        until = self.cooling_secs + self._settings.max_cooling_secs
        lowest, fell_at = math.inf, self.cooling_secs
        while (temp := (reading := self._card.read()).temp_celsius) is not None and temp > target:
            if temp < lowest:
                lowest, fell_at = temp, self.cooling_secs
            if self.cooling_secs >= min(until, fell_at + _PATIENCE_SECS):
                self._card.learned.resting_celsius = temp
                self.warnings = [_stayed_warm(temp, target)]
                break
            self._cool(temp, target, until - self.cooling_secs)
        return reading

    def _warm(self, temp: float, target: float, secs_left: float) -> None:
        self._listener(Progress("warming", temp, target, secs_left=secs_left))
        before = self._clock.now()
        self._card.heat(_STEP_SECS)
        self.warming_secs += self._clock.now() - before

    def _cool(self, temp: float, target: float, secs_left: float) -> None:
        self._listener(Progress("cooling", temp, target, secs_left=secs_left))
        before = self._clock.now()
        self._clock.sleep(_STEP_SECS)
        self.cooling_secs += self._clock.now() - before


def no_sensor_message(cause: str | None) -> str:
    return (
        f"A temperature band is set, but the GPU's temperature cannot be read ({cause or 'no sensor'}). "
        "Leave out --min-gpu-temp and --max-gpu-temp, and --preset primbench, which sets them."
    )


def _too_cold(temp: float, s: Settings) -> str:
    # A little under what was reached, since the die cools as soon as the heater stops.
    low = max(temp - 3, 0)
    return (
        f"The GPU reached {temp:g} °C after {s.max_warming_secs:g} s of warming, short of "
        f"{s.min_gpu_temp:g} °C. A band that would work is --min-gpu-temp {low:g} --max-gpu-temp "
        f"{low + 10:g}; or raise --max-warming-secs."
    )


def _too_hot(temp: float, s: Settings) -> str:
    return (
        f"The GPU reached {temp:g} °C after {s.max_cooling_secs:g} s of cooling, still above "
        f"{s.max_gpu_temp:g} °C. A band that would work is --min-gpu-temp {temp:g} --max-gpu-temp "
        f"{temp + 10:g}; or raise --max-cooling-secs."
    )


def _stayed_warm(temp: float, target: float) -> ResultWarning:
    return ResultWarning(
        "temperature",
        f"The GPU stayed at {temp:g} °C at rest, above the {target:g} °C that it was cooled to before. "
        "Earlier work or a neighbour has warmed it, so earlier results ran cooler. "
        f"To hold one band throughout, set --min-gpu-temp {temp:g} --max-gpu-temp {temp + 10:g}.",
    )
