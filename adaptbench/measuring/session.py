"""Puts the engine together for one task, on the GPU or on the host."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from adaptbench.backends.host import HostTimer, cache_bytes
from adaptbench.engine.diagnoses import above_peak
from adaptbench.engine.executor import Executor
from adaptbench.engine.progress import Listener, ignore
from adaptbench.engine.protocols import WallClock
from adaptbench.engine.record import describe
from adaptbench.engine.task import BoundCallable, Task
from adaptbench.engine.warmup import warm_up
from adaptbench.errors import UsageError
from adaptbench.measuring.counts import Counts
from adaptbench.record.entry import rates
from adaptbench.settings import Settings

if TYPE_CHECKING:
    from adaptbench.backends.cuda.monitor.card import CudaCard


def open_card(device: str, settings: Settings | None = None) -> "CudaCard | None":
    """The current GPU, or None for the host. Give the settings as early as they are known."""
    if device == "cpu":
        return None
    from adaptbench.backends.cuda.monitor.card import CudaCard

    card = CudaCard.current()
    if settings and settings.correction and settings.timer != "cupti" and not settings.profile:
        card.empty_kernel.measure_early()
    return card


@contextmanager
def open_executor(
    task: Task, card: "CudaCard | None", settings: Settings, listener: Listener = ignore
) -> Iterator[Executor]:
    if card is None:
        if task.stream is not None:
            raise UsageError("stream= makes no sense with device='cpu'.")
        workload = BoundCallable(task, settings, cache_bytes)
        yield Executor(HostTimer(workload), None, settings, WallClock(), listener, workload.check)
        return
    from adaptbench.backends.cuda.timing.timers import open_timer

    workload = BoundCallable(task, settings, lambda: card.device.l2_bytes)
    with open_timer(card, workload, settings, task.stream) as timer:
        yield Executor(timer, card, settings, WallClock(), listener, workload.check)


def profile(task: Task, card: "CudaCard | None", settings: Settings, name: str) -> None:
    """Warm up, then launch once for a profiler to see. Nothing is timed."""
    workload = BoundCallable(task, replace(settings, cache="hot", given=frozenset({"cache"})), cache_bytes)
    if card is None:
        warm_up(HostTimer(workload), settings, WallClock(), lambda: None)
        return
    from adaptbench.backends.cuda.timing.profiler import launch_for_profiler

    launch_for_profiler(card, workload, settings, task.stream, name)


def body_of(executor: Executor, card: "CudaCard | None", counts: Counts) -> dict[str, Any]:
    """The finished measurement with its throughput: an entry but for its identity."""
    body = describe(executor) | counts.as_record()
    body.update(gpu=None, ceiling=None)
    moved = (counts.bytes_read or 0) + (counts.bytes_written or 0)
    if card:
        body["gpu"] = card.identity
        if moved or counts.flops:
            body["ceiling"] = card.ceilings.limits(memory=moved > 0, flops=counts.flops)
    rates(body)
    peak = card.device.peak_bytes_per_second if card else None
    if card and peak and (body["bytes_per_second"] or 0) > peak:
        cache = executor.timer.method.cache
        caution = above_peak(body["bytes_per_second"], moved, peak, card.device.l2_bytes, cache)
        body["warnings"].append(asdict(caution))
    return body
