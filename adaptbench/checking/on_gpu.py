"""Work on arrays in the GPU's memory, by kernels/check.cu. `on_host` has the same functions.

A framework's own operations would cost each process 0.6 s to load, and several times the array's memory.
"""

import ctypes
import sys
import threading
from contextlib import suppress
from ctypes import c_double, c_int, c_longlong, c_uint64
from functools import cache, lru_cache
from typing import Any

import numpy as np

from adaptbench.backends.cuda.compile.kernel import own_launch
from adaptbench.backends.cuda.driver.api import check, driver
from adaptbench.backends.cuda.driver.device import context_id, current_device, synchronize
from adaptbench.backends.cuda.driver.memory import empty
from adaptbench.backends.cuda.driver.streams import active_torch
from adaptbench.backends.cuda.monitor.usage import GpuMemory
from adaptbench.backends.cuda.timing.resources import BLOCK
from adaptbench.checking import on_host
from adaptbench.checking.arrays import Array, Differences, Tolerance
from adaptbench.checking.closeness import MOST_BANDS
from adaptbench.checking.dtypes import DTYPES, FLOATS, UNCHANGED, Change, Dtype
from adaptbench.frameworks.arrays import address_of

_WRITE, _FIRST_DIFFERENCE, _COUNT_EXPONENTS, _DIFFERENCES = range(4)
_MOST_AXES = 12  # as in kernels/arrays.cuh; only those count that cannot be joined
_TOTALS, _EXPONENTS = 11, 2048  # the words of the kernel's Findings
_WORD = DTYPES["uint64"]
_KEPT_LAYOUTS = 256  # To work one out takes longer than a launch, and a round comes back to a few.

Shape = tuple[int, ...]

wait = synchronize


class _View(ctypes.Structure):
    _fields_ = (
        ("address", c_uint64),
        *((name, c_int) for name in ("size", "format", "axes", "unused")),
        *((name, c_longlong * _MOST_AXES) for name in ("extents", "strides")),
    )


class _Order(ctypes.Structure):
    _fields_ = (
        *((name, _View) for name in ("first", "second")),
        *((name, c_uint64) for name in ("task", "count", "start")),
        ("change", c_uint64 * len(Change._fields)),
        ("rtol", c_double),
        *((name, c_double * MOST_BANDS) for name in ("limits", "atols", "typicals")),
    )


class _Kernel:
    def __init__(self) -> None:
        device = current_device()
        self.lock = threading.Lock()
        self._findings = empty(_TOTALS + _EXPONENTS, np.uint64)
        self._address = address_of(self._findings)
        grid = device.sm_count * device.threads_per_sm // BLOCK
        self._launch = own_launch("check", _Order(), self._findings, grid=grid, block=BLOCK)
        self.order = _Order.from_buffer(self._launch.slots[0])

    def run(self, task: int, first: Array, second: Array, words: int = 0, *, as_words: bool = False) -> Any:
        """Returns so many words of the findings. It waits for all streams, before and after."""
        cu, order, found = driver(), self.order, np.zeros(words, np.uint64)
        order.task, order.count = task, first.nbytes // _WORD.size if as_words else first.size
        if as_words:
            order.first = order.second = _layout((order.count,), (_WORD.size,), _WORD)
        else:
            order.first = _layout(first.shape, first.strides, first.dtype)
            order.second = _layout(second.shape, second.strides, second.dtype)
        order.first.address, order.second.address = first.address, second.address
        synchronize()
        if words:
            check(cu.cuMemsetD8Async(self._address, 0, found.nbytes, 0))
        self._launch.on(0)
        if words:  # The copy waits for the kernel.
            check(cu.cuMemcpyDtoH(found.ctypes.data, self._address, found.nbytes))
        else:
            synchronize()
        return found


@cache
def _kernel_of(context: int) -> _Kernel:
    return _Kernel()


def is_on_this_gpu(address: int) -> bool:
    cu, ordinal = driver(), current_device().ordinal
    code, its_own = cu.cuPointerGetAttribute(
        cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address
    )
    return not code and its_own == ordinal


