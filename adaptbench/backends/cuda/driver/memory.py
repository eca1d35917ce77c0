"""Arrays in device memory."""

import math
import operator
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from adaptbench.backends.cuda.driver.api import check, driver
from adaptbench.backends.cuda.driver.device import current_context, synchronize
from adaptbench.errors import UsageError


@dataclass
class Usage:
    """The bytes in this process's arrays."""

    held_bytes: int = 0
    peak_bytes: int = 0

    def add(self, nbytes: int) -> None:
        self.held_bytes += nbytes
        self.peak_bytes = max(self.peak_bytes, self.held_bytes)


usage = Usage()


class DeviceArray:
    """A contiguous array on the GPU, freed with its last reference. Make one with `empty` or `to_device`."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        if dtype.hasobject or min(shape, default=0) < 0:
            raise UsageError(f"An array of shape {shape} and dtype {dtype} cannot be put on the GPU.")
        self._describe(shape, dtype, dtype.name)
        current_context()
        self.address = int(check(driver().cuMemAlloc(max(self.nbytes, 1))))
        weakref.finalize(self, driver().cuMemFree, self.address).atexit = False
        usage.add(self.nbytes)
        weakref.finalize(self, usage.add, -self.nbytes).atexit = False

    @classmethod
    def at(cls, address: int, shape: tuple[int, ...], dtype_name: str, owner: object = None) -> "DeviceArray":
        """A view of memory that somebody else frees. NumPy has no bfloat16, so its copies are the bits."""
        view = cls.__new__(cls)
        view._describe(shape, np.dtype("uint16" if dtype_name == "bfloat16" else dtype_name), dtype_name)
        view.address, view._owner = address, owner
        return view

    def _describe(self, shape: tuple[int, ...], dtype: np.dtype[Any], dtype_name: str) -> None:
        self.shape, self.dtype, self.dtype_name = shape, dtype, dtype_name
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize
        self._owner: object = None

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {"version": 3, "shape": self.shape, "typestr": self.dtype.str, "data": (self.address, False)}

    def to_numpy(self) -> NDArray[Any]:
        """Wait for the GPU's work, and copy the array to the host."""
        host = np.empty(self.shape, self.dtype)
        synchronize()
        check(driver().cuMemcpyDtoH(host.ctypes.data, self.address, self.nbytes))
        return host

    def _copy_from(self, host: NDArray[Any]) -> None:
        check(driver().cuMemcpyHtoD(self.address, host.ctypes.data, host.nbytes))
        synchronize()  # the copy may still be in flight, and a non-blocking stream would not wait for it

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype})"


def empty(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> DeviceArray:
    """An uninitialised array on the GPU."""
    extents = shape if isinstance(shape, tuple | list) else (shape,)
    return DeviceArray(tuple(operator.index(extent) for extent in extents), np.dtype(dtype))


def to_device(array: ArrayLike) -> DeviceArray:
    """A copy of a NumPy array on the GPU."""
    host = np.asarray(array, order="C")
    copy = DeviceArray(host.shape, host.dtype)
    copy._copy_from(host)
    return copy
