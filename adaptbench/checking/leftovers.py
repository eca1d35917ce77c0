"""Finds out whether a call works on what the call before it left, and then restores its inputs each time.

Restoring an output buffer too would be harmless to the answer, but it would disturb a hot cache, and end the
launches back to back. So the warm-up tells the two apart:

1. The first call shows which arrays it changes.
2. If the second call leaves other values, or returns them, it has read them.
3. If not, one written element is changed before the third. A mere output gets it back. A sort, or a table
   that stays full, does not.
"""

from dataclasses import replace
from typing import Any

from adaptbench.checking.arrays import Array, view_of
from adaptbench.checking.dtypes import DTYPES, filled
from adaptbench.checking.held import held_by
from adaptbench.checking.originals import Originals
from adaptbench.engine.task import Arguments
from adaptbench.errors import MeasurementError

_MARK_AT = 0.382  # of an array's length: far from its ends and its halves, where a flag would be
_MOST_RETURNED = 4  # A model can return hundreds of arrays, and its first tells enough.


class Leftovers:
    def __init__(self, originals: Originals, leaves: list[Any], may_restore: bool) -> None:
        """Make it before the first call. `leaves` are the tensors whose gradients could pile up."""
        self.written: list[Array] = []  # by the first call
        self.restores = self.is_undecided = False
        self._originals, self._may_restore = originals, may_restore
        self._leaves = [leaf for leaf in leaves if leaf.grad is None]  # The others' are among the arrays.
        self._lists: list[tuple[Any, Any]] = []
        self._first: dict[Array, Array] = {}  # what the first call left
        self._returned: list[Array] = []
        self._gradient: tuple[Array, Array] | None = None
        self._marks: list[tuple[Array, int]] = []
        self._is_proven = self._piles_up = False
        self._other_sets: dict[int, Originals] = {}  # by the id of the arguments

    @property
    def is_needed(self) -> bool:
        return self.restores or self._piles_up or bool(self._lists)

    def after_call(self, number: int, returned: object) -> None:
        if number == 1:
            self._after_first_call(returned)
        elif self.is_undecided:
            if self._gradient:  # A pass that sets its gradients anew has left the first one's alone.
                self._piles_up, self._gradient = not self._gradient[0].has_bits_of(self._gradient[1]), None
            outputs = held_by(returned).arrays if self._returned else []
            is_same = all(map(Array.has_bits_of, outputs, self._returned)) and self._is_as_after_the_first()
            self.restores = self._is_proven = not is_same
            self.is_undecided = is_same and number == 2 and bool(self._first)
            if self.is_undecided:
                before = self._originals.copies | self._originals.samples
                self._marks = [
                    mark for a, first in self._first.items() if (mark := _mark(a, before[a], first))
                ]
                self.mark()

    def end_warm_up(self, other_sets: list[Arguments]) -> None:
        """What a short warm-up has not shown to be harmless is restored."""
        if self.is_undecided:
            self.restores, self._piles_up = bool(self.written), self._piles_up or bool(self._gradient)
        if self._is_proven and any(array in self._originals.samples for array in self._first):
            raise MeasurementError(
                "The callable changes an array that it reads, so it would be timed on its own leftovers, and "
                "memory has no room for a copy to restore it from. Restore it in reset=, or accept that with "
                "--no-restore."
            )
        self.is_undecided, self._returned, self._gradient = False, [], None
        if not self._is_proven:
            self._first = {}
        for arguments in other_sets if self.restores else ():
            own = (array for array in held_by(arguments).arrays if array not in self._originals.copies)
            self._other_sets[id(arguments)] = Originals(own)

    def restore(self, arguments: Arguments = ()) -> None:
        if self.restores:
            self._originals.put_back(self.written)
        if other := self._other_sets.get(id(arguments)):
            other.put_back(other.copies)
        for leaf in [*self._leaves, *(held_by(arguments).leaves if other else ())] if self._piles_up else ():
            leaf.grad = None
        for now, was in self._lists:
            now[:] = was

    def changed_inputs(self) -> list[Array]:
        """After a call on restored inputs. An output that only varies by chance is not among them."""
        changed = self._originals.changed() if self._first else []
        return [
            a
            for a, first in self._first.items()
            if a in self.written and (a not in changed or a.has_bits_of(first))
        ]

    def learn_from(self, earlier: "Leftovers") -> None:
        """Of the same callable on other inputs. With no warm-up, arrays are known by their places."""
        old, new = list(earlier._originals.copies), list(self._originals.copies)
        is_alike = len(old) == len(new) and all(map(Array.is_like, old, new))
        self.written = (
            [a for a, was in zip(new, old, strict=True) if was in earlier.written] if is_alike else new
        )
        self.restores, self._piles_up, self._lists = earlier.restores, earlier._piles_up, earlier._lists

    def hand_back(self, arrays: list[Array]) -> None:
        """These, and what is no array."""
        self.restores, self._other_sets = False, {}
        self._originals.put_back(arrays)
        self.restore()

    def mark(self) -> None:
        """Change one element that the call wrote, in each array. The next call must write it again."""
        for element, bits in () if self.restores else self._marks:
            element.change(filled(bits))

    def _after_first_call(self, returned: object) -> None:
        self.written = self._originals.changed()
        if not self._may_restore:
            return
        self._lists = self._originals.changed_lists()
        self._first = {array: array.copy() for array in (*self.written, *self._originals.changed_samples())}
        if self._first:  # A call that clears its input after use shows that only in what it returns.
            fresh = held_by(returned).arrays[:_MOST_RETURNED]
            self._returned = [] if any(a.overlaps(self._first) for a in fresh) else [a.copy() for a in fresh]
        gradients = [a for leaf in self._leaves if leaf.grad is not None and (a := view_of(leaf.grad))]
        gradients.sort(key=lambda array: array.size)
        if sample := next((array for array in gradients if array.place.count_exponents(array).any()), None):
            self._gradient = sample, sample.copy()
        self.is_undecided = bool(self._first or self._gradient)

    def _is_as_after_the_first(self) -> bool:
        return all(array.has_bits_of(first) for array, first in self._first.items())


def _mark(array: Array, before: Array, after: Array) -> tuple[Array, int] | None:
    """An element, and a value for it that it has not had: half of a float, or the next whole number down."""
    position = after.first_difference(before, int(_MARK_AT * array.size))
    dtype = array.dtype
    if position is None or (dtype.name == "bool" and array.size == 1):  # A flag would only be set back.
        return None
    as_bits = DTYPES[f"uint{8 * dtype.size}"]
    was, now = (replace(a.element(position), dtype=as_bits).values().item() for a in (before, after))
    step = 1 << dtype.mantissa_bits
    is_room_below = now & ~dtype.sign_bit >= step and (now - step != was or dtype.name == "bool")
    return array.element(position), now - step if is_room_below else now + step
