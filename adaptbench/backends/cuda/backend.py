"""The back end for the current GPU."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

from adaptbench import calibration
from adaptbench.backends.cuda.ceilings.share import add_ceiling
from adaptbench.backends.cuda.driver.streams import Stream, timed_stream
from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.backends.cuda.monitor.usage import GpuMemory
from adaptbench.backends.cuda.profiling.counters import note_excess, read_counters
from adaptbench.backends.cuda.profiling.kernels import list_kernels, trace_kernels
from adaptbench.backends.cuda.timing.cupti_timer import CuptiTimer
from adaptbench.backends.cuda.timing.event_timer import EventTimer
from adaptbench.backends.cuda.timing.graph_timer import GraphTimer, capturable
from adaptbench.backends.cuda.timing.lateness import Lateness
from adaptbench.backends.cuda.timing.placement import displaced
from adaptbench.backends.cuda.timing.profiler import launch_for_profiler
from adaptbench.backends.cuda.timing.writeback import measure_writeback
from adaptbench.engine.passes import ExtraPass
from adaptbench.engine.protocols import Timer, WallClock
from adaptbench.engine.task import ALL_STREAMS, BoundCallable
from adaptbench.engine.warmup import warm_up
from adaptbench.record.model import KernelRecord, MeasurementRecord
from adaptbench.settings import Settings

_TIMERS = {"events": EventTimer, "graph": GraphTimer, "cupti": CuptiTimer}


class CudaBackend:
    def __init__(self, settings: Settings | None, traces: bool) -> None:
        self.card = CudaCard.current()
        self.memory = GpuMemory()
        # Rivals share these. With one each, their errors would look like a steady difference between them.
        self._latenesses: dict[tuple[int, str], Lateness] = {}
        self._settings = settings or Settings()
        self._traces = self._settings.trace_kernels and (traces or "trace_kernels" in self._settings.given)
        if settings and settings.correction and settings.timer != "cupti" and not settings.profile:
            self.card.empty_kernel.measure_early()

    def cache_bytes(self) -> int:
        return self.card.device.l2_bytes

    def default_stream(self, settings: Settings) -> Stream:
        stream = timed_stream(None)
        return Stream(capturable(self.card.resources, stream)) if settings.timer == "graph" else stream

    def open_timer(self, bound: BoundCallable, settings: Settings) -> Timer:
        stream = timed_stream(None if bound.stream is ALL_STREAMS else bound.stream)
        timer = _TIMERS[settings.timer](self.card, bound, settings, int(stream))
        if bound.stream is ALL_STREAMS:
            timer.time_all_streams()
        timer.latenesses = self._latenesses
        return timer

    def passes(self, timer: Timer) -> Iterator[ExtraPass]:
        assert isinstance(timer, EventTimer)
        # A hot call's writes stay where the next call wants them, and the other modes' times include them.
        if timer.method.cache == "read":
            yield partial(measure_writeback, self.card.resources, timer)
        if self._settings.counters:
            yield partial(read_counters, self.card.device, timer)
        if self._settings.counters or self._traces:  # last, since it sends CUPTI away
            yield partial(trace_kernels, self.card.resources, timer)

    def launch_for_profiler(self, bound: BoundCallable, settings: Settings, label: str) -> None:
        launch_for_profiler(self.card, bound, replace(settings, sync=True), label)

    def list_kernels(self, bound: BoundCallable, settings: Settings) -> list[KernelRecord] | None:
        timer = EventTimer(self.card, bound, replace(settings, sync=True), int(timed_stream(bound.stream)))
        warm_up(timer, replace(settings, warmup_secs=0.0), WallClock())
        return list_kernels(self.card.resources, timer)

    def displace(self, seed: int) -> AbstractContextManager[object]:
        return displaced(seed)

    def complete(self, record: MeasurementRecord, flops: dict[str, float]) -> None:
        device = self.card.device
        record["gpu"] = {"name": device.name, "uuid": device.uuid, "pci_bus_id": device.pci_bus_id}
        record["calibrated"] = calibration.is_calibrated(f"sm_{device.capability}")
        add_ceiling(record, flops, self.card.ceilings, device)
        note_excess(record, device)
