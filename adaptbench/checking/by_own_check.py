"""check=: the user's own verdict, and the trials which show that it is one on this callable's work.

It tells only yes or no, and may rest on what we cannot see. So it stands unless a trial shows it empty.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from numbers import Number
from typing import Any

from adaptbench.checking.arrays import Array
from adaptbench.checking.closeness import same_values
from adaptbench.checking.dependence import STORED
from adaptbench.checking.dtypes import lowered, spoiled
from adaptbench.checking.held import Held, held_by
from adaptbench.checking.trials import MOST_INPUTS, Trials, Variation, may_refuse
from adaptbench.engine.checking import Mismatch, needs_arguments
from adaptbench.engine.task import Task, as_arguments

_EMPTY = (
    "The check also passes before the call, with the arrays that the callable writes spoiled. So it would "
    "pass a wrong answer too. Let it compare those arrays with the right values, or pass reference=."
)
_NOT_WRITTEN = (
    "The callable wrote to none of the arrays that the check reads, which passed as they were before the "
    "call. They may hold an earlier answer. Let the check read the output, or pass reference=."
)
_PARTLY_WRITTEN = (
    "The callable writes only part of an array that the check reads, and the rest was right before the call. "
    "It may be an earlier answer. If that part is no output, set it in reset=."
)


class ByOwnCheck:
    def __init__(
        self, task: Task, check: Callable[..., object], trials: Trials, own: Held, theirs: Held
    ) -> None:
        """`own` is what the callable holds, and `theirs` what the check does."""
        self._task, self._check, self._trials, self._plain = task, check, trials, trials.plain
        self._own, self._theirs = own, theirs
        self._takes_arguments = bool(trials.plain.arguments) and needs_arguments(check)
        self.figures: dict[str, Any] = {}

    def verify(self, returned: object, arguments: tuple[object, ...]) -> None:
        if not _passes(self._check(*(arguments if self._takes_arguments else ()))):
            raise Mismatch

    def call_and_verify(self, *, spoils: bool) -> None:
        """Only `doubt` spoils, since a callable may have no need to write all that its check reads."""
        self.verify(self._trials.call(self._plain), self._plain.arguments)

    def doubt(self) -> str | None:
        """Why a wrong callable might have passed too. Raises Mismatch for one that is shown to be wrong."""
        if self._takes_arguments and (make := self._task.inputs or self._task.buffers):
            fresh = self._trials.fresh(as_arguments(make()))
            if not self._passes_after_call(fresh):
                raise Mismatch("it did not pass on new values from inputs= or buffers=")
        trials, read = self._trials, self._theirs.arrays
        if trials.in_lockstep:  # The trials below make as many calls as this rank's data call for.
            return None
        written = trials.changeable(trials.leftovers.written)
        outputs = [array for array in written if array.overlaps(read)] or self._rewritten()
        if not outputs and self._writes_nothing():
            return _NOT_WRITTEN
        if outputs and not trials.leftovers.writes:
            if not self._passes_after_call(self._plain.spoiling(outputs)):
                return _PARTLY_WRITTEN
            self._refuse_stored_answer(outputs)
        return _EMPTY if self._is_empty(outputs if read else written) else None

    def _passes_after_call(self, variation: Variation) -> bool:
        with self._trials.undone(), may_refuse():
            self.verify(self._trials.call(variation), variation.arguments)
            return True
        return False

    @cached_property
    def _shared(self) -> list[Array]:
        """The arrays of both. Whole numbers come last, since they may be indices."""
        shared = islice(
            (array for array in self._own.arrays if array.overlaps(self._theirs.arrays)), MOST_INPUTS
        )
        return sorted(self._trials.changeable(shared), key=lambda array: array.dtype.is_whole)

    def _writes_nothing(self) -> bool:
        """It gives nothing new to return or to keep, and the check fails once an array of theirs differs."""
        if self._task.backward or not self._shared:
            return False
        returned = self._trials.call(self._plain)
        known = [*self._own.arrays, *self._theirs.arrays]
        made = [array for array in held_by(returned, self._check).arrays if not array.overlaps(known)]
        if made or isinstance(returned, Number):
            return False
        return not any(
            self._passes_after_call(self._plain.changing([array], lowered)) for array in self._shared
        )

    def _rewritten(self) -> list[Array]:
        """Outputs that already held what the first call wrote. They show once an array holds other values."""
        arrays = self._trials.changeable(islice(self._theirs.arrays, MOST_INPUTS))
        for changed in self._shared:
            variation = self._plain.changing([changed], lowered)
            with self._trials.undone(), may_refuse():
                self._trials.prepare(variation)
                before = [array.copy() for array in arrays]
                self._trials.originals.put_back([changed])
                self._trials.call(variation)
                if found := [a for a, was in zip(arrays, before, strict=True) if not a.has_bits_of(was)]:
                    return found
        return []

    def _refuse_stored_answer(self, outputs: list[Array]) -> None:
        """It copies its output from an array that the check knows nothing of, though the check has inputs."""
        self._trials.call(self._plain)
        inputs = [array for array in self._theirs.arrays if not array.overlaps(outputs) and array.size > 1]
        if not any(not array.dtype.is_whole or array.overlaps(self._own.arrays) for array in inputs):
            return
        stored = [
            array
            for array in held_by(self._task.fn, self._plain.arguments).arrays
            if not array.overlaps([*self._theirs.arrays, *self._trials.leftovers.written])
            and any(same_values(output, array) for output in outputs if output.size > 1)
            and not any(same_values(other, array) for other in inputs)
        ]
        if stored and not self._passes_after_call(self._plain.spoiling(self._trials.changeable(stored))):
            raise Mismatch(STORED)

    def _is_empty(self, outputs: list[Array]) -> bool:
        """A check that makes its own call, and so writes the outputs again, is not."""

        def passes_untouched(variation: Variation) -> bool:
            before = [array.copy() for array in outputs]
            with may_refuse():
                self.verify(None, variation.arguments)
                return all(map(Array.has_bits_of, outputs, before))
            return False

        variations = self._plain, self._plain.changing(outputs, spoiled)
        return bool(outputs) and all(self._trials.ask(passes_untouched, each) for each in variations)


def _passes(verdict: Any) -> bool:
    """None is what assert_close and its like return. Several verdicts pass if all do."""
    if isinstance(verdict, tuple | list | Iterator):
        verdicts = list(verdict)
        return bool(verdicts) and all(map(_passes, verdicts))
    return verdict is None or bool(verdict.all() if hasattr(verdict, "all") else verdict)
