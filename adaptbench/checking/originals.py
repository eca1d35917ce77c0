"""Copies of the user's arrays as they were made."""

import math
import operator
from collections.abc import Iterable
from typing import Any

from adaptbench.checking.arrays import Array

# Of the free memory. As much again may go on copies of what a call changed, and the call needs the rest.
_MEMORY_SHARE = 0.25
_ALWAYS_FITS_BYTES = 1 << 20  # Asking how much is free takes longer than copying this.
_SAMPLE_ELEMENTS = 1 << 16  # which meet a change in one element of ten thousand


class Originals:
    def __init__(self, arrays: Iterable[Array] = (), lists: Iterable[Any] = ()) -> None:
        """An array that there is no room for has a sample of its elements kept, to show that it changed."""
        self.copies: dict[Array, Array] = {}
        self.lists = [(values, values[:]) for values in lists]
        arrays = [array for array in arrays if array.writable]
        self.keep(arrays)
        self.samples: dict[Array, Array] = {}
        self._sample([array for array in arrays if array not in self.copies])

    def keep(self, arrays: list[Array]) -> list[Array]:
        """Copy those that have no copy yet, the smallest first. Returns those that now have one."""
        missing = sorted({a: None for a in arrays if a not in self.copies}, key=lambda array: array.nbytes)
        for on_gpu in {array.on_gpu for array in missing}:
            here = [array for array in missing if array.on_gpu == on_gpu]
            is_small = sum(array.nbytes for array in here) <= _ALWAYS_FITS_BYTES
            room = math.inf if is_small else _MEMORY_SHARE * here[0].place.free_bytes()
            for array in here:
                if (room := room - array.nbytes) >= 0:
                    self.copies[array] = array.copy()
        return [array for array in arrays if array in self.copies]

    def changed(self) -> list[Array]:
        return _changed(self.copies)

    def changed_samples(self) -> list[Array]:
        return _changed(self.samples)

    def changed_lists(self) -> list[tuple[Any, Any]]:
        """One whose length has changed is a log or a queue, which is not ours to undo."""
        return [(now, was) for now, was in self.lists if len(now) == len(was) and _differ(now, was)]

    def is_safe_to_run_on(self, array: Array) -> bool:
        """Whether its original is, if the code takes it to be filled. What `empty` gave is no safe index."""
        if (copy := self.copies.get(array)) is None:
            return False
        return not array.dtype.is_whole or array.dtype.size == 1 or copy.is_constant

    def accept(self, arrays: Iterable[Array]) -> None:
        """Their present values are the originals from now on."""
        for array in arrays:
            self.copies[array].write(array)

    def keep_only(self, arrays: list[Array]) -> None:
        self.copies, self.samples = {array: self.copies[array] for array in arrays}, {}

    def make_room(self) -> bool:
        """Put all back, and keep only samples of the large ones. Returns whether that freed any memory."""
        self.put_back()
        large = [array for array in self.copies if array.nbytes > _ALWAYS_FITS_BYTES]
        for array in large:
            del self.copies[array]
        self._sample(large)
        return bool(large)

    def _sample(self, arrays: list[Array]) -> None:
        thinned = (array.thinned(_SAMPLE_ELEMENTS) for array in arrays)
        self.samples |= {array: array.copy() for array in thinned}

    def put_back(self, arrays: Iterable[Array] | None = None) -> None:
        """By default, all that have changed."""
        for array in self.changed() if arrays is None else arrays:
            array.write(self.copies[array])


def _changed(copies: dict[Array, Array]) -> list[Array]:
    return [array for array, copy in copies.items() if array.first_difference(copy) is not None]


def _differ(now: Any, was: Any) -> bool:
    return any(map(operator.is_not, now, was)) if isinstance(now, list) else bool(now != was)
