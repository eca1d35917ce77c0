"""One operation by itself, on operands like the model's and with the cache as the model leaves it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from adaptbench.capturing.calls import Call
from adaptbench.capturing.devices import Device
from adaptbench.checking.views import view_of
from adaptbench.engine.task import Task
from adaptbench.errors import AdaptbenchError
from adaptbench.measuring.counts import Counts
from adaptbench.measuring.round import Round
from adaptbench.record.capture_model import Touch
from adaptbench.settings import resolve

# A model has dozens of kinds, so each gets two launch cycles, or this long if it is noisy.
_ROUND = {"min_launches": 16, "noise_timeout_secs": 0.03, "cache": "hot"}
_LONG_SECS = 1e-3  # A call that takes longer needs no more than a few launches.


def usual_warmth(calls: Sequence[Call]) -> list[Touch]:
    """Of calls that are of one kind. Each layer leaves the cache much as the last did."""
    ordered = sorted(calls, key=lambda call: sum(t.bytes for t in call.warmth if t.operand is not None))
    return ordered[len(ordered) // 2].warmth


def time_alone(calls: Sequence[Call], device: Device) -> float | None:
    """On a GPU it is its kernels' time without the gaps between them, as inside the model."""
    kind, warmth = calls[0].kind, usual_warmth(calls)
    if kind is None or not kind.is_pytorchs:
        return None
    if any(operand.device not in (device.device, torch.device("cpu")) for operand in kind.operands):
        return None
    changes = any(use.is_written and use.is_read for use in calls[0].inputs)
    more: dict[str, Any] = {"timer": "cupti"} if device.warmer else {}
    more |= {"min_launches": 3} if calls[0].secs > _LONG_SECS else {}
    settings = resolve(_ROUND | more | {"restore": changes}).brief()

    try:
        with torch.no_grad(), torch.autocast(device.device.type, enabled=False):
            inputs = [operand.make() for operand in kind.operands]
            args, kwargs = kind.with_inputs(inputs)
            arrays = [view_of(tensor) if tensor.is_cuda else None for tensor in inputs]
            reset = partial(device.warmer, warmth, arrays) if device.warmer else None
            task = Task(lambda: kind.operation(*args, **kwargs), reset)
            with Round(task, device.backend, settings, extras=False) as measured:
                measured.run()
    except (AdaptbenchError, RuntimeError, IndexError):  # Memory is short, or it refuses such values.
        device.wait()  # This raises if the context has died.
        return None
    record = measured.record(Counts())
    kernels = record["kernels"]
    return sum(kernel["time_secs"] for kernel in kernels) if kernels else record["time_secs"]["median"]
