"""An array of any framework, as the memory that it lies in. `on_host` and `on_gpu` work on that memory."""

import math
import numbers
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from adaptbench.checking.dtypes import DTYPES, HUGE_INT, UNCHANGED, Change, Dtype

_COMPLEX = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}


class Band(NamedTuple):
    """The expected values under a limit that are in no lower band."""

    limit: float
    atol: float
    typical: float


class Tolerance(NamedTuple):
    """An element passes within its band's `atol + rtol * abs(expected)`."""

    rtol: float
    bands: tuple[Band, ...]


class Differences(NamedTuple):
    """In the sums, each error and value is a share of `abs(expected) + typical`, so that no few rule them."""

    wrong: int
    first_wrong: int
    largest: float
    largest_share: float
    errors: float
    errors_squared: float
    errors_by_values: float
    values_squared: float
    low_errors: float  # the absolute errors in the lowest band, and their number
    low_count: float
    finite: float  # the number of errors that are, and so are in the sums


@dataclass(frozen=True)
class Array:
    """Two are equal if they are the same view of the same memory."""

    owner: Any = field(compare=False)  # It keeps the memory alive.
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: Dtype
    on_gpu: bool
    writable: bool = field(default=True, compare=False)
    is_python_float: bool = field(default=False, compare=False)
    is_complex: bool = field(default=False, compare=False)  # Then its last axis has the two parts.
    owner_address: int | None = field(default=None, compare=False)  # a tensor's, when this was made

    @classmethod
    def dense(cls, owner: Any, address: int, shape: tuple[int, ...], dtype: Dtype, on_gpu: bool) -> "Array":
        return cls(owner, address, shape, _dense_strides(shape, dtype.size), dtype, on_gpu)

    @property
    def place(self) -> Any:
        return place(self.on_gpu)

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.size

    @cached_property
    def span(self) -> tuple[int, int]:
        """Its first byte, and the one after its last."""
        reaches = [(extent - 1) * stride for extent, stride in zip(self.shape, self.strides, strict=True)]
        low = self.address + sum(reach for reach in reaches if reach < 0)
        return low, low + (sum(map(abs, reaches)) + self.dtype.size if self.size else 0)

    @property
    def is_gone(self) -> bool:
        """PyTorch can take memory from a live tensor: by a resize, or by the next replay of a CUDA graph."""
        if getattr(self.owner, "is_gone", False):  # a view of a C++ array that has moved
            return True
        with suppress(RuntimeError):
            return self.owner_address is not None and self.owner.data_ptr() != self.owner_address
        return True

    @property
    def may_change(self) -> bool:
        """Whether a check may give it other values for a moment."""
        return self.writable and not self.is_gone and self.place.may_change(self)

    def overlaps(self, others: Iterable["Array"]) -> bool:
        low, high = self.span
        return any(self.on_gpu == a.on_gpu and low < a.span[1] and a.span[0] < high for a in others)

    def without_owner(self) -> "Array":
        """Only to remember where it lay."""
        return replace(self, owner=None, owner_address=None)

    def element(self, position: int) -> "Array":
        indices = np.unravel_index(position, self.shape) if self.shape else ()
        offset = sum(int(index) * stride for index, stride in zip(indices, self.strides, strict=True))
        return replace(self, address=self.address + offset, shape=(), strides=())

    def part(self, box: tuple[range, ...]) -> "Array":
        offset = sum(indices.start * stride for indices, stride in zip(box, self.strides, strict=True))
        strides = tuple(indices.step * stride for indices, stride in zip(box, self.strides, strict=True))
        return replace(self, address=self.address + offset, shape=tuple(map(len, box)), strides=strides)

    def box_of_differences(self, other: "Array") -> tuple[range, ...]:
        """For each axis, the indices between which all differences lie."""
        box = [range(extent) for extent in self.shape]
        for axis, whole in enumerate(box):
            ends = []
            for indices in (whole, whole[::-1]):
                box[axis] = indices
                mine, theirs = (array.part(tuple(box))._with_axis_first(axis) for array in (self, other))
                ends.append(indices[(mine.first_difference(theirs) or 0) // (mine.size // len(whole))])
            box[axis] = range(ends[0], ends[1] + 1)
        return tuple(box)

    def _with_axis_first(self, axis: int) -> "Array":
        shape, strides = (
            (each[axis], *each[:axis], *each[axis + 1 :]) for each in (self.shape, self.strides)
        )
        return replace(self, shape=shape, strides=strides)

    def thinned(self, most: int) -> "Array":
        """A view of at most so many elements, from all over it."""
        box = [range(extent) for extent in self.shape]
        while math.prod(map(len, box)) > most:
            longest = box.index(max(box, key=len))
            box[longest] = box[longest][::3]  # odd, unlike most tiles
        return self.part(tuple(box))

    def copy(self) -> "Array":
        if self.dtype == HUGE_INT:
            return self
        owner, address = self.place.allocate(self.nbytes)
        made = Array.dense(owner, address, self.shape, self.dtype, self.on_gpu)
        made.write(self)
        return replace(made, is_python_float=self.is_python_float, is_complex=self.is_complex)

    def write(self, source: "Array", change: Change = UNCHANGED) -> None:
        """`source` has the same shape, dtype and place."""
        if self.size and not (self.is_gone or source.is_gone):
            self.place.write(self, source, change)

    def change(self, change: Change) -> None:
        if change != UNCHANGED:
            self.write(self, change)

    def first_difference(self, other: "Array", start: int = 0) -> int | None:
        """Of the bits, from `start` on and then from the beginning. `other` is as `write` needs it."""
        if not self.size or self.is_gone or other.is_gone:
            return None
        position: int | None = self.place.first_difference(self, other, start)
        return position

    @property
    def is_constant(self) -> bool:
        return self.has_bits_of(replace(self, strides=(0,) * len(self.shape)))

    def bits(self) -> int:
        """Of a lone element."""
        return int(replace(self, dtype=DTYPES[f"uint{8 * self.dtype.size}"]).values())

    def is_like(self, other: "Array") -> bool:
        return (self.shape, self.dtype, self.on_gpu) == (other.shape, other.dtype, other.on_gpu)

    def has_bits_of(self, other: "Array") -> bool:
        return self.is_like(other) and self.first_difference(other) is None

    def moved(self, *, on_gpu: bool) -> "Array":
        """Itself, if it lies there."""
        array: Array = self if on_gpu == self.on_gpu else place(True).move(self)
        return array

    def as_complex(self) -> "Array":
        if self.is_complex:
            return self
        array = as_array(self.values() + np.complex64(0))
        assert array is not None
        return array

    def values(self) -> Any:
        """As a NumPy array, of a dtype that NumPy can compute with."""
        return place(False).values(self.moved(on_gpu=False))


def place(on_gpu: bool) -> Any:
    """The module that works on that memory. Host code never loads the GPU's."""
    name = "adaptbench.checking.on_gpu" if on_gpu else "adaptbench.checking.on_host"
    return sys.modules.get(name) or import_module(name)


def is_array_type(kind: type) -> bool:
    """Asked of the type, since a user's __getattr__ can do anything."""
    return issubclass(kind, np.ndarray) or hasattr(kind, "__cuda_array_interface__")


def view_of(value: Any) -> Array | None:
    """An array where it lies. None if it is no plain array of numbers, or is on another GPU."""
    if _is_a(value, "torch", "Tensor"):
        return _tensor(value)
    if isinstance(value, np.ndarray):
        if not value.dtype.isnative:
            return None
        address = value.__array_interface__["data"][0]
        return _view(
            value, address, value.shape, value.strides, value.dtype.name, False, value.flags.writeable
        )
    if _is_a(value, "jax", "Array"):
        first, *others = value.block_until_ready().devices()
        if others or first.platform != "gpu":
            return None
        return _view(value, value.unsafe_buffer_pointer(), value.shape, None, value.dtype.name, True, False)
    if interface := getattr(value, "__cuda_array_interface__", None):
        name = getattr(value, "dtype_name", None) or np.dtype(interface["typestr"]).name
        address, read_only = interface["data"]
        return _view(value, address, interface["shape"], interface.get("strides"), name, True, not read_only)
    return None


def bytes_of(value: Any) -> Array | None:
    """A NumPy array of records, dates or text, with each element's bytes along one more axis."""
    if not isinstance(value, np.ndarray) or value.dtype.hasobject:
        return None
    shape, strides = (*value.shape, value.itemsize), (*value.strides, 1)
    return _view(
        value, value.__array_interface__["data"][0], shape, strides, "uint8", False, value.flags.writeable
    )


def as_array(value: Any) -> Array | None:
    """For reading: a number or an array, by way of a copy if need be. None for anything else."""
    if array := view_of(value):
        return array
    if _is_a(value, "torch", "Tensor"):
        plain = value.detach().to_dense().resolve_conj().resolve_neg().cpu()
        array = view_of(plain) or view_of(plain.float())
    elif _is_a(value, "cupy", "ndarray"):
        array = view_of(value.get())
    elif _is_a(value, "jax", "Array") or isinstance(value, np.ndarray | np.generic | numbers.Number):
        data = np.asarray(value)
        if isinstance(value, int) and data.dtype == object:
            return Array(data, 0, (), (), HUGE_INT, on_gpu=False, writable=False)
        array = view_of(data)
        if array is None and (data.dtype.kind in "iufc" or data.dtype.name.startswith("float")):
            array = view_of(data.astype("complex128" if data.dtype.kind == "c" else "float64"))
    return array and replace(array, writable=False, is_python_float=type(value) in (float, complex))


def _tensor(tensor: Any) -> Array | None:
    torch = sys.modules["torch"]
    is_plain = type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__ and not tensor.is_nested
    if not is_plain or tensor.layout != torch.strided or tensor.is_conj() or tensor.is_neg():
        return None
    if not (tensor.is_cuda or tensor.is_cpu):
        return None
    alias = tensor.data  # which keeps this memory, even if the tensor is given another
    address, strides = alias.data_ptr(), [stride * alias.element_size() for stride in alias.stride()]
    name = str(alias.dtype).removeprefix("torch.")
    array, storage = (
        _view(alias, address, alias.shape, strides, name, alias.is_cuda, True, address),
        alias.untyped_storage(),
    )
    # Sharded training frees a tensor's memory, and keeps its views.
    return (
        array
        if array and (not array.size or array.span[1] <= storage.data_ptr() + storage.nbytes())
        else None
    )


def _view(
    owner: Any,
    address: int,
    shape: Any,
    strides: Any,
    name: str,
    on_gpu: bool,
    writable: bool,
    owner_address: int | None = None,
) -> Array | None:
    """None for a dtype that we do not know, and for memory that we cannot reach."""
    if (dtype := DTYPES.get(_COMPLEX.get(name, name))) is None:
        return None
    shape, pair = tuple(shape), name in _COMPLEX
    if all(shape) and (not address or (on_gpu and not place(True).is_on_this_gpu(address))):
        return None
    strides = tuple(strides or _dense_strides(shape, dtype.size * (1 + pair)))
    if pair:
        shape, strides = (*shape, 2), (*strides, dtype.size)
    writable = writable and all(stride or extent < 2 for extent, stride in zip(shape, strides, strict=True))
    return Array(owner, address, shape, strides, dtype, on_gpu, writable, False, pair, owner_address)


def _dense_strides(shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    return tuple(size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
