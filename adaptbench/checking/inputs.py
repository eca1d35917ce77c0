"""inputs=: arguments that we own. Each array is moved between two guards, which a stray write changes."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from adaptbench.backends.cuda.driver.memory import DeviceArray
from adaptbench.checking.arrays import Array
from adaptbench.checking.dtypes import DTYPES, filled
from adaptbench.checking.held import held_by
from adaptbench.checking.views import is_array_type, view_of
from adaptbench.engine.checking import Mismatch
from adaptbench.engine.protocols import WallClock
from adaptbench.engine.task import Arguments, as_arguments

GUARD_BYTES = 4096  # more than a row of a tile that lacks its mask
ALIGNMENT = 512  # An array keeps its place within this, which is the most that allocators promise.
GUARD = filled(0xA5)  # As a float it is tiny, so that a kernel may read it and multiply it by zero.
_MOST_POINTERS = 4096  # A longer array of 64-bit integers is data, and no table of addresses.
_PLAIN = (int, float, complex, str, bytes, np.generic, np.dtype, type, type(None))


class Inputs:
    """Give one to the tasks of several rivals, and they share its arrays."""

    def __init__(self, make: Callable[[], object], on_gpu: bool) -> None:
        self._make, self._on_gpu = make, on_gpu
        self.arguments: Arguments = ()
        self._guards: list[tuple[str, Array]] = []  # each has two rows: before its array, and after
        self._intact: Array | None = None
        self._due_at = 0.0
        self.renew_if_due()

    def __call__(self) -> object:
        """Other arguments of the same kind."""
        return self._make()

    def renew_if_due(self) -> bool:
        """So that no one place in memory decides a comparison. It never takes more than half the time."""
        if is_due := WallClock().now() >= self._due_at:
            with self.counted():
                self._renew()
        return is_due

    @contextmanager
    def counted(self) -> Iterator[None]:
        """What new inputs cost within this puts the next ones off."""
        began = WallClock().now()
        yield
        self._due_at = max(self._due_at, began) + 2 * (WallClock().now() - began)

    def check_guards(self) -> None:
        for name, guard in self._guards:
            assert self._intact is not None
            if (position := guard.first_difference(self._intact)) is not None:
                for _, spoiled in self._guards:  # or the next rival would be blamed
                    spoiled.change(GUARD)
                where = "before the start" if position < GUARD_BYTES else "past the end"
                raise Mismatch(f"the callable wrote outside an array, just {where} of {name}")

    def _renew(self) -> None:
        made = as_arguments(self._make())  # The old ones are still held, so these lie elsewhere.
        self._guards = []
        arrays = [array for part in _parts(made) if is_array_type(type(part)) and (array := view_of(part))]
        # One that the user holds too, or that is a view of another, must stay where it is.
        fixed = held_by(self._make).arrays if arrays else []
        movable = {
            array
            for at, array in enumerate(arrays if are_plain(made) else ())
            if array.on_gpu == self._on_gpu and not array.overlaps([*fixed, *arrays[:at], *arrays[at + 1 :]])
        }
        self.arguments = tuple(self._moved(part, f"inputs()[{at}]", movable) for at, part in enumerate(made))
        if self._guards:
            self._intact = self._guards[0][1].copy()

    def _moved(self, value: Any, name: str, movable: set[Array]) -> object:
        if type(value) in (tuple, list):
            return type(value)(self._moved(part, f"{name}[{at}]", movable) for at, part in enumerate(value))
        if type(value) is dict:
            return {key: self._moved(part, f"{name}[{key!r}]", movable) for key, part in value.items()}
        array = view_of(value) if movable and is_array_type(type(value)) else None
        if (
            array not in movable
            or not array.writable
            or array.span != (array.address, array.address + array.nbytes)
        ):
            return value
        moved = _with_room(value, array)
        if (target := view_of(moved)) is None:
            return value
        target.write(array)
        shape, strides = (2, GUARD_BYTES), (GUARD_BYTES + array.nbytes, 1)
        address = target.address - GUARD_BYTES
        guard = replace(target, address=address, shape=shape, strides=strides, dtype=DTYPES["uint8"])
        guard.change(GUARD)
        self._guards.append((name, guard))
        return moved


def new_values(arguments: Arguments, fresh: Arguments) -> tuple[Arguments, list[tuple[Array, Array]]]:
    """Arguments, and the writes by which they get the values of `fresh` at their old addresses.

    Where that cannot be, as with other shapes or a number among them that differs, they are `fresh` itself.
    """
    old, new = list(_parts(arguments)), list(_parts(fresh))
    writes = []
    for was, now in zip(old, new, strict=False):
        target, source = (view_of(part) if is_array_type(type(part)) else None for part in (was, now))
        if target and source and target.is_like(source) and (target == source or target.may_change):
            writes += [(target, source)] * (target != source)
        elif was is not now and (not isinstance(was, _PLAIN) or type(was) is not type(now) or was != now):
            return fresh, []
    is_alike = len(old) == len(new) and not _has_pointers(old)
    return (arguments, writes) if is_alike else (fresh, [])


def are_plain(arguments: Arguments) -> bool:
    """False if one of them may know the others' addresses, as a bound launch or a table of pointers does."""
    parts = list(_parts(arguments))
    dtypes = getattr(sys.modules.get("torch"), "dtype", np.dtype)
    are_known = all(isinstance(part, (*_PLAIN, dtypes)) or is_array_type(type(part)) for part in parts)
    return are_known and not _has_pointers(parts)


def _has_pointers(parts: list[Any]) -> bool:
    arrays = [array for part in parts if is_array_type(type(part)) and (array := view_of(part))]
    tables = (a for a in arrays if a.dtype.is_whole and a.dtype.size == 8 and 0 < a.size <= _MOST_POINTERS)
    numbers = [part for part in parts if type(part) is int]
    numbers += [table.element(0).values().item() for table in tables]
    return any(array.span[0] <= number < array.span[1] for number in numbers for array in arrays)


def _parts(value: Any) -> Iterator[Any]:
    if type(value) in (tuple, list, dict):
        for part in value.values() if type(value) is dict else value:
            yield from _parts(part)
    else:
        yield value


def _with_room(value: Any, array: Array) -> object:
    """An empty array like `value`, with room for the guards around it. None for a kind we cannot make."""
    nbytes = array.nbytes + 2 * GUARD_BYTES + ALIGNMENT

    def start(memory: object) -> int:
        base = view_of(memory)
        assert base is not None
        return GUARD_BYTES + (array.address - base.address) % ALIGNMENT

    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if type(value) is np.ndarray:
        room = np.empty(nbytes, np.uint8)
        return np.ndarray(value.shape, value.dtype, room, start(room), value.strides)
    if type(value) is DeviceArray:
        owner = DeviceArray((nbytes,), np.dtype(np.uint8))
        return DeviceArray.at(owner.address + start(owner), value.shape, value.dtype_name, owner)
    if cupy and type(value) is cupy.ndarray:
        memory = cupy.empty(nbytes, "uint8")
        return cupy.ndarray(value.shape, value.dtype, memory.data + start(memory), value.strides)
    if torch and type(value) is torch.Tensor and value.is_leaf and not vars(value):
        memory = torch.empty(nbytes, dtype=torch.uint8, device=value.device)
        layout = start(memory) // value.element_size(), value.shape, value.stride()
        return (
            value.new_empty(0)
            .detach()
            .set_(memory.untyped_storage(), *layout)
            .requires_grad_(value.requires_grad)
        )
    return None
