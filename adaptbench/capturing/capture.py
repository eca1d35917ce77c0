"""One capture from start to end."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

import torch

from adaptbench.capturing.alone import time_alone
from adaptbench.capturing.calls import Call, Piece
from adaptbench.capturing.devices import Device, Gpu, Host
from adaptbench.capturing.recording import Recorder
from adaptbench.capturing.table import Table
from adaptbench.cpp import heartbeat
from adaptbench.errors import MeasurementError, UsageError
from adaptbench.frameworks import dynamo
from adaptbench.frameworks.versions import CAPTURES_COMPILED
from adaptbench.grouping import grouped
from adaptbench.record.capture_model import CaptureRecord

Step = Callable[[], object]

_PLAIN_STEPS, _LONG_SECS = 2, 2.0  # One may meet a hiccup of the host, which hardly moves a step of so long.
_BUSY_SHARE = 0.8  # of the host's time, which may hold waits for the GPU. In a loop, the longer one decides.


@dataclass(frozen=True)
class Captured:
    record: CaptureRecord
    calls: list[Call]  # views too, in their order


def open_device(name: str) -> Device:
    return Gpu() if name == "gpu" else Host()


def capture(step: Step, device: Device, before: Step) -> Captured:
    """The step has run twice, so that torch.compile's CUDA graphs are ready.

    `before` prepares for each further one, and is no part of it."""
    if dynamo.is_used() and torch.__version__ < CAPTURES_COMPILED:  # It compares as a version.
        raise UsageError(
            f"Capturing compiled code needs PyTorch {CAPTURES_COMPILED} or later, and this is "
            f"{torch.__version__}. Update it, or capture the step without torch.compile, after "
            "torch.compiler.reset()."
        )
    step_secs, host_secs = _plain_secs(step, before, device)
    with device.tracing():
        if isinstance(device, Gpu):
            before()
            device.trace_plain(step)
        calls = _recorded(step, before, device)
        working = [call for call in calls if call.pieces]
        for alike in grouped(working, lambda call: call.kind):
            if kind := alike[0].kind:
                heartbeat.beat()
                kind.alone_secs = time_alone(alike, device)
    operations_secs = sum(call.secs for call in working)
    if isinstance(device, Gpu):
        kernel_secs, launches = device.kernel_secs, device.launches
        is_busy = kernel_secs + launches * device.gap_secs > _BUSY_SHARE * host_secs
    else:
        kernel_secs, launches, is_busy = operations_secs, len(working), False
        if step_secs > operations_secs:
            working.append(Call(None, is_backward=False, pieces=[Piece("", step_secs - operations_secs)]))
    table = Table(working, device)
    record: CaptureRecord = {
        "bound": "gpu" if is_busy else "host",
        "step_secs": step_secs,
        "kernel_secs": kernel_secs,
        "launches": launches,
        "operations": table.by_operation(),
        "modules": table.by_module(),
    }
    return Captured(record, calls)


def _plain_secs(step: Step, before: Step, device: Device) -> tuple[float, float]:
    """Until its work is done, and until it returns."""
    times: list[tuple[float, float]] = []
    while len(times) < _PLAIN_STEPS and not (times and min(times)[0] > _LONG_SECS):
        before()
        device.wait()
        began = perf_counter()
        step()
        host_secs = perf_counter() - began
        device.wait()
        times.append((perf_counter() - began, host_secs))
    return min(times)


def _recorded(step: Step, before: Step, device: Device) -> list[Call]:
    recorder = Recorder(device.mark, device.device, device.cache_bytes)
    with recorder.listening():
        before()
        recorder.begin()
        step()
        recorder.end()
    if len(spans := device.spans()) != len(recorder.spans):
        raise MeasurementError(
            f"CUPTI reported {len(spans):,} of {len(recorder.spans):,} marks. Another profiler may be taking "
            "its records. Run without it."
        )
    for call, pieces in zip(recorder.spans, spans, strict=True):
        # On the host, what lies between two operations is mostly the recorder's own work.
        if call and (call.kind or isinstance(device, Gpu)):
            call.pieces = pieces
    if isinstance(device, Gpu):
        device.as_in_the_plain_step([call.pieces for call in recorder.calls])
    return [call for call in recorder.calls if call.kind or call.pieces]
