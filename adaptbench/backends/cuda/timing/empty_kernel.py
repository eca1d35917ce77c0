"""An empty kernel's own time, which the events read too but which is no part of their cost."""

import math
from collections.abc import Callable
from functools import cached_property
from statistics import median

from adaptbench import disk_cache
from adaptbench.backends.cuda.driver.api import driver_version
from adaptbench.backends.cuda.driver.device import synchronize
from adaptbench.backends.cuda.driver.graphs import Graph
from adaptbench.backends.cuda.timing.resources import TimingResources
from adaptbench.calibration import PROFILE

_NODES = 256
_CLOCK_CLASS_MHZ = 60
_KEPT_READINGS = 16
_AGREE_WITHIN = 0.04


class EmptyKernel:
    """The time is its pace when replayed back to back in a graph.

    That pace becomes some 0.2 µs slower, for good, once a process has done other work on the GPU, such as
    a few thousand launches. So it is taken as early as can be, and again once the clock is up. The
    latest processes' readings at this clock are kept, so that one that came too late can borrow theirs.
    """

    def __init__(self, resources: TimingResources, clock_mhz: Callable[[], float]) -> None:
        self._resources, self._clock_mhz = resources, clock_mhz
        self._early_secs = math.inf
        self._gated = True

    def measure_early(self) -> None:
        if self._early_secs == math.inf:
            self._early_secs = self._measure()

    @cached_property
    def secs(self) -> float:
        own_secs = min(self._early_secs, self._measure())
        key = (self._resources.device.uuid, driver_version(), round(self._clock_mhz() / _CLOCK_CLASS_MHZ))
        readings = [*map(float, (disk_cache.read("empty-kernels", key) or b"").split()), own_secs]
        if self._gated:
            disk_cache.write("empty-kernels", key, " ".join(map(repr, readings[-_KEPT_READINGS:])).encode())
        return _lowest_confirmed(readings, own_secs)

    def _measure(self) -> float:
        resources, stream = self._resources, self._resources.own_stream

        def queue_many() -> None:
            for _ in range(_NODES):
                resources.empty.on(stream)

        with resources.lock:
            synchronize()
            first_ticket, graph = resources.gate.ticket + 1, Graph(queue_many, stream)
            replay_secs = min(resources.time_once(graph, stream) for _ in range(3))
            events_secs = min(resources.time_once(lambda: None, stream) for _ in range(3))
            self._gated &= resources.gate.last_expired < first_ticket
        return max(replay_secs - events_secs, 0.0) / _NODES


def _lowest_confirmed(readings: list[float], own_secs: float) -> float:
    """A reading counts only if another agrees with it, and if our own could be that pace slowed down."""
    for low in sorted(secs for secs in readings if secs >= own_secs - PROFILE.empty_slowdown_secs):
        if len(agreeing := [secs for secs in readings if low <= secs <= low * (1 + _AGREE_WITHIN)]) > 1:
            # They may all have come too late. If ours is lower than that would explain, it is the odd one.
            too_low = own_secs < low - PROFILE.empty_slowdown_secs
            return median(agreeing) if too_low else min(median(agreeing), own_secs)
    return own_secs
