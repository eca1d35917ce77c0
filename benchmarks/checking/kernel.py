"""One kernel of the corpus, and how it fares."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import torch

import adaptbench as ab
from benchmarks.fresh import Row

Function = Callable[..., Any]
FORMS = ("closure", "inputs=")


@dataclass
class Kernel:
    make: Callable[[], tuple[Any, ...]]
    fn: Function
    reference: Function | None
    cause: str = ""  # what the message about a wrong one must say
    check: Function | None = None
    backward: bool = False
    forms: tuple[str, ...] = FORMS


def judged(name: str, build: Callable[[], Kernel], form: str, device: str) -> Row | None:
    """`status` is checked, weak or failed. None if the kernel has no such form."""
    with torch.device("cuda" if device == "gpu" else "cpu"):
        kernel = build()
    if form not in kernel.forms:
        return None

    def make() -> tuple[Any, ...]:
        with torch.device("cuda" if device == "gpu" else "cpu"):
            return kernel.make()

    arguments = make() if form == "closure" else ()

    def bound(function: Function | None) -> Any:
        return (lambda: function(*arguments)) if function and arguments else function

    began = perf_counter()
    try:
        result = ab.measure(
            bound(kernel.fn),
            inputs=None if arguments else make,
            reference=bound(kernel.reference),
            check=bound(kernel.check),
            backward=kernel.backward,
            device=device,
            noise_timeout_secs=0.02,
        )
        status = "checked" if result.record["checked"] else "weak"
        message = next((warning.message for warning in result.warnings if warning.code == "weak_check"), "")
    except ab.MeasurementError as error:
        status, message = "failed", str(error)
    has_cause = bool(re.search(kernel.cause, message))
    row = {"name": name, "form": form, "status": status, "message": message, "has_cause": has_cause}
    return row | {"wall_secs": perf_counter() - began}
