"""C++ memory as the arrays that the engine checks and restores. They own nothing."""

import ctypes
import os
from typing import Any

import numpy as np

from adaptbench.cpp import abi
from adaptbench.errors import UsageError


def view(array: abi.Array, role: str) -> Any:
    """`role` is "input", "output" or "answer". Only the reference's answer is never written to."""
    if not array.count:
        return np.empty(0, array.dtype.replace("bfloat", "float"))
    if array.is_on_gpu:
        from adaptbench.backends.cuda.driver.memory import DeviceArray

        return DeviceArray.at(array.address, (array.count,), array.dtype)
    what, nbytes = f"An {role} of {array.count:,} × {array.dtype}", array.count * array.item_bytes
    writes = role != "answer"
    if not all(_can_reach(array.address + offset, writes=writes) for offset in (0, nbytes - 1)):
        raise UsageError(
            f"{what} is not in memory that can be {'written to' if writes else 'read'}. Check its pointer "
            "and its count, and that it is no constant."
        )
    items = (ctypes.c_char * nbytes).from_address(array.address)
    if array.dtype != "bfloat16":
        return np.frombuffer(items, array.dtype)
    raise UsageError(f"{what} must be in the GPU's memory, since NumPy has no bfloat16.")


def _can_reach(address: int, *, writes: bool) -> bool:
    """The byte goes through a pipe and back, since a system call reports a bad address and does not crash."""
    byte = (ctypes.c_char * 1).from_address(address)
    reading, writing = os.pipe()
    try:
        os.write(writing, byte)
        return not writes or os.readv(reading, [byte]) == 1
    except OSError:
        return False
    finally:
        os.close(reading)
        os.close(writing)
