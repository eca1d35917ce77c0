"""C++ memory as the arrays that the engine checks and restores. They own nothing."""

import ctypes
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from adaptbench.backends.cuda.driver.memory import DeviceArray
from adaptbench.cpp import abi
from adaptbench.errors import UsageError


class _HostView(np.ndarray):
    """Unlike a plain array, it can be marked `is_input` or `is_gone`."""


def view(array: abi.Array, role: str) -> Any:
    """`role` is "input", "output" or "answer"."""
    if not array.count:
        return np.empty(0, array.dtype.replace("bfloat", "float")).view(_HostView)
    if array.is_on_gpu:
        return DeviceArray.at(array.address, (array.count,), array.dtype)
    what, nbytes = f"An {role} of {array.count:,} × {array.dtype}", array.count * array.item_bytes
    if not (_can_read(array.address) and _can_read(array.address + nbytes - 1)):
        raise UsageError(f"{what} is not in memory that can be read. Check its pointer and its count.")
    if array.dtype == "bfloat16":
        raise UsageError(f"{what} must be in the GPU's memory, since NumPy has no bfloat16.")
    return np.frombuffer((ctypes.c_char * nbytes).from_address(array.address), array.dtype).view(_HostView)


def without_uploads(inputs: Sequence[Any]) -> list[Any]:
    """For the reference. The engine changes a GPU's copy of a host array with it, if only the call has it."""
    on_host = [array for array in inputs if isinstance(array, np.ndarray)]

    def is_upload(array: DeviceArray) -> bool:
        alike = (other for other in on_host if other.shape == array.shape)
        return any(np.array_equal(other, array.to_numpy()) for other in alike)

    return [array for array in inputs if isinstance(array, np.ndarray) or not is_upload(array)]


def _can_read(address: int) -> bool:
    """A system call reports a bad address, where we would crash."""
    reading, writing = os.pipe()
    try:
        return os.write(writing, (ctypes.c_char * 1).from_address(address)) == 1
    except OSError:
        return False
    finally:
        os.close(reading)
        os.close(writing)
