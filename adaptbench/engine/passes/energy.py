"""Joules a call, from a counter that moves only about ten times a second."""

from adaptbench.engine.passes import Findings, Timed
from adaptbench.engine.progress import Progress
from adaptbench.engine.protocols import Card, Clock, Timer
from adaptbench.engine.warmup import keep_busy
from adaptbench.record.model import EnergyRecord
from adaptbench.record.warning import ResultWarning

_CALM_SECS = 0.3
_IDLE_SECS = 0.6
_WINDOW_SECS = 2.0
_LONGEST_TICK_SECS = 1.0


def measure_energy(timed: Timed) -> Findings:
    timed.listener(Progress("energy"))
    energy = _energy(timed.timer, timed.card, timed.clock)
    if energy is not None or timed.card.unmonitored:
        return Findings({"energy": energy})
    message = (
        "NVML gives no energy counter for this GPU, so energy is null. "
        "It needs a Volta or later card outside MIG."
    )
    return Findings(warnings=[ResultWarning("no_monitoring", message)])


def _energy(timer: Timer, card: Card, clock: Clock) -> EnergyRecord | None:
    """Run back to back between two ticks taken at idle, and take the idle margins' energy off again."""
    clock.sleep(_CALM_SECS)
    if (first := _next_tick(card, clock)) is None:
        return None
    clock.sleep(_IDLE_SECS)
    if (second := _next_tick(card, clock)) is None:
        return None
    idle_watts = (second[1] - first[1]) / (second[0] - first[0])

    started, calls_before = clock.now(), timer.calls
    keep_busy(timer, clock, _WINDOW_SECS)
    window_secs, calls = clock.now() - started, timer.calls - calls_before
    clock.sleep(_CALM_SECS)
    if (third := _next_tick(card, clock)) is None:
        return None
    above_idle = max(third[1] - second[1] - idle_watts * (third[0] - second[0]), 0.0)
    joules = above_idle + idle_watts * window_secs
    return {
        "joules_per_call": joules / calls,
        "joules_per_call_above_idle": above_idle / calls,
        "power_watts": joules / window_secs,
        "idle_power_watts": idle_watts,
        "window_secs": window_secs,
        "calls": calls,
    }


def _next_tick(card: Card, clock: Clock) -> tuple[float, float] | None:
    """The time at which the counter next moves, and its new value."""
    before, deadline = card.energy_joules(), clock.now() + _LONGEST_TICK_SECS
    while before is not None and clock.now() < deadline:
        joules = card.energy_joules()
        if joules is not None and joules > before:
            return clock.now(), joules
        clock.sleep(0.001)
    return None
