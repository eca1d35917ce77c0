"""An empty kernel's own time, which the events read too but which is no part of their cost."""

import math
from collections.abc import Callable
from functools import cached_property

from adaptbench.backends.cuda import disk_cache
from adaptbench.backends.cuda.driver.api import driver_version
from adaptbench.backends.cuda.driver.device import synchronize
from adaptbench.backends.cuda.driver.graphs import Graph
from adaptbench.backends.cuda.timing.resources import TimingResources

_NODES = 256
_CLOCK_CLASS_MHZ = 60


class EmptyKernel:
    """The time is its pace when replayed back to back in a graph.

    That pace becomes some 0.2 µs slower, for good, once a process has done other work on the GPU, such as
    a few thousand launches. So it is taken as early as can be, again once the clock is up, and the least
    that any process has seen at this clock is kept.
    """

    def __init__(self, resources: TimingResources, clock_mhz: Callable[[], float]) -> None:
        self._resources, self._clock_mhz = resources, clock_mhz
        self._early_secs = math.inf

    def measure_early(self) -> None:
        if self._early_secs == math.inf:
            self._early_secs = self._measure()

    @cached_property
    def secs(self) -> float:
        return min(self._early_secs, self._measure())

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
            gated = resources.gate.last_expired < first_ticket
        secs = max(replay_secs - events_secs, 0.0) / _NODES
        key = (resources.device.uuid, driver_version(), round(self._clock_mhz() / _CLOCK_CLASS_MHZ))
        stored = disk_cache.read("empty-kernel", key)
        if stored and float(stored) <= secs:
            return float(stored)
        if gated:
            disk_cache.write("empty-kernel", key, repr(secs).encode())
        return secs
