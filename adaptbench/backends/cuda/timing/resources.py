"""The engine's own kernels, events and memory in one CUDA context. They are made once and reused."""

import threading
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from adaptbench.backends.cuda.compile.kernel import Launch, own_launch
from adaptbench.backends.cuda.driver.api import check, driver, driver_version
from adaptbench.backends.cuda.driver.device import Device, current_context, synchronize
from adaptbench.backends.cuda.driver.events import elapsed_secs, new_event
from adaptbench.backends.cuda.driver.memory import DeviceArray, empty
from adaptbench.backends.cuda.timing.gate import Gate
from adaptbench.frameworks.arrays import address_of

QUEUE_DEPTH = 4  # the most spans in flight
BLOCK = 256
FINEST_TICK_SECS = 32e-9
_COARSE_TICKS_SECS = (1024e-9, 1000e-9, 512e-9, 500e-9)
_PRIMBENCH_CLEAR_BYTES = 256 << 20


class TimingResources:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.context = current_context()
        self.lock = threading.RLock()  # threads take turns, since they share the gate and the events
        self.has_context_events = driver_version() >= (12, 5) and hasattr(driver(), "cuCtxRecordEvent")
        self.full_grid = device.sm_count * device.threads_per_sm // BLOCK
        self.gate = Gate()
        self.empty = own_launch("empty")
        self.event_pairs = [(new_event(), new_event()) for _ in range(QUEUE_DEPTH)]
        self.relay_events: list[tuple[Any, Any, Any]] = []  # for each pause of the longest call so far
        self.stream_done = new_event()
        self.shortest_tail_secs: float | None = None  # from that event to the context's, with no work between
        # A kernel's first launch loads it, which waits for the whole GPU: never behind a closed gate.
        self.gate.pass_open(0)
        self.empty.on(0)
        synchronize()

    @cached_property
    def own_stream(self) -> int:
        """For graphs. It is a blocking stream, so that using the legacy one during a capture is an error."""
        return int(check(driver().cuStreamCreate(0)))

    @cached_property
    def mark(self) -> Launch:
        """For CUPTI's records, in which it ends a call as a gate begins one."""
        return own_launch("mark")

    @cached_property
    def relay_gate(self) -> Gate:
        gate = Gate("relay")
        gate.pass_open(0)  # which loads the kernel
        synchronize()
        return gate

    def clearer(self, cache: str) -> Callable[[Any], None] | None:
        """What clears the cache before a launch, given the stream."""
        cu = driver()
        if cache == "write":
            buffer = empty(_PRIMBENCH_CLEAR_BYTES, np.uint8)  # freed with the function that holds it
            return lambda stream: check(cu.cuMemsetD8Async(address_of(buffer), 0, buffer.nbytes, stream))
        return self.sweep.on if cache == "read" else None

    def random_bits(self, nbytes: int, keep: int = 0xFFFFFFFF, set_bits: int = 0) -> DeviceArray:
        buffer = empty(nbytes // 4, np.uint32)
        own_launch("fill", buffer, buffer.size, keep, set_bits, grid=self.full_grid, block=BLOCK).on(0)
        synchronize()
        return buffer

    def sweep_of(self, buffer: DeviceArray) -> Launch:
        return own_launch("sweep", buffer, buffer.nbytes // 16, grid=self.full_grid, block=BLOCK)

    def dirty(self, stream: Any) -> None:
        """Fill the L2 with writes that have not reached the memory."""
        check(driver().cuMemsetD8Async(address_of(self._swept), 0, self._swept.nbytes, stream))

    @cached_property
    def _swept(self) -> DeviceArray:
        return empty(2 * self.device.l2_bytes, np.uint8)

    @cached_property
    def sweep(self) -> Launch:
        self.dirty(0)
        sweep = self.sweep_of(self._swept)
        sweep.on(0)
        synchronize()
        return sweep

    def time_once(self, work: Callable[[], object], stream: Any = 0) -> float:
        """Event time of work of our own, which must have run before."""
        cu, (start, stop) = driver(), self.event_pairs[0]
        with self.lock:
            with self.gate.in_use():
                self.gate.close(stream, 0.01)
                check(cu.cuEventRecord(start, stream))
                work()
                check(cu.cuEventRecord(stop, stream))
            return elapsed_secs(start, stop)

    @cached_property
    def tick_secs(self) -> float:
        """The step of the events' clock, which is about a microsecond on many cards."""

        def empties(count: int) -> None:
            for _ in range(count):
                self.empty.on(0)

        return coarsest_tick([self.time_once(partial(empties, count)) for count in range(1, 13)])


def coarsest_tick(times: list[float]) -> float:
    for tick in _COARSE_TICKS_SECS:
        on_a_tick = sum(abs(secs - tick * round(secs / tick)) < 1.5 * FINEST_TICK_SECS for secs in times)
        if on_a_tick >= 0.75 * len(times):
            return tick
    return FINEST_TICK_SECS
