"""Converts Python values to the bytes of a function's parameters."""

import ctypes
import numbers
import re
import struct
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from adaptbench.backends.cuda.compile.parameters import Parameter
from adaptbench.backends.cuda.driver.streams import timed_stream
from adaptbench.errors import UsageError
from adaptbench.frameworks.arrays import address_of

_WANTED = {
    "pointer": "an array on the GPU (see cuda.to_device), an address or None",
    "integer": "an integer that fits {size} bytes",
    "unsigned": "an integer that fits {size} bytes",
    "struct": "a NumPy scalar, ctypes structure or bytes of {size} bytes",
}
_NUMBER_DTYPE = re.compile(r"(u?int|b?float)(16|32|64)")


class Slots:
    """Packed arguments, as the array of pointers that a launch takes."""

    def __init__(self, packed: Sequence[bytes], held: object) -> None:
        self.values = [(ctypes.c_char * len(value)).from_buffer_copy(value) for value in packed]
        self._pointers = (ctypes.c_void_p * len(packed))(*map(ctypes.addressof, self.values))
        self._held = held  # the arrays, which must outlive the launch
        self.address = ctypes.addressof(self._pointers) if packed else 0


def pack_all(
    name: str, arguments: Sequence[object], parameters: Sequence[Parameter], *, on_host: bool = False
) -> Slots:
    """A function that runs `on_host` may also be given the host's memory."""
    if len(arguments) != len(parameters):
        raise UsageError(f"{name} takes {len(parameters)} arguments, not {len(arguments)}.")
    packed = []
    for position, (value, parameter) in enumerate(zip(arguments, parameters, strict=True), 1):
        try:
            packed.append(pack(value, parameter, on_host=on_host))
        except ValueError as error:
            wanted, *found = error.args
            got = repr(value) if isinstance(value, numbers.Number) else type(value).__name__
            raise UsageError(
                f"Argument {position} of {name} must be {wanted}, not {found[0] if found else got}."
            ) from None
    return Slots(packed, arguments)


def pack(value: Any, parameter: Parameter, *, on_host: bool = False) -> bytes:
    """Raises ValueError with what the parameter takes, and perhaps with what it was given."""
    if parameter.kind == "pointer":
        value = _address(value, parameter.element, on_host)
    elif parameter.kind == "stream":
        value = int(timed_stream(value))
    packed = _pack(value, parameter.kind, parameter.size)
    if packed is None or len(packed) != parameter.size:
        raise ValueError(_WANTED.get(parameter.kind, "a number").format(size=parameter.size))
    return packed


def _pack(value: Any, kind: str, size: int) -> bytes | None:
    if kind in ("half", "bfloat16"):
        # Two bytes that are no float are the value's bits, which is how NumPy holds a bfloat16.
        is_bits = isinstance(value, np.generic) and value.nbytes == 2 and not isinstance(value, np.floating)
        if is_bits or not isinstance(value, numbers.Real):
            return _pack(value, "struct", size)
        with np.errstate(over="ignore"):
            return np.float16(float(value)).tobytes() if kind == "half" else _bfloat16(float(value))
    if kind == "struct":
        if isinstance(value, np.generic):
            return value.tobytes()
        return bytes(value) if isinstance(value, bytes | ctypes.Structure | ctypes.Array) else None
    if kind == "float":
        return struct.pack("f" if size == 4 else "d", value) if isinstance(value, numbers.Real) else None
    if isinstance(value, numbers.Integral | np.bool_) and -(1 << 8 * size - 1) <= int(value) < 1 << 8 * size:
        return int(value).to_bytes(size, sys.byteorder, signed=int(value) < 0)
    return None


def _bfloat16(value: float) -> bytes:
    """The upper half of a float32, rounded to the nearest even."""
    bits = int(np.float32(value).view(np.uint32))
    rounded = 0x7FFF if value != value else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return rounded.to_bytes(2, sys.byteorder)


def _address(value: Any, element: Parameter | None, on_host: bool) -> object:
    """The value itself if it is not memory that the function can reach."""
    if value is None:
        return 0
    if on_host and isinstance(value, bytes):
        return ctypes.cast(ctypes.c_char_p(value), ctypes.c_void_p).value
    if on_host and isinstance(value, ctypes._SimpleCData | ctypes.Structure | ctypes.Array):
        return ctypes.addressof(value)
    if not (_is_on_gpu(value) or (on_host and (isinstance(value, np.ndarray) or hasattr(value, "is_cuda")))):
        return value
    dtype = str(getattr(value, "dtype", "")).rpartition(".")[2]
    if element and not _suits(dtype, element):
        raise ValueError(f"an array of {element.dtype}", f"of {dtype}. To reinterpret it, pass its address")
    return address_of(value)


def _suits(dtype: str, element: Parameter) -> bool:
    """False only for a sure mistake: kernels do read items as bits, as bytes, or packed into words."""
    given = _NUMBER_DTYPE.fullmatch(dtype)
    if not given or element.size == 1 or element.kind == "unsigned":
        return True
    size = int(given[2]) // 8
    return size == element.size or (size < element.size and element.kind == "integer" and "float" in dtype)


def _is_on_gpu(value: Any) -> bool:
    if hasattr(value, "is_cuda"):  # PyTorch; a kernel can also reach its pinned memory
        return bool(value.is_cuda or value.is_pinned())
    return hasattr(value, "__cuda_array_interface__")
