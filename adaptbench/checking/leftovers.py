"""What a call leaves in the user's data, and how that is undone before the next. `probe.py` finds it out."""

from typing import Any, NamedTuple

from adaptbench.checking.arrays import Array
from adaptbench.checking.dtypes import filled
from adaptbench.checking.held import Held, held_by
from adaptbench.checking.originals import Originals
from adaptbench.engine.task import Arguments
from adaptbench.errors import MeasurementError

NO_ROOM = (
    "The callable changes an array that it reads, so it would be timed on its own leftovers, and memory has "
    "no room for a copy to restore it from. Restore it in reset=, or accept that with --no-restore."
)


class Mark(NamedTuple):
    """An element that the call writes, and other bits for it."""

    element: Array
    bits: int
    position: int


class Leftovers:
    def __init__(self, originals: Originals) -> None:
        self.originals = originals
        self.written: list[Array] = []  # by the calls
        self.marks: list[Mark] = []  # if all of those are outputs
        # What is done before each launch:
        self.writes: list[tuple[Array, Array]] = []  # to the one, from the other
        self.lists: list[tuple[Any, Any]] = []  # likewise
        self.leaves: list[Any] = []  # whose gradients are dropped
        self._other_sets: dict[int, tuple[Originals, list[Any]]] = {}  # by the id of the arguments

    @property
    def are_undone(self) -> bool:
        return bool(self.writes or self.lists or self.leaves)

    def is_restored(self, array: Array) -> bool:
        return bool(self.writes) and array.overlaps(self.written)

    def restore_whole(self) -> None:
        self.writes = [(array, self.originals.copies[array]) for array in self.written]

    def extend_to(self, other_sets: list[Arguments]) -> None:
        """Sets of buffers that have had no call yet. All their arrays are restored."""
        for arguments in other_sets if self.writes or self.leaves else ():
            held = held_by(arguments)
            originals = Originals(a for a in held.arrays if self.writes and a not in self.originals.copies)
            if originals.samples:
                raise MeasurementError(NO_ROOM)
            self._other_sets[id(arguments)] = originals, held.leaves if self.leaves else []

    def take_over(self, earlier: "Leftovers", old: Held, new: Held) -> None:
        """From the same callable on other arguments, whose parts are known by their places."""
        written = _carried(earlier.written, old.arrays, new.arrays, key=hash)
        self.written = [array for array in written if array in self.originals.copies]
        if earlier.writes:
            self.restore_whole()
        lists = _carried([values for values, _ in earlier.lists], old.lists, new.lists, key=id)
        self.lists = [pair for pair in self.originals.lists if any(pair[0] is values for values in lists)]
        self.leaves = _carried(earlier.leaves, old.leaves, new.leaves, key=id)

    def restore(self, arguments: Arguments = ()) -> None:
        for target, source in self.writes:
            target.write(source)
        for values, original in self.lists:
            values[:] = original
        other, leaves = self._other_sets.get(id(arguments), (None, []))
        if other:
            other.put_back(other.copies)
        for leaf in (*self.leaves, *leaves):
            leaf.grad = None

    def mark(self) -> None:
        """Change one element in each output. The next call must write it again."""
        for element, bits, _ in self.marks:
            element.change(filled(bits))

    def hand_back(self) -> None:
        """The inputs, whole. Outputs keep the last answer, if there is no input among what is written."""
        self.restore()
        self.originals.put_back(self.written if self.writes else ())


def _carried(chosen: list[Any], old: list[Any], new: list[Any], key: Any) -> list[Any]:
    """`chosen`, with what stands in the place of those among `old`. All of `new`, if places cannot tell."""
    known, replaced = set(map(key, chosen)), set(map(key, old))
    kept = [item for item in chosen if key(item) not in replaced]
    if len(old) != len(new):
        return kept + new * bool(known & replaced)
    return kept + [item for was, item in zip(old, new, strict=True) if key(was) in known]
