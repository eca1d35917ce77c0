"""A check's own calls, made on arrays that have other values for a moment."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from adaptbench.checking.arrays import Array, place
from adaptbench.checking.dtypes import Change, Dtype, spoiled
from adaptbench.checking.held import held_by
from adaptbench.checking.inputs import new_values
from adaptbench.checking.leftovers import Leftovers
from adaptbench.engine.protocols import WallClock
from adaptbench.engine.task import Arguments, BoundCallable
from adaptbench.errors import is_out_of_memory

MOST_INPUTS = 8  # that get new values. The nearest come first, and a model's many weights last.

Found = TypeVar("Found")


@dataclass(frozen=True)
class Variation:
    """How the arrays are to differ from what the user made."""

    arguments: Arguments = field(compare=False)
    is_fresh: bool = False  # whether it has the values of another call of inputs=
    writes: tuple[tuple[Array, Array], ...] = field(default=(), compare=False)  # before the user's reset
    spoils: tuple[Array, ...] = ()  # likewise
    changes: tuple[tuple[Array, Change], ...] = ()  # after it
    upstream: int = 0  # which random gradient a backward pass starts from

    def changing(self, arrays: Iterable[Array], how: Callable[[Dtype], Change]) -> "Variation":
        return replace(self, changes=(*self.changes, *((array, how(array.dtype)) for array in arrays)))

    def spoiling(self, arrays: Iterable[Array]) -> "Variation":
        return replace(self, spoils=(*self.spoils, *arrays))


@contextmanager
def may_refuse() -> Iterator[None]:
    """Honest code may raise on values that we made up. A lack of memory says nothing about them."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise


class Trials:
    def __init__(
        self, bound: BoundCallable, leftovers: Leftovers, on_gpu: bool, *, spoils_far: bool, in_lockstep: bool
    ) -> None:
        """`in_lockstep` is for a collective, whose ranks must all make the same calls."""
        self.plain = Variation(bound.sets[0])
        self.originals, self.leftovers, self.in_lockstep = leftovers.originals, leftovers, in_lockstep
        self.secs_in_calls = 0.0
        self._bound, self._wait, self._spoils_far = bound, place(on_gpu).wait, spoils_far

    def fresh(self, arguments: Arguments) -> Variation:
        """New values at the old addresses; or else, the new arguments themselves."""
        used, writes = new_values(self.plain.arguments, arguments)
        if len(self.originals.keep([target for target, _ in writes])) < len(writes):
            used, writes = arguments, []
        if used is arguments:  # A call may change them, and rivals share them.
            self.changeable(held_by(arguments).arrays)
        return Variation(used, is_fresh=True, writes=tuple(writes))

    def changeable(self, arrays: Iterable[Array]) -> list[Array]:
        return self.originals.keep([array for array in arrays if array.may_change])

    def spoil(self, array: Array) -> None:
        array.change(spoiled(array.dtype, far=self._spoils_far))

    def prepare(self, variation: Variation) -> None:
        """Use it within `undone`, unless the variation is plain."""
        self.leftovers.restore(variation.arguments)
        for target, source in variation.writes:
            target.write(source)
        for array in variation.spoils:
            self.spoil(array)
        self._bound.run_reset(variation.arguments)
        self._wait()
        for array, change in variation.changes:
            array.change(change)

    def call(self, variation: Variation) -> object:
        """What the callable returns, once its work is done. As for `prepare`."""
        self.prepare(variation)
        began = WallClock().now()
        returned = self._bound.call_apart(variation.arguments, variation.upstream)
        self._wait()
        self.secs_in_calls += WallClock().now() - began
        return returned

    def ask(self, function: Callable[[Variation], Found], variation: Variation) -> Found:
        """Call another function in the callable's place, on the originals, and leave those."""
        self.originals.put_back()
        with self.undone():
            self.prepare(variation)
            found = function(variation)
            self._wait()
            return found

    @contextmanager
    def undone(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.originals.put_back()
