"""The edge of the CUDA driver's bindings: loading them, and turning their codes into errors."""

import os
import sys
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
# An old cuda-python owns the same files as cuda-bindings, so it must go first.
_REINSTALL = (
    'Run pip uninstall cuda-python, and then pip install --force-reinstall "cuda-bindings>=12.8", '
    "or the version that your PyTorch asks for."
)


class CudaError(MeasurementError):
    """A driver call failed."""


class InstallError(NoGpuError):
    """What is installed cannot work together. The last sentence is the cure."""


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
        if sys.platform == "darwin":
            raise NoGpuError("No GPU can be used: there is no CUDA for macOS.") from None
        raise InstallError(f"cuda-bindings cannot be imported ({error}). {_REINSTALL}") from None
    try:
        (code,) = cu.cuInit(0)
    except (RuntimeError, OSError):  # this, and no code, is how the bindings say that libcuda is missing
        raise NoGpuError("No GPU was found: the NVIDIA driver (libcuda) is not installed.") from None
    if code:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        hidden = "" if visible is None else f", and CUDA_VISIBLE_DEVICES is {visible!r}"
        raise NoGpuError(f"No GPU was found: the driver answers {code.name}{hidden}.")
    _check_versions(_split(cu.CUDA_VERSION), _split(check(cu.cuDriverGetVersion())))
    return cu


def driver_version() -> tuple[int, int]:
    """The newest CUDA version that the driver supports."""
    return _split(check(driver().cuDriverGetVersion()))


def _split(version: int) -> tuple[int, int]:
    return version // 1000, version % 1000 // 10


def _check_versions(bindings: tuple[int, int], served: tuple[int, int]) -> None:
    """Refuse now what would otherwise fail in the middle of a measurement, with a function not found."""
    ours, theirs = "{}.{}".format(*bindings), "{}.{}".format(*served)
    if served < (12, 0):
        raise InstallError(f"This driver, for CUDA {theirs}, is too old. Update it to 525 or later.")
    if bindings < (12, 8):
        raise InstallError(f"The CUDA bindings are version {ours}, and 12.8 or later is needed. {_REINSTALL}")
    # From 13 on, the bindings read events through a function that came with CUDA 12.8.
    if bindings >= (13, 0) and served < (12, 8):
        raise InstallError(
            f"cuda-bindings {ours} cannot time on this driver, for CUDA {theirs}. Install adaptbench with "
            'its extra cu12, or run pip install "cuda-bindings>=12.8,<13", or update the driver to 570.'
        )
