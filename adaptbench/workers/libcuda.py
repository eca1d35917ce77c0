"""The CUDA driver without the bindings. The questions here neither load nor start it."""

import ctypes
import os
from contextlib import suppress

_NOT_INITIALIZED = 3


def initialize() -> None:
    """Start the driver. A context would take turns on the GPU with the process that measures."""
    with suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuInit(0)


def is_initialized() -> bool:
    library = _loaded()
    return library is not None and library.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != _NOT_INITIALIZED


def current_context() -> int | None:
    library, context = _loaded(), ctypes.c_void_p()
    return None if library is None or library.cuCtxGetCurrent(ctypes.byref(context)) else context.value


def used_memory_share() -> float | None:
    """How much of the current GPU's memory is taken, by any process, from 0 to 1."""
    library, free, total = _loaded(), ctypes.c_size_t(), ctypes.c_size_t()
    if library is None or not current_context():
        return None
    failed = library.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    return None if failed or not total.value else 1 - free.value / total.value


def _loaded() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return None
