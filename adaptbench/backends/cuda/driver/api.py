"""The edge of the CUDA driver's bindings: loading them, and turning their codes into errors."""

import os
from functools import cache
from importlib import import_module
from typing import Any

from adaptbench.errors import MeasurementError, NoGpuError

_ADVICE = {
    "CUDA_ERROR_OUT_OF_MEMORY": "The GPU is out of memory.",
    "CUDA_ERROR_ILLEGAL_ADDRESS": "A kernel made an illegal memory access; compute-sanitizer can find it.",
    "CUDA_ERROR_ASSERT": "A device-side assert failed.",
    "CUDA_ERROR_LAUNCH_TIMEOUT": "The display's watchdog ended a kernel.",
    "CUDA_ERROR_INVALID_IMAGE": "NVRTC may be too new for the driver: see `adaptbench doctor`.",
}


class CudaError(MeasurementError):
    """A driver call failed."""


def check(returned: tuple[Any, ...]) -> Any:
    """Unpack what a binding returned: nothing, one value or several."""
    code = returned[0]
    if code:
        raise CudaError(f"{code.name}. {_ADVICE.get(code.name, '')}".strip())
    return returned[1] if len(returned) == 2 else returned[1:]


@cache
def driver() -> Any:
    """The initialised `cuda.bindings.driver`. Raises NoGpuError with the reason why there is none."""
    try:
        cu = import_module("cuda.bindings.driver")
    except ImportError as error:
        raise NoGpuError(f"No GPU can be used: cuda-python cannot be imported ({error}).") from None
    try:
        (code,) = cu.cuInit(0)
    except (RuntimeError, OSError):  # this, and no code, is how the bindings say that libcuda is missing
        raise NoGpuError("No GPU was found: the NVIDIA driver (libcuda) is not installed.") from None
    if code:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        hidden = "" if visible is None else f", and CUDA_VISIBLE_DEVICES is {visible!r}"
        raise NoGpuError(f"No GPU was found: the driver answers {code.name}{hidden}.")
    return cu


def driver_version() -> tuple[int, int]:
    """The newest CUDA version that the driver supports."""
    version = int(check(driver().cuDriverGetVersion()))
    return version // 1000, version % 1000 // 10
