"""From the arrays of NumPy, PyTorch, CuPy, JAX, Numba and adaptbench.cuda to the memory that they lie in."""

import numbers
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from adaptbench.checking.arrays import Array, dense_strides, place
from adaptbench.checking.dtypes import DTYPES, HUGE_INT

_COMPLEX = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}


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


def as_complex(array: Array) -> Array:
    made = array if array.is_complex else as_array(array.values() + np.complex64(0))
    assert made is not None
    return made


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
    strides = tuple(strides or dense_strides(shape, dtype.size * (1 + pair)))
    if pair:
        shape, strides = (*shape, 2), (*strides, dtype.size)
    writable = writable and all(stride or extent < 2 for extent, stride in zip(shape, strides, strict=True))
    return Array(owner, address, shape, strides, dtype, on_gpu, writable, False, pair, owner_address)


def _is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
