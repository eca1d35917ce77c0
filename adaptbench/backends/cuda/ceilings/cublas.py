"""Matrix products through cuBLAS, where it is present, to find the tensor cores' rates."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from adaptbench.backends.cuda.driver import libraries


class Format(NamedTuple):
    itemsize: int
    inputs: int  # cudaDataType
    outputs: int
    compute: int  # cublasComputeType_t
    scalar: Any


# Sums are taken in the wider type, as frameworks do.
FORMATS = {
    "float16": Format(2, 2, 2, 68, ctypes.c_float),
    "bfloat16": Format(2, 14, 14, 68, ctypes.c_float),
    "tf32": Format(4, 0, 0, 77, ctypes.c_float),
    "float64": Format(8, 1, 1, 70, ctypes.c_double),
    "int8": Format(1, 3, 10, 72, ctypes.c_int32),
}
_TRANSPOSED, _PLAIN, _ANY_ALGORITHM = 1, 0, -1


@contextmanager
def product(form: Format, n: int, a: int, b: int, c: int) -> Iterator[Callable[[], bool] | None]:
    """A callable that queues C = AᵀB on the default stream and says if it could; None with no cuBLAS."""
    cublas = libraries.load_toolkit("cublas")
    handle = ctypes.c_void_p()
    if cublas is None or cublas.cublasCreate_v2(ctypes.byref(handle)):
        yield None
        return
    one, zero, pointer = ctypes.byref(form.scalar(1)), ctypes.byref(form.scalar(0)), ctypes.c_void_p
    inputs = (pointer(a), form.inputs, n, pointer(b), form.inputs, n)
    outputs = (pointer(c), form.outputs, n, form.compute, _ANY_ALGORITHM)
    try:
        yield (
            lambda: (
                not cublas.cublasGemmEx(handle, _TRANSPOSED, _PLAIN, n, n, n, one, *inputs, zero, *outputs)
            )
        )
    finally:
        cublas.cublasDestroy_v2(handle)
