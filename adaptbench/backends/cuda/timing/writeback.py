"""What a call's writes cost once they must leave the L2."""

from contextlib import suppress
from functools import partial
from statistics import median

from adaptbench.backends.cuda.timing.event_timer import EventTimer
from adaptbench.backends.cuda.timing.resources import TimingResources
from adaptbench.backends.cuda.timing.sequence import GateExpired
from adaptbench.calibration import PROFILE
from adaptbench.engine.passes import Findings, Timed

_MOST_CALLS, _CALLS_SECS = 5, 0.5e-3  # a sweep's own noise matters only beside a short call
_SLOWEST_CALL_SECS = 0.15
_NOTABLE_SHARE = 0.1


def measure_writeback(resources: TimingResources, timer: EventTimer, timed: Timed) -> Findings:
    """The sweep that follows a call takes longer than the one after it, by the time to write those lines."""
    if timed.call_secs > _SLOWEST_CALL_SECS or timed.cycle:  # A few uneven calls do not stand for all.
        return Findings()
    calls = min(max(int(_CALLS_SECS / timed.call_secs), 1), _MOST_CALLS)
    sweep, dirty, clean = partial(resources.sweep.on, 0), [], []
    with resources.lock:
        first_ticket = resources.gate.ticket + 1
        for index in range(calls):
            timer.launch_alone()
            for _ in range(index % 2):  # so that the slow one of every few launches falls on each in turn
                resources.empty.on(0)
            dirty.append(resources.time_once(sweep))
            clean.append(resources.time_once(sweep))
        if resources.gate.last_expired >= first_ticket:  # as when every launch blocks
            return Findings()
    secs = min(dirty) - min(clean)  # Not medians: a slow launch would move one by as much as a short call.
    if secs < 2 * PROFILE.jitter_secs:  # Two sweeps differ by as much with nothing to write.
        secs = 0.0
    if secs > _NOTABLE_SHARE * timed.raw_secs and timer.method.gated and timer.method.timer != "cupti":
        # A call that computes hides part of that. It cannot pay more than it does in a cache full of writes.
        with suppress(GateExpired):
            secs = min(secs, median(timer.time_after(resources.dirty, calls)) - timed.raw_secs)
    return Findings({"writeback_secs": max(secs, 0.0)})
