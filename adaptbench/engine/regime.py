"""The two states in which a GPU gives repeatable figures: at its boost clock, or settled under load."""

from collections.abc import Callable
from statistics import fmean

from adaptbench.calibration import PROFILE
from adaptbench.engine.progress import Listener, Progress
from adaptbench.engine.protocols import Card, Clock
from adaptbench.record.warning import ResultWarning

THROTTLED_BELOW = PROFILE.throttled_below
_RECOVERED_ABOVE = 0.995
_POLL_SECS = 0.005
_LONGEST_RECOVERY_SECS = 0.6
_RAMP_PATIENCE_SECS = 0.05
_HEAVY_SECS = 0.001
_LONGEST_REST_SECS = 0.02
_MOST_RETAKES = 10
_RETAKE_BUDGET_SECS = 1.0
_SELF_THROTTLING_SECS = 0.1  # a batch this long meets the power cap by itself, however rested the card

_SETTLING_STEP_SECS = 0.5
_LONGEST_SETTLING_SECS = 20.0
_SETTLED_WITHIN = 0.03

SLOWDOWNS = frozenset({"hw_slowdown", "sw_thermal_slowdown", "hw_thermal_slowdown", "hw_power_brake"})
BOARD_LIMITS = frozenset({"board_limit", "reliability"})
HOLDING_DOWN = SLOWDOWNS | BOARD_LIMITS | {"sw_power_cap"}


class Boost:
    """Keeps batches at the boost clock, by resting and by retaking those that fell below it."""

    def __init__(self, card: Card, clock: Clock) -> None:
        self.resting_secs = 0.0
        self.warming_secs = 0.0
        self.retaken = 0
        self._card, self._clock = card, clock
        self._retaking_secs = 0.0
        self._owed_secs = 0.0

    def is_throttled(self, clock_mhz: float) -> bool:
        return clock_mhz < THROTTLED_BELOW * self._card.learned.best_mhz

    def reach(self) -> ResultWarning | None:
        """Bring the clock up: an idle card needs work, and one that has just worked hard needs rest."""
        learned, clock_mhz = self._card.learned, self._card.clock_mhz()
        if clock_mhz * _RECOVERED_ABOVE > learned.best_mhz:
            # Many cards boost past their rating, but any clock overshoots for a moment when a load ends.
            self._sleep(_POLL_SECS)
            steady_mhz = min(clock_mhz, self._card.clock_mhz())
            learned.boost_mhz = max(learned.boost_mhz, steady_mhz)
            if learned.held_mhz and steady_mhz * _RECOVERED_ABOVE > learned.held_mhz:
                learned.held_mhz = None  # whatever held it has let go, or moved
        if self.is_throttled(clock_mhz):
            clock_mhz = self._ramp()
        if self.is_throttled(clock_mhz):
            clock_mhz = max(clock_mhz, self._recover())
        if not self.is_throttled(clock_mhz):
            learned.has_boosted |= learned.held_mhz is None
        elif not HOLDING_DOWN.intersection(self._card.read().throttle_reasons or ()):
            learned.held_mhz = clock_mhz  # locked or capped from outside: this is as high as it goes
        if not (learned.held_mhz and learned.has_boosted):
            return None  # A clock that is held throughout is a fair way to measure.
        return ResultWarning(
            "throttled",
            f"The clock is held at {learned.held_mhz:.0f} MHz, and earlier results had "
            f"{learned.boost_mhz:.0f} MHz. Something outside this run has locked or capped it. Find out "
            "with nvidia-smi -q -d CLOCK, and run again.",
        )

    def rest(self) -> None:
        """Idle for as long as the last batch worked, which keeps a heavy kernel under the power cap."""
        if self._owed_secs:
            self._sleep(self._owed_secs)
            self._owed_secs = 0.0

    def worked(self, busy_secs: float) -> None:
        helps = _HEAVY_SECS <= busy_secs <= _SELF_THROTTLING_SECS
        self._owed_secs = min(busy_secs, _LONGEST_REST_SECS) if helps else 0.0

    def retake(self, wall_secs: float, busy_secs: float) -> bool:
        """After a throttled batch: recover and return True, unless that has been tried often enough."""
        spent = self.retaken >= _MOST_RETAKES or self._retaking_secs >= _RETAKE_BUDGET_SECS
        if spent or busy_secs > _SELF_THROTTLING_SECS:
            return False
        before = self._clock.now()
        self._recover()
        self._retaking_secs += wall_secs + self._clock.now() - before
        self.retaken += 1
        return True

    def _ramp(self) -> float:
        started = rose_at = self._clock.now()
        highest = 0.0
        while not self._is_recovered(highest) and self._clock.now() - rose_at < _RAMP_PATIENCE_SECS:
            self._card.heat(_POLL_SECS)
            if (clock_mhz := self._card.clock_mhz()) * THROTTLED_BELOW > highest:
                rose_at = self._clock.now()
            highest = max(highest, clock_mhz)
        self.warming_secs += self._clock.now() - started
        return highest

    def _recover(self) -> float:
        deadline, highest = self._clock.now() + _LONGEST_RECOVERY_SECS, 0.0
        while not self._is_recovered(highest) and self._clock.now() < deadline:
            self._sleep(_POLL_SECS)
            highest = max(highest, self._card.clock_mhz())
        return highest

    def _is_recovered(self, clock_mhz: float) -> bool:
        return clock_mhz >= _RECOVERED_ABOVE * self._card.learned.best_mhz

    def _sleep(self, secs: float) -> None:
        before = self._clock.now()
        self._clock.sleep(secs)
        self.resting_secs += self._clock.now() - before


def settle(card: Card, clock: Clock, listener: Listener, work: Callable[[], None]) -> ResultWarning | None:
    """Call `work` until the mean clock and power of three steps in a row agree."""
    deadline = clock.now() + _LONGEST_SETTLING_SECS
    steps: list[tuple[float, float]] = []
    while (started := clock.now()) < deadline:
        clocks, powers = [], []
        while clock.now() - started < _SETTLING_STEP_SECS:
            work()
            clocks.append(card.clock_mhz())
            reading = card.read()
            powers.append(reading.power_watts or 0.0)
            listener(Progress("settling", reading.temp_celsius, secs_left=max(deadline - clock.now(), 0)))
        steps.append((fmean(clocks), fmean(powers)))
        series = list(zip(*steps[-3:], strict=True))
        if len(steps) >= 3 and all(max(s) - min(s) <= _SETTLED_WITHIN * max(s) for s in series):
            return None
    if len(steps) < 3:  # a launch takes many seconds, and settles the card by itself
        return None
    return ResultWarning(
        "drift",
        f"After {_LONGEST_SETTLING_SECS:g} s of load the clock still moved between {min(series[0]):.0f} and "
        f"{max(series[0]):.0f} MHz, and power between {min(series[1]):.0f} and {max(series[1]):.0f} W. "
        "The card may still be heating up. Give it longer with --warmup-secs.",
    )
