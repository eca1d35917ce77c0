"""Work on arrays in the host's memory, by NumPy. `on_gpu` has the same functions."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from adaptbench.backends.host import HostMemory
from adaptbench.checking.arrays import Array, Differences, Tolerance
from adaptbench.checking.dtypes import HUGE_INT, UNCHANGED, Change, Dtype

_PIECE = 1 << 15  # elements, so that the temporaries of a large array stay in the cache

free_bytes = HostMemory().free_bytes


def wait() -> None:
    """The host's work is done when its call returns."""


def allocate(nbytes: int) -> tuple[object, int]:
    memory = np.empty(nbytes, np.uint8)
    return memory, memory.__array_interface__["data"][0]


def may_change(array: Array) -> bool:
    """Not in a mapped file: a kill would leave it changed, and PyTorch does not know if it is read-only."""
    owner = array.owner
    while isinstance(owner, np.ndarray) and owner.base is not None:
        owner = owner.base
    if isinstance(owner, np.ndarray) or (
        hasattr(owner, "untyped_storage") and owner.untyped_storage().resizable()
    ):
        return True  # An allocator gave it, which saves a look that takes a millisecond.
    with suppress(OSError):
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            addresses, rights, _ = line.split(b" ", 2)
            if array.address < int(addresses.partition(b"-")[2], 16):
                return rights.startswith(b"rw") and rights.endswith(b"p")
    return True


def write(target: Array, source: Array, change: Change) -> None:
    bits = _bits(source)
    if change == UNCHANGED:
        np.copyto(_bits(target), bits)
        return
    most = np.iinfo(bits.dtype).max
    keep, add, minus, flip, needs, unless = (bits.dtype.type(part & most) for part in change)
    rights: Any = [["readonly"], ["writeonly"]]
    with np.nditer([bits, _bits(target)], ["external_loop", "buffered"], rights, buffersize=_PIECE) as pieces:
        for old, new in pieces:
            changed = (((old & keep) | add) - minus) ^ flip
            if needs or unless:
                changed = np.where((((old & needs) != 0) | (not needs)) & ((old & unless) == 0), changed, old)
            new[...] = changed


def first_difference(first: Array, second: Array, start: int) -> int | None:
    if first.dtype == HUGE_INT:
        return None if first.owner == second.owner else 0
    earliest = None
    for at, (one, other) in _pieces(_bits(first), _bits(second)):
        if (earliest is None or at + len(one) > start) and (differs := one != other).any():
            places = at + np.flatnonzero(differs)
            if places[-1] >= start:
                return int(places[places >= start][0])
            earliest = int(places[0]) if earliest is None else earliest
    return earliest


def count_exponents(array: Array) -> Any:
    """How many finite values other than zero have each of float64's exponents."""
    counts = np.zeros(2048, np.int64)
    for _, (bits,) in _pieces(_bits(array)):
        floats = _decoded(bits, array.dtype).astype(np.float64)
        counts += np.bincount(floats[floats != 0].view(np.int64) >> 52 & 2047, minlength=len(counts))
    return counts[:-1]


def differences(actual: Array, expected: Array, tolerance: Tolerance) -> Differences:
    if HUGE_INT in (actual.dtype, expected.dtype):
        error = abs(values(actual).item() - values(expected).item())
        return Differences(int(error != 0), 0, float(min(error, sys.float_info.max)), *[0.0] * 8)
    limits, atols, typicals = np.array(tolerance.bands).T
    wrong, first_wrong, largest, sums = 0, 0, np.zeros(2), np.zeros(7)
    with np.errstate(all="ignore"):
        for at, (one, other) in _pieces(_bits(actual).reshape(expected.shape), _bits(expected)):
            got, want = _decoded(one, actual.dtype), _decoded(other, expected.dtype).astype(np.float64)
            if actual.dtype.is_whole and expected.dtype.is_whole:
                errors = got.astype(np.int64) - _decoded(other, expected.dtype).astype(np.int64)
            else:  # Equal infinities do not differ, and NaN always does.
                errors = np.where(got != want, got - want, 0)
            sizes, finite = abs(errors.astype(np.float64)), np.isfinite(errors)
            band = np.searchsorted(limits[:-1], abs(want), side="right") if len(limits) > 1 else 0
            bad = ~finite | (sizes > atols[band] + tolerance.rtol * abs(want))
            if count := np.count_nonzero(bad):
                first_wrong, wrong = first_wrong if wrong else at + int(bad.argmax()), wrong + int(count)
            scale = abs(want) + typicals[band]
            counted = finite & (scale > 0) & (scale < math.inf)
            error, value = np.where(counted, errors / scale, 0), np.where(counted, want / scale, 0)
            low = finite & (band == 0)
            largest = np.fmax(largest, [np.fmax.reduce(sizes), abs(error).max()])
            products = (error * error).sum(), (error * value).sum(), (value * value).sum()
            sums += [error.sum(), *products, sizes.sum(where=low), *map(np.count_nonzero, (low, finite))]
    return Differences(wrong, first_wrong, *largest.tolist(), *sums.tolist())


def values(array: Array) -> Any:
    return array.owner if array.dtype == HUGE_INT else _decoded(_bits(array), array.dtype).copy()


def _bits(array: Array) -> Any:
    interface = {
        "version": 3,
        "data": (array.address, False),
        "shape": array.shape,
        "strides": array.strides,
        "typestr": f"=u{array.dtype.size}",
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array.owner))


def _decoded(bits: Any, dtype: Dtype) -> Any:
    """NumPy lacks three of the floats. Each is the upper part of one that it has, or nearly."""
    if dtype.name == "bfloat16":
        return np.asarray(bits.astype(np.uint32) << np.uint32(16)).view(np.float32)
    if dtype.size > 1 or dtype.is_whole:
        return bits.view(dtype.name)
    wide = bits.astype(np.int64)
    if dtype.name == "float8_e5m2":
        return np.asarray(wide << 8, np.uint16).view(np.float16)
    half = np.asarray((wide & 0x80) << 8 | (wide & 0x7F) << 7, np.uint16).view(np.float16)
    return np.where(wide & 0x7F == 0x7F, np.nan, 256.0 * half)


def _pieces(*arrays: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """In the order of the indices, whatever the strides, and each with the position of its first element."""
    at = 0
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    for piece in np.nditer(arrays, flags, order="C", buffersize=_PIECE):
        pieces = piece if isinstance(piece, tuple) else (piece,)
        yield at, pieces
        at += len(pieces[0])
