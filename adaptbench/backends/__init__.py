"""Where a callable runs. A back end gives the engine all that depends on the device."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:  # They bring NumPy, which must wait until the benchmarks have set its variables.
    from adaptbench.engine.passes import ExtraPass
    from adaptbench.engine.protocols import Card, Memory, Timer
    from adaptbench.engine.task import BoundCallable
    from adaptbench.record.model import KernelRecord, MeasurementRecord
    from adaptbench.settings import Settings


class Backend(Protocol):
    @property
    def card(self) -> Card | None:
        """The sensors and the heater. The host has none."""

    @property
    def memory(self) -> Memory: ...

    def cache_bytes(self) -> int:
        """The size of the cache that rotation must outgrow."""

    def default_stream(self, settings: Settings) -> int | None:
        """The stream that is timed if none is named."""

    def open_timer(self, bound: BoundCallable, settings: Settings) -> Timer:
        """A timer that clears the cache as the settings say. The caller stops it."""

    def passes(self, timer: Timer) -> Iterable[ExtraPass]:
        """The device's own extra passes for one of its timers."""

    def launch_for_profiler(self, bound: BoundCallable, settings: Settings, label: str) -> None:
        """Warm up, then launch once for a profiler to see."""

    def list_kernels(self, bound: BoundCallable, settings: Settings) -> list[KernelRecord] | None:
        """Warm up, then trace some calls. The process should time nothing after that."""

    def displace(self, seed: int) -> AbstractContextManager[object]:
        """Within this, new buffers lie elsewhere than they would have."""

    def complete(self, record: MeasurementRecord, flops: dict[str, float]) -> None:
        """Add the device's identity, and the share of its ceilings, to a record that has its counts."""


def open_backend(device: str, settings: Settings | None = None, *, traces: bool = False) -> Backend:
    """The host, or the current GPU. Give the settings as early as they are known.

    Without `traces`, kernels are traced only on request: that can take as long as a whole measurement.
    """
    if device == "cpu":
        from adaptbench.backends.host import HostBackend

        return HostBackend()
    from adaptbench.backends.cuda.backend import CudaBackend

    return CudaBackend(settings, traces)
