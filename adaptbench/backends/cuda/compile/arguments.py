"""Converts Python values to the bytes of a kernel's parameters."""

import ctypes
import numbers
import struct
import sys
from typing import Any

import numpy as np

from adaptbench.backends.cuda.compile.nvrtc import Parameter
from adaptbench.engine.task import address_of

_WANTED = {
    "pointer": "an array on the GPU (see cuda.to_device), an address or None",
    "integer": "an integer that fits {size} bytes",
    "float": "a number",
    "struct": "a NumPy scalar, ctypes structure or bytes of {size} bytes",
}


def pack(value: Any, parameter: Parameter) -> bytes:
    """Raises ValueError with what the parameter takes."""
    packed = _pack(value, parameter.kind, parameter.size)
    if packed is None or len(packed) != parameter.size:
        raise ValueError(_WANTED[parameter.kind].format(size=parameter.size))
    return packed


def _pack(value: Any, kind: str, size: int) -> bytes | None:
    if kind == "struct":
        if isinstance(value, np.generic):
            return value.tobytes()
        return bytes(value) if isinstance(value, bytes | ctypes.Structure | ctypes.Array) else None
    if kind == "float":
        return struct.pack("f" if size == 4 else "d", value) if isinstance(value, numbers.Real) else None
    if kind == "pointer" and (value is None or _is_on_gpu(value)):
        value = 0 if value is None else address_of(value)
    if isinstance(value, numbers.Integral | np.bool_) and -(1 << 8 * size - 1) <= int(value) < 1 << 8 * size:
        return int(value).to_bytes(size, sys.byteorder, signed=int(value) < 0)
    return None


def _is_on_gpu(value: Any) -> bool:
    if hasattr(value, "is_cuda"):  # PyTorch; a kernel can also reach its pinned memory
        return bool(value.is_cuda or value.is_pinned())
    return hasattr(value, "__cuda_array_interface__")
