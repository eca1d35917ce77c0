"""Finds out, in the warm-up, whether a call works on what the call before it left.

To restore an output buffer too would disturb a hot cache, and end the launches back to back. To restore a
table that the first call filled for good would break the callable. So three calls tell them apart:

1. The first shows which arrays it changes. One written element of each is then marked with another value.
2. The second leaves a mere output as the first did. If it leaves other values, it has read them.
3. An array that the second left alone is restored for the third, which shows whether it is filled again.
"""

from collections.abc import Generator
from typing import Any

from adaptbench.checking.arrays import Array, view_of
from adaptbench.checking.closeness import same_values
from adaptbench.checking.dtypes import filled
from adaptbench.checking.held import held_by
from adaptbench.checking.leftovers import NO_ROOM, Leftovers, Mark
from adaptbench.errors import MeasurementError

RAISED = object()  # in place of what a call returned, if it could not run on its leftovers

_MARK_AT = 0.382  # of an array's length: far from its ends and its halves, where a flag would be
_MOST_RETURNED = 4  # A model can return hundreds of arrays, and its first tell enough.
_LARGE_BYTES = 1 << 16  # To restore more than this for a small change would cool the cache.


class Probe:
    def __init__(self, found: Leftovers, leaves: list[Any], checked: list[Array], returned: object) -> None:
        """Make it after the first call. `leaves` had no gradient before that; a check reads `checked`."""
        self._found, self._originals, self._leaves = found, found.originals, leaves
        changed = [*found.written, *self._originals.changed_samples()]
        self._first = {array: array.copy() for array in changed}  # what the first call left
        self._lists = [(now, original, now[:]) for now, original in self._originals.changed_lists()]
        # A call that clears its input after use may show that only in what it returns.
        fresh = held_by(returned).arrays[:_MOST_RETURNED] if changed else []
        self._returned = [] if any(a.overlaps(changed) for a in fresh) else [a.copy() for a in fresh]
        gradients = [array for leaf in leaves if leaf.grad is not None and (array := view_of(leaf.grad))]
        gradients.sort(key=lambda array: array.size)
        sample = next((array for array in gradients if array.place.count_exponents(array).any()), None)
        self._gradient = sample and (sample, sample.copy())
        self._may_count_calls = len(changed) == 1 and not changed[0].overlaps(checked)
        self._left_alone: list[Array] = []

    def steps(self) -> Generator[None, object, None]:
        """It yields for each call that it needs, and is sent what that returned."""
        if not (self._first or self._lists or self._gradient):
            return
        try:
            marks = self._mark()
            has_read = self._after_second_call((yield), marks)
            if self._left_alone or self._lists:
                self._originals.put_back(self._found.written)
                for now, original, _ in self._lists:
                    now[:] = original
                yield
                has_read |= self._after_third_call()
        except GeneratorExit:  # The warm-up was too short to tell.
            self._left_alone, has_read, marks = list(self._first), False, {}
            self.accept_left_alone()
            for now, _, first in self._lists:
                now[:] = first
        if has_read:
            self._found.writes += [
                self._write_for(array) for array in self._found.written if array in self._first
            ]
        elif not self._found.writes:
            self._found.marks = [mark for array, mark in marks.items() if array in self._found.written]

    def accept_left_alone(self) -> bool:
        """For a third call that has raised. Returns whether there were any."""
        had_any = bool(self._left_alone)
        while self._left_alone:
            self._accept(self._left_alone.pop())
        return had_any

    def _mark(self) -> dict[Array, Mark]:
        before, marks = self._originals.copies | self._originals.samples, {}
        for array, first in self._first.items():
            array.write(first)  # A check may have put the originals back.
            if not self._has_counted(array, before[array]) and (mark := _mark(array, before[array], first)):
                marks[array] = mark
                mark.element.change(filled(mark.bits))
        return marks

    def _after_second_call(self, returned: object, marks: dict[Array, Mark]) -> bool:
        """Returns whether it has read what the first wrote."""
        if returned is RAISED:
            return True
        if self._gradient and not Array.has_bits_of(*self._gradient):  # One that is set anew stays as it is.
            self._found.leaves = self._leaves
        outputs = held_by(returned).arrays if self._returned else []
        has_read = not all(map(_are_alike, outputs, self._returned))
        has_read |= any(getattr(array.owner, "is_input", False) for array in self._first)  # as C++ names them
        for array, first in list(self._first.items()):
            mark = marks.get(array)
            is_marked = mark is not None and _take_back(mark, first)
            if array.is_gone or self._has_counted(array, first):
                self._first[array] = array  # It is to go on counting.
                self._accept(array)
            elif mark and not is_marked and _are_alike(array, first):
                continue
            elif not array.has_bits_of(first):
                if array in self._originals.samples:
                    raise MeasurementError(NO_ROOM)
                has_read = True
            elif self._originals.is_safe_to_run_on(array):
                self._left_alone.append(array)
            else:
                self._accept(array)
        self._find_swapped_pair()
        return has_read

    def _after_third_call(self) -> bool:
        """Returns whether it has filled an array again."""
        copies = self._originals.copies
        again = [array for array in self._left_alone if not array.has_bits_of(copies[array])]
        self._left_alone = [array for array in self._left_alone if array not in again]
        self.accept_left_alone()
        self._found.lists = self._originals.changed_lists() if self._lists else []
        for now, _, first in self._lists:
            now[:] = first
        return bool(again)

    def _find_swapped_pair(self) -> None:
        """A stencil reads one buffer, writes another, and swaps them. Both get the first one's values."""
        later = (
            [array for array in self._originals.changed() if array not in self._first]
            if self._left_alone
            else []
        )
        for read in later:
            if other := next((array for array in self._left_alone if array.is_like(read)), None):
                self._left_alone.remove(other)
                del self._first[other]
                self._found.written.append(read)
                self._found.writes += [(array, self._originals.copies[read]) for array in (read, other)]

    def _has_counted(self, array: Array, before: Array) -> bool:
        """A lone number that goes up by one counts the calls, and may say when work is due."""
        is_lone = (
            self._may_count_calls and array.size == 1 and array.dtype.name != "bool" and not array.is_gone
        )
        return is_lone and array.values().item() == before.values().item() + 1

    def _accept(self, array: Array) -> None:
        """What the first call made of it is part of the set-up."""
        array.write(self._first.pop(array))
        if array in self._found.written:
            self._found.written.remove(array)
            self._originals.accept([array])

    def _write_for(self, array: Array) -> tuple[Array, Array]:
        """Of a large array, only the part that changes, if that has been the same in each call."""
        original, first = self._originals.copies[array], self._first[array]
        if array.nbytes > _LARGE_BYTES and (
            box := first.box_of_differences(original)
        ) == array.box_of_differences(original):
            return array.part(box), original.part(box)
        return array, original