def free_bytes() -> int:
    """What PyTorch keeps for reuse counts, since `allocate` gets it from there."""
    free = GpuMemory().free_bytes()
    if torch := active_torch():
        with suppress(KeyError):  # Other allocators than its own count less.
            counts = torch.cuda.memory_stats_as_nested_dict()
            free += counts["reserved_bytes"]["all"]["current"] - counts["allocated_bytes"]["all"]["current"]
    return free


def allocate(nbytes: int) -> tuple[object, int]:
    """From the framework in use, which may hold all the memory, and is quicker than the driver."""
    if torch := active_torch():
        memory = torch.empty(nbytes, dtype=torch.uint8, device=current_device().ordinal)
    elif cupy := sys.modules.get("cupy"):
        memory = cupy.empty(nbytes, "uint8")
    else:
        memory = empty(nbytes, np.uint8)
    return memory, address_of(memory) or 0


def may_change(array: Array) -> bool:
    return True


def write(target: Array, source: Array, change: Change) -> None:
    kernel = _kernel_of(context_id())
    # Narrow elements, one for each thread, would not use the memory's whole rate.
    as_words = change == UNCHANGED and _is_of_words(target) and _is_of_words(source)
    with kernel.lock:
        kernel.order.change[:] = change
        kernel.run(_WRITE, target, source, as_words=as_words)


def first_difference(first: Array, second: Array, start: int) -> int | None:
    kernel = _kernel_of(context_id())
    with kernel.lock:
        kernel.order.start = start
        before_end = int(kernel.run(_FIRST_DIFFERENCE, first, second, _TOTALS)[1])
    return (start - before_end) % first.size if before_end else None


def count_exponents(array: Array) -> Any:
    kernel = _kernel_of(context_id())
    with kernel.lock:
        return kernel.run(_COUNT_EXPONENTS, array, array, _TOTALS + _EXPONENTS)[_TOTALS:-1].astype(np.int64)


def differences(actual: Array, expected: Array, tolerance: Tolerance) -> Differences:
    kernel = _kernel_of(context_id())
    bands = (*tolerance.bands, *[tolerance.bands[-1]] * (MOST_BANDS - len(tolerance.bands)))
    with kernel.lock:
        order = kernel.order
        order.rtol = tolerance.rtol
        order.limits[:], order.atols[:], order.typicals[:] = zip(*bands, strict=True)
        found = kernel.run(_DIFFERENCES, actual, expected, _TOTALS)
    wrong, before_end = found[:2].tolist()
    return Differences(wrong, actual.size - before_end if wrong else 0, *found[2:].view(np.float64).tolist())


def move(array: Array) -> Array:
    """A copy on the host of an array on the GPU, or the other way."""
    dense = array if _is_dense(array) else array.copy()
    owner, address = (on_host.allocate if array.on_gpu else allocate)(array.nbytes)
    synchronize()
    if array.size:
        cu = driver()
        check((cu.cuMemcpyDtoH if array.on_gpu else cu.cuMemcpyHtoD)(address, dense.address, array.nbytes))
    return Array.dense(owner, address, array.shape, array.dtype, not array.on_gpu)


def _axes(shape: Shape, strides: Shape, size: int) -> list[tuple[int, int]]:
    """The extents and strides, innermost first, with those joined that go on from one another."""
    axes: list[tuple[int, int]] = []
    for extent, stride in zip(shape[::-1], strides[::-1], strict=True):
        if axes and stride == axes[-1][0] * axes[-1][1]:
            axes[-1] = axes[-1][0] * extent, axes[-1][1]
        elif extent != 1:
            axes.append((extent, stride))
    return axes or [(1, size)]


@lru_cache(_KEPT_LAYOUTS)
def _layout(shape: Shape, strides: Shape, dtype: Dtype) -> _View:
    """With no address."""
    axes = _axes(shape, strides, dtype.size)
    form = len(FLOATS) + (not dtype.sign_bit) if dtype.is_whole else FLOATS.index(dtype)
    return _View(0, dtype.size, form, len(axes), 0, *zip(*axes, strict=True))


def _is_dense(array: Array) -> bool:
    layout = _layout(array.shape, array.strides, array.dtype)
    return layout.axes == 1 and (layout.extents[0], layout.strides[0]) == (array.size, layout.size)


def _is_of_words(array: Array) -> bool:
    return _is_dense(array) and not (array.address | array.nbytes) % _WORD.size
