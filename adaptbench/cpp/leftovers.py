"""Notices a C++ call that is timed on its own leftovers, as an in-place sort is.

Arrays that it has not named are out of reach, so the evidence is time: after each of several fresh set-ups,
the first call is unlike all the later ones. What a process pays once is gone by then, caches are cleared for
both, and what went on new memory or on launching is left out.
"""

import math
import mmap
import resource
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adaptbench.backends import Backend
from adaptbench.engine.protocols import WallClock
from adaptbench.engine.task import CompiledCall
from adaptbench.errors import MeasurementError
from adaptbench.record.model import MeasurementRecord
from adaptbench.units import format_time

# More than a branch predictor gains from one pass over the data. std::sort gains 5 times on sorted keys.
_FACTOR = 2
_LEAST_SECS = 10e-6  # A lone call's time scatters by some microseconds.
_SET_UPS = 5  # Each call's quickest time counts, so a slow moment would have to meet it in all of them.
_COLD_CALLS = 3  # the first, and two to hold it against, in case one is disturbed
_MOST_CALLS = 256  # Work that recurs within so many calls, such as a flush, is told from a first call's.
_PAGE_SECS = 25e-6  # A page fault took 3 µs in a virtual machine. Too much here only hides leftovers.
_TOOK_MEMORY = -math.inf  # the sure time of a call during which the GPU's free memory fell
_SWEEPS_AHEAD = 32  # about 1 ms of work, which is longer than the host takes to launch a call

# Runs the benchmark's set-up again, and hands over its call and its stream in place of measuring them.
SetUp = Callable[[Callable[[CompiledCall, int], None]], None]


@dataclass(frozen=True)
class _Time:
    """Of one call: all of it, and the part that no one-time cost can explain."""

    secs: float
    sure_secs: float

    def exceeds(self, other: "_Time") -> bool:
        return self.sure_secs > _FACTOR * other.secs + _LEAST_SECS


def check(record: MeasurementRecord, set_up: SetUp, backend: Backend) -> None:
    """Raise if the round in `record` timed leftovers. That costs nothing unless its first call stood out."""
    first_secs, secs = record["first_call_secs"] or 0.0, record["time_secs"]["median"]
    first, usual = _Time(first_secs, first_secs), _Time(secs + (record["host_secs"] or 0.0), secs)
    if not _differs([first, usual]):
        return
    # Clearing the host's caches is slow, and most suspicions end without it.
    if not backend.card and not _is_suspect(_trial(set_up, _HostProbe(backend, cold=False)), usual):
        return
    probe = _GpuProbe(backend) if backend.card else _HostProbe(backend, cold=True)
    trials: list[list[_Time]] = []
    for _ in range(_SET_UPS):
        trials.append(_trial(set_up, probe))
        times = [_best(alike) for alike in zip(*trials, strict=False)]
        if not _is_suspect(times[:_COLD_CALLS], usual):
            return
    first, *later = times
    if all(_differs([first, time]) for time in later):
        raise MeasurementError(
            f"After each of {_SET_UPS} fresh set-ups, the first call took {format_time(first.secs)} at best, "
            f"and the second {format_time(later[0].secs)}. So the call changes what it works on, and would "
            "be timed on its own leftovers. Name what it changes in adaptbench::inputs(...), or put that "
            "back in adaptbench::reset(...). If the first call only prepares for the others, or you mean to "
            'time the leftovers, add .setting("restore", false).'
        )


def _is_suspect(times: Sequence[_Time], usual: _Time) -> bool:
    """Another process can slow a trial's later calls to look like its first, so `usual` counts too."""
    return bool(times) and (_differs(times) or times[0].exceeds(usual))


def _best(alike: Sequence[_Time]) -> _Time:
    """Of one call over the trials. Free memory is the whole card's, so one fall may be another process's."""
    secs = min(time.secs for time in alike)
    sure = [time.sure_secs for time in alike if time.sure_secs != _TOOK_MEMORY]
    return _Time(secs, _TOOK_MEMORY if len(alike) - len(sure) > 1 else min([secs, *sure]))


def _differs(times: Sequence[_Time]) -> bool:
    """Whether the first is far from the quickest of the others."""
    if len(times) < 2:
        return False
    quickest = min(times[1:], key=lambda time: time.secs)
    return times[0].exceeds(quickest) or quickest.exceeds(times[0])


def _trial(set_up: SetUp, probe: "_HostProbe | _GpuProbe") -> list[_Time]:
    """The calls after one set-up. There are none if the benchmark cannot run again, which proves nothing."""
    times: list[_Time] = []
    set_up(lambda call, stream: times.extend(probe.times(call, stream)))
    return times


def _series(time_call: Callable[[bool], _Time]) -> list[_Time]:
    """`time_call` is told whether to clear the cache. The later calls get about as long as the first took."""
    times = [time_call(True) for _ in range(_COLD_CALLS)]
    while len(times) < _MOST_CALLS and sum(time.secs for time in times[1:]) < _FACTOR * times[0].secs:
        times.append(time_call(False))
    return times


class _HostProbe:
    def __init__(self, backend: Backend, *, cold: bool) -> None:
        self._memory = backend.memory
        self._swept = np.ones(2 * backend.cache_bytes() if cold else 0, np.uint8)

    def times(self, call: CompiledCall, stream: int) -> list[_Time]:
        def time_call(cold: bool) -> _Time:
            if cold:
                self._swept.max(initial=0)
            held_bytes, faults = self._memory.held_bytes(), _page_faults()
            secs = call.repeat(1)
            # A huge page is one fault, and reading untouched memory makes nothing resident.
            pages = max(_page_faults() - faults, (self._memory.held_bytes() - held_bytes) // mmap.PAGESIZE)
            return _Time(secs, secs - pages * _PAGE_SECS)

        return _series(time_call)


def _page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


class _GpuProbe:
    def __init__(self, backend: Any) -> None:
        self._memory, self._sweep = backend.memory, backend.card.resources.sweep

    def times(self, call: CompiledCall, stream: int) -> list[_Time]:
        from adaptbench.backends.cuda.driver.device import synchronize

        clock, host_secs = WallClock(), []

        def time_call(cold: bool) -> _Time:
            synchronize()
            free_bytes = self._memory.free_bytes()
            if cold:
                self._sweep.on(stream)
                synchronize()
            started = clock.now()
            host_secs.append(call.repeat(1))
            synchronize()
            secs = clock.now() - started
            # It made a workspace, or managed memory moved to the GPU.
            return _Time(secs, secs if self._memory.free_bytes() >= free_bytes else _TOOK_MEMORY)

        times = _series(time_call)
        for _ in range(_SWEEPS_AHEAD):
            self._sweep.on(stream)
        started = clock.now()
        returned_secs = call.repeat(1)
        synchronize()
        if returned_secs > (clock.now() - started) / 2:  # It waits for the GPU, whose time is in the host's.
            return times
        # A library's new handle costs the host much in its first call, and the GPU nothing.
        return [_Time(time.secs, time.sure_secs - host) for time, host in zip(times, host_secs, strict=True)]