def _mark(array: Array, before: Array, after: Array) -> Mark | None:
    """A float is halved. A whole number becomes another of the array's, and so stays a safe index."""
    position, dtype = after.first_difference(before, int(_MARK_AT * array.size)), array.dtype
    if position is None or (dtype.name == "bool" and array.size == 1):  # A flag would only be set back.
        return None
    was, now = (side.element(position).bits() for side in (before, after))
    step = 1 << dtype.mantissa_bits
    choices = [after.element(end).bits() for end in (0, array.size - 1)] if dtype.is_whole else []
    if array.size > 1 or not dtype.is_whole:  # A counter that was set back would only count up again.
        choices += [now - down for down in (step, 2 * step) if now & ~dtype.sign_bit >= down]
    bits = next((bits for bits in choices if bits not in (was, now)), now + step)
    return Mark(array.element(position), was if dtype.name == "bool" else bits % 256**dtype.size, position)


def _take_back(mark: Mark, first: Array) -> bool:
    """Returns whether the call has left the mark, or a value that is nearer to it than to the first one."""
    if mark.element.is_gone:
        return False
    written = first.element(mark.position)
    if mark.element.bits() == mark.bits:
        mark.element.write(written)
        return True
    marked = written.copy()
    marked.change(filled(mark.bits))
    now, was, other = (element.values().item() for element in (mark.element, written, marked))
    return bool(abs(now - other) < abs(now - was))


def _are_alike(array: Array, first: Array) -> bool:
    """Atomics sum in another order each time."""
    return array.has_bits_of(first) or (not array.dtype.is_whole and same_values(first, array))
