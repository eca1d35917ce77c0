"""Reads and overwrites the arrays of NumPy, PyTorch, CuPy and JAX, each on its own device."""

import math
import numbers
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_CHUNK = 1 << 24  # elements, so that the temporaries of a large array stay small


class Array:
    """A number or an array. Numbers and JAX's arrays cannot be written to, and are read through NumPy."""

    xp: Any = np

    def __init__(self, data: Any, *, writable: bool = True) -> None:
        self.data, self.writable = data, writable
        self.shape, self.dtype = tuple(data.shape), str(data.dtype).removeprefix("torch.")
        self.is_whole = self.dtype.startswith(("int", "uint", "bool", "object"))  # a Python int past 64 bits

    @property
    def precision(self) -> tuple[float, float]:
        """The relative step between values, and the least step."""
        if self.is_whole:
            return 0.0, 0.0
        info = self._finfo()
        return float(info.eps), float(info.eps) * float(info.tiny)

    @property
    def place(self) -> object:
        """Arrays of one place can be computed with together."""
        return self.xp, str(getattr(self.data, "device", ""))

    @property
    def address(self) -> int | None:
        return address_of(self.data)

    def wait(self) -> None:
        """For all the work on its device, whatever the stream."""

    def copy(self) -> "Array":
        return type(self)(self.data.copy())

    def on_host(self) -> "Array":
        return self

    def chunks(self, dtype: str) -> Iterator[Any]:
        flat = self.data.reshape(-1)
        for start in range(0, len(flat), _CHUNK):
            yield self._cast(flat[start : start + _CHUNK], dtype)

    def spoil(self, *, far: bool) -> None:
        """Change every element. A whole number may be an index, so it moves by only one unless `far`."""
        if self.is_whole:
            self.write(~self.data if far or self.dtype == "bool" else self.data ^ 1)
        else:
            self.write(math.nan)

    def write(self, values: Any) -> None:
        self.data[...] = values

    def _finfo(self) -> Any:
        return sys.modules.get("ml_dtypes", np).finfo(self.data.dtype)  # which knows bfloat16 and float8

    def _cast(self, data: Any, dtype: str) -> Any:
        return data.astype(dtype, copy=False)


class _PythonNumber(Array):
    def _finfo(self) -> Any:
        return np.finfo("float32")  # It often comes from .item(), which hides the dtype.


class _Mirrored(Array):
    """A GPU array that has no arithmetic of its own, through a copy on the host."""

    def __init__(self, original: Any, data: Any, upload: Callable[[Any], object]) -> None:
        super().__init__(data)
        self._original, self._upload = original, upload

    @property
    def address(self) -> int | None:
        return address_of(self._original)

    def copy(self) -> Array:
        return Array(self.data.copy())

    def write(self, values: Any) -> None:
        super().write(values)
        self._upload(self.data)


class _CupyArray(Array):
    @property
    def xp(self) -> Any:
        return sys.modules["cupy"]

    def wait(self) -> None:
        self.data.device.synchronize()

    def on_host(self) -> Array:
        return Array(self.data.get())


class _Tensor(Array):
    @property
    def xp(self) -> Any:
        return sys.modules["torch"]

    def wait(self) -> None:
        if self.data.is_cuda:
            self.xp.cuda.synchronize(self.data.device)

    def copy(self) -> Array:
        return _Tensor(self.data.clone())

    def on_host(self) -> Array:
        data = self.data.cpu().resolve_conj().resolve_neg()
        return Array((data.float() if self.dtype.startswith(("bfloat", "float8")) else data).numpy())

    def spoil(self, *, far: bool) -> None:
        # PyTorch computes little with the wider unsigned types.
        if self.dtype in ("uint16", "uint32", "uint64"):
            _Tensor(self.data.view(getattr(self.xp, self.dtype[1:]))).spoil(far=far)
        else:
            super().spoil(far=far)

    def write(self, values: Any) -> None:
        with self.xp.inference_mode():  # the only mode in which every tensor may be written to
            self.data[...] = values

    def _finfo(self) -> Any:
        return self.xp.finfo(self.data.dtype)

    def _cast(self, data: Any, dtype: str) -> Any:
        return data.to(getattr(self.xp, dtype))


def as_array(value: Any) -> Array | None:
    """None for anything but a number or an array of numbers."""

    def is_a(module: str, name: str) -> bool:
        return isinstance(value, getattr(sys.modules.get(module), name, ()))

    if is_a("torch", "Tensor"):
        if value.layout != sys.modules["torch"].strided:
            return _Tensor(value.detach().to_dense(), writable=False)
        return _Tensor(value.data, writable=not _repeats_elements(value.shape, value.stride()))
    if is_a("cupy", "ndarray"):
        return _CupyArray(value, writable=not _repeats_elements(value.shape, value.strides))
    if hasattr(value, "__cuda_array_interface__") and hasattr(value, "_copy_from"):  # adaptbench.cuda's
        return _Mirrored(value, value.to_numpy(), value._copy_from)
    if not is_a("jax", "Array") and not isinstance(value, np.ndarray | np.generic | numbers.Number):
        return None
    data = np.asarray(value)
    if isinstance(value, int) and data.dtype == object:
        return Array(data, writable=False)
    if data.dtype.kind not in "biufc" and not data.dtype.name.startswith(("bfloat", "float8")):
        return None
    kind = _PythonNumber if type(value) in (float, complex) else Array
    return kind(data, writable=isinstance(value, np.ndarray) and value.flags.writeable)


def address_of(array: Any) -> int | None:
    if hasattr(array, "data_ptr"):  # PyTorch, whose array interface refuses some dtypes
        return int(array.data_ptr())
    interface = getattr(array, "__cuda_array_interface__", None) or getattr(
        array, "__array_interface__", None
    )
    return int(interface["data"][0]) if interface else None


def _repeats_elements(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    return any(size > 1 and not stride for size, stride in zip(shape, strides, strict=True))
