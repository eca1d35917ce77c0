"""Finds out whether a call works on what the call before it left, and then restores its inputs each time.

To restore an output buffer too would disturb a hot cache, and end the launches back to back. To restore a
table that the first call filled for good would break the callable. So the warm-up tells the three apart:

1. The first call shows which arrays it changes. One written element of each then gets another value.
2. The second call leaves a mere output as the first did. If it leaves other values, it has read them.
3. An array that the second left alone is restored for the third, which shows whether it is filled again.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from adaptbench.checking.arrays import Array, view_of
from adaptbench.checking.dtypes import DTYPES, filled
from adaptbench.checking.held import held_by
from adaptbench.checking.originals import Originals
from adaptbench.engine.task import Arguments
from adaptbench.errors import MeasurementError

_MARK_AT = 0.382  # of an array's length: far from its ends and its halves, where a flag would be
_MOST_RETURNED = 4  # A model can return hundreds of arrays, and its first tell enough.
_NO_ROOM = (
    "The callable changes an array that it reads, so it would be timed on its own leftovers, and memory has "
    "no room for a copy to restore it from. Restore it in reset=, or accept that with --no-restore."
)


class _Mark(NamedTuple):
    element: Array
    bits: int
    written_bits: int


class Leftovers:
    def __init__(self, originals: Originals, leaves: list[Any], may_restore: bool) -> None:
        """Make it before the first call. `leaves` are the tensors whose gradients could pile up."""
        self.written: list[Array] = []  # by each call
        self.restores = self.is_undecided = False
        self._originals, self._may_restore = originals, may_restore
        self._leaves = [leaf for leaf in leaves if leaf.grad is None]  # The others' are among the arrays.
        self._piles_up = False
        self._lists: list[tuple[Any, Any]] = []  # each with its original
        self._other_sets: dict[int, Originals] = {}  # by the id of the arguments
        # What the first call left:
        self._first: dict[Array, Array] = {}
        self._first_lists: list[Any] = []
        self._returned: list[Array] = []
        self._gradient: tuple[Array, Array] | None = None
        self._marks: dict[Array, _Mark] = {}
        self._left_alone: list[Array] = []

    @property
    def is_needed(self) -> bool:
        return self.restores or self._piles_up or bool(self._lists)

    def is_restored(self, array: Array) -> bool:
        return self.restores and array.overlaps(self.written)

    def after_first_call(self, returned: object) -> None:
        self.written = self._originals.changed()
        if not self._may_restore:
            self._originals.accept(self.written)
            return
        self._first = {array: array.copy() for array in (*self.written, *self._originals.changed_samples())}
        self._lists = self._originals.changed_lists()
        self._first_lists = [now[:] for now, _ in self._lists]
        if self._first:  # A call that clears its input after use may show that only in what it returns.
            fresh = held_by(returned).arrays[:_MOST_RETURNED]
            self._returned = [] if any(a.overlaps(self._first) for a in fresh) else [a.copy() for a in fresh]
        gradients = [a for leaf in self._leaves if leaf.grad is not None and (a := view_of(leaf.grad))]
        gradients.sort(key=lambda array: array.size)
        if sample := next((array for array in gradients if array.place.count_exponents(array).any()), None):
            self._gradient = sample, sample.copy()
        self.is_undecided = bool(self._first or self._lists or self._gradient)

    def before_second_call(self) -> None:
        before = self._originals.copies | self._originals.samples
        for array, first in self._first.items():
            array.write(first)  # A check may have put the originals back.
            if mark := _mark(array, before[array], first):
                self._marks[array] = mark
        self.mark()

    def after_second_call(self, returned: object) -> None:
        if self._gradient:  # A pass that sets its gradients anew has left the first one's alone.
            self._piles_up = not self._gradient[0].has_bits_of(self._gradient[1])
        outputs = held_by(returned).arrays if self._returned else []
        has_read = not all(map(Array.has_bits_of, outputs, self._returned))
        has_read |= any(getattr(a.owner, "is_input", False) for a in self.written)  # as C++ names them
        marks = self._marks.items()
        still_marked = [array for array, mark in marks if _bits_of(mark.element) == mark.bits]
        for array in still_marked:
            self._marks[array].element.change(filled(self._marks[array].written_bits))
        for array, first in list(self._first.items()):
            if not array.has_bits_of(first):
                if array in self._originals.samples:
                    raise MeasurementError(_NO_ROOM)
                has_read = True
            elif array in self._marks and array not in still_marked:
                continue
            elif self._originals.is_safe_to_run_on(array):
                self._left_alone.append(array)
            else:
                self._accept(array)
        self.restores, self._returned, self._gradient = has_read, [], None
        self.is_undecided = bool(self._left_alone or self._lists)
        if self.is_undecided:
            self._originals.put_back(self.written)
            self._restore_lists()

    def after_failed_second_call(self) -> None:
        """It cannot run on its leftovers, as a factorization in place cannot."""
        self.restores, self.is_undecided, self._returned, self._gradient = True, False, [], None

    def after_third_call(self) -> None:
        for array in self._left_alone:
            if array.has_bits_of(self._originals.copies[array]):
                self._accept(array)
            else:
                self.restores = True
        self._settle_lists([now for now, _ in self._originals.changed_lists()])
        self.is_undecided = False

    def end_warm_up(self, other_sets: list[Arguments]) -> None:
        if self.is_undecided:  # It was too short to tell.
            for array in list(self._first):
                self._accept(array)
            self._settle_lists([])
            self.restores = self.is_undecided = False
        self.restores = self.restores and bool(self.written)  # A mark in a table changes what is returned.
        if not self.restores:
            self._first = {}
        for arguments in other_sets if self.restores or self._piles_up else ():
            own = (array for array in held_by(arguments).arrays if array not in self._originals.copies)
            self._other_sets[id(arguments)] = Originals(own if self.restores else ())

    def learn_from(self, earlier: "Leftovers") -> None:
        """Of the same callable on other inputs. With no warm-up, arrays are known by their places."""
        old, new = list(earlier._originals.copies), list(self._originals.copies)
        self.written = new
        if len(old) == len(new) and all(map(Array.is_like, old, new)):
            self.written = [array for array, was in zip(new, old, strict=True) if was in earlier.written]
        self.restores, self._piles_up, self._lists = earlier.restores, earlier._piles_up, earlier._lists

    def restore(self, arguments: Arguments = ()) -> None:
        if self.restores:
            self._originals.put_back(self.written)
        if other := self._other_sets.get(id(arguments)):
            other.put_back(other.copies)
        if self._piles_up:
            for leaf in (*self._leaves, *(held_by(arguments).leaves if other else ())):
                leaf.grad = None
        if not self.is_undecided:
            self._restore_lists()

    def mark(self) -> None:
        """Change one element in each output. The next call must write it again."""
        for element, bits, _ in () if self.restores else self._marks.values():
            element.change(filled(bits))

    def changed_inputs(self) -> list[Array]:
        """After a call on restored inputs. An output that only varies by chance is not among them."""
        known = (array for array in self.written if array in self._first)
        return [a for a in known if a.has_bits_of(self._first[a]) or a.has_bits_of(self._originals.copies[a])]

    def hand_back(self, arrays: list[Array]) -> None:
        """These, and what is no array."""
        self.restores, self._other_sets = False, {}
        self._originals.put_back(arrays)
        self.restore()

    def _accept(self, array: Array) -> None:
        """What the first call made of it is part of the set-up."""
        array.write(self._first.pop(array))
        self._marks.pop(array, None)
        if array in self.written:
            self.written.remove(array)
            self._originals.accept([array])

    def _restore_lists(self) -> None:
        for now, original in self._lists:
            now[:] = original

    def _settle_lists(self, changed_again: list[Any]) -> None:
        for (now, _), first in zip(self._lists, self._first_lists, strict=True):
            now[:] = first
        self._lists = [pair for pair in self._lists if any(pair[0] is now for now in changed_again)]
        self._first_lists = []


def _mark(array: Array, before: Array, after: Array) -> _Mark | None:
    """A float is halved. A whole number becomes another of the array's, and so stays a safe index."""
    position, dtype = after.first_difference(before, int(_MARK_AT * array.size)), array.dtype
    if position is None or (dtype.name == "bool" and array.size == 1):  # A flag would only be set back.
        return None
    was, now = (_bits_of(side.element(position)) for side in (before, after))
    step = 1 << dtype.mantissa_bits
    choices = [_bits_of(after.element(end)) for end in (0, array.size - 1)] if dtype.is_whole else []
    if array.size > 1 or not dtype.is_whole:  # A counter that was set back would only count up again.
        choices += [now - down for down in (step, 2 * step) if now & ~dtype.sign_bit >= down]
    bits = next((bits for bits in choices if bits not in (was, now)), now + step)
    return _Mark(array.element(position), was if dtype.name == "bool" else bits % 256**dtype.size, now)


def _bits_of(element: Array) -> int:
    return int(replace(element, dtype=DTYPES[f"uint{8 * element.dtype.size}"]).values())
