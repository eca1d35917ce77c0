"""The trials which show that a callable computes its answer from its inputs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adaptbench.checking.arrays import Array
from adaptbench.checking.closeness import Expected, Given, same_values
from adaptbench.checking.dtypes import (
    Change,
    Dtype,
    lowered,
    negated,
    off_default,
    one,
    shrunk,
)
from adaptbench.checking.examiner import Examiner
from adaptbench.checking.held import held_by
from adaptbench.checking.outputs import Outputs, outputs_of
from adaptbench.checking.precision import lost_precision
from adaptbench.checking.reference import Answer
from adaptbench.checking.trials import Trials, Variation, may_refuse
from adaptbench.engine.checking import Mismatch
from adaptbench.engine.task import Task, as_arguments

STORED = "the callable hands back a stored answer, and does not compute it from its inputs"
_ON_FRESH = "on new values from inputs= or buffers="
_CONSTANT = (
    "The reference's answer does not depend on any array that could be given new values, so a stored or "
    "constant answer would have passed too. Let it compute from the arrays that the callable reads, or pass "
    "inputs=."
)
_NOT_FOLLOWED = (
    "The callable's answer did not follow new values in any of the reference's inputs. It may work on copies "
    "that the set-up made, or part of its work may have been left there, untimed. Pass inputs=, and let both "
    "start from those."
)
_DEFAULTS = (
    "An input of the reference is all zeros or all ones, as a layer's weights start, and the callable's "
    "answer did not follow other values in it. So a kernel that leaves it out would have passed. Give it "
    "random values."
)
_RANKS = (
    "All ranks must make the same calls, so new values were tried only once, and the answer was not seen to "
    "follow them. Pass inputs=."
)


class Passed(NamedTuple):
    """How the callable has fared on the inputs as they were made."""

    outputs: Outputs  # a copy
    is_delicate: bool  # whether they needed a second opinion
    relative_error: float
    buffers: list[Array]  # the outputs that have been spoiled already


class Dependence:
    def __init__(self, task: Task, examiner: Examiner, trials: Trials, passed: Passed) -> None:
        self._task, self._examiner, self._trials, self._passed = task, examiner, trials, passed
        self._plain, self._answer = trials.plain, examiner.plain_answer

    def doubt(self) -> str | None:
        """Why a wrong callable might have passed too. Raises Mismatch for one that is shown to be wrong."""
        if self._trials.in_lockstep:
            return None if self._follows_in_lockstep() else _RANKS
        could_follow = (fresh := self._fresh()) is not None and self._must_follow(fresh, _ON_FRESH)
        followed = self._examiner.inputs if could_follow else None
        for inputs, how in () if could_follow else self._attempts():
            follows = self._follows(self._plain.changing(inputs, how))
            could_follow = could_follow or follows is not None
            if follows:  # Values that must keep their order must keep their last bits too.
                followed = inputs if how is shrunk else []
                break
        # The upstream gradient is an input too, and the only one of a linear function's backward pass.
        if self._task.backward and self._must_follow(
            replace(self._plain, upstream=1), "under another gradient"
        ):
            could_follow, followed = True, followed or []
        self._refuse_stored_answer(could_follow=could_follow)
        if followed is None:
            return _NOT_FOLLOWED if could_follow else _CONSTANT
        passed = self._passed
        if lost := lost_precision(
            self._examiner, self._trials, followed, passed.outputs, passed.relative_error
        ):
            raise Mismatch(f"{lost}. If that is meant, give rtol=")
        return _DEFAULTS if self._ignores_defaults() else None

    def _follows_in_lockstep(self) -> bool:
        """One call of the reference and one of the callable, whatever this rank's data."""
        floats = [array for array in self._examiner.inputs if not array.dtype.is_whole]
        variation = self._fresh() or self._plain.changing(floats, shrunk)
        answer = self._examiner.answer(variation)
        with self._trials.undone():
            mismatch = self._examiner.mismatch(outputs_of(self._trials.call(variation)), answer, variation)
        if mismatch and variation.is_fresh:
            raise Mismatch(f"{_ON_FRESH}, {mismatch}")
        return not mismatch and self._has_moved(answer, variation)

    def _with_copies(self, array: Array) -> list[Array]:
        """With the callable's own copies of it: on the GPU, say, where the reference's is on the host."""
        private = (
            other for other in self._examiner.own.arrays if not other.overlaps(self._examiner.theirs.arrays)
        )
        return [array, *self._trials.changeable(other for other in private if same_values(array, other))]

    def _attempts(self) -> Iterator[tuple[list[Array], Callable[[Dtype], Change]]]:
        """All at once; then each alone, since weights may have been packed. Whole numbers may be indices."""
        self._trials.originals.put_back()
        groups = [self._with_copies(array) for array in self._examiner.inputs]
        floats = [group for group in groups if not group[0].dtype.is_whole]
        together = [list(dict.fromkeys(array for group in floats for array in group))] * (len(floats) > 1)
        yield from ((arrays, how) for how in (shrunk, lowered, negated) for arrays in (*together, *floats))
        yield from ((group, how) for how in (shrunk, lowered) for group in groups if group not in floats)

    def _has_moved(self, answer: Answer, variation: Variation) -> bool:
        """So far that the callable's earlier outputs would fail."""
        return bool(
            self._examiner.mismatch(self._passed.outputs, answer, variation, lenient=self._passed.is_delicate)
        )

    def _follows(self, variation: Variation) -> bool | None:
        """None if the reference itself does not."""
        answer = None
        with may_refuse():
            answer = self._examiner.answer(variation)
        if answer is None or not self._has_moved(answer, variation):
            return None
        with self._trials.undone(), may_refuse():
            return not self._examiner.mismatch(outputs_of(self._trials.call(variation)), answer, variation)
        return False

    def _fresh(self) -> Variation | None:
        if (make := self._task.inputs or self._task.buffers) is None:
            return None
        kept = self._examiner.kept
        kept.fresh_arguments = kept.fresh_arguments or as_arguments(make())
        return self._trials.fresh(kept.fresh_arguments)

    def _must_follow(self, variation: Variation, where: str) -> bool:
        """For values that no honest callable can refuse. False if the reference's answer stays the same."""
        answer = self._examiner.answer(variation)
        if not self._has_moved(answer, variation):
            return False
        with self._trials.undone():
            outputs = outputs_of(self._trials.call(variation))
            is_as_before = all(map(Array.has_bits_of, outputs.values(), self._passed.outputs.values()))
            if mismatch := self._examiner.mismatch(outputs, answer, variation):
                raise Mismatch(f"{STORED}: " * is_as_before + f"{where}, {mismatch}")
        return True

    def _refuse_stored_answer(self, *, could_follow: bool) -> None:
        """Spoil whatever else the callable holds the answer in: a cache, or a buffer behind a copy."""
        first, second = (self._trials.call(self._plain) for _ in range(2))
        outputs, inputs = outputs_of(second).values(), self._examiner.theirs.arrays
        is_frozen = not any(array.writable or array.overlaps(inputs) for array in outputs)
        # Python has one object for each small int, and NumPy one for each truth.
        if could_follow and first is second and is_frozen and not all(a.dtype.is_whole for a in outputs):
            raise Mismatch(STORED)
        answers = [answer for answer in map(Expected, self._passed.outputs.values()) if not answer.is_zero]
        # A cache may have marked its arrays as read-only.
        suspects = self._trials.changeable(
            replace(array, writable=array.writable or isinstance(array.owner, np.ndarray))
            for array in held_by(self._task.fn, self._plain.arguments).arrays
            if not (array.overlaps(self._passed.buffers) or self._trials.leftovers.is_restored(array))
            and any(self._holds(array, expected) for expected in answers)
        )
        if not suspects or not (found := self._with_spoiled(suspects)):
            return
        excused = [a for a in found[1] if not could_follow or self._is_copy_of_an_input(a)]
        rest = [
            array
            for array in suspects
            if array not in excused and not self._examiner.is_input(array, self._passed.outputs)
        ]
        if rest and (found := self._with_spoiled(rest)):
            raise Mismatch(STORED if found[1] else found[0])

    def _holds(self, array: Array, expected: Expected) -> bool:
        """A lone number can be near the answer by chance, and a 1 can be it."""
        if array.size != expected.array.size or (array.size == 1 and abs(array.values().item()) == 1):
            return False
        return expected.distance(array, Given(0, 0) if array.size == 1 else Given()).passes

    def _is_copy_of_an_input(self, array: Array) -> bool:
        return any(
            same_values(other, array) for other in self._examiner.theirs.arrays if not other.overlaps([array])
        )

    def _with_spoiled(self, arrays: list[Array]) -> tuple[str, list[Array]] | None:
        """What is wrong then, and those of the arrays that the call did not write to."""
        with self._trials.undone():
            self._trials.call(self._plain)
            for array in arrays:
                self._trials.spoil(array)
            spoiled = [array.copy() for array in arrays]
            untouched, mismatch = arrays, STORED
            with may_refuse():
                outputs = outputs_of(self._trials.call(self._plain))
                untouched = [a for a, was in zip(arrays, spoiled, strict=True) if a.has_bits_of(was)]
                mismatch = self._examiner.mismatch(outputs, self._answer, self._plain)
        return (mismatch, untouched) if mismatch else None

    def _ignores_defaults(self) -> bool:
        """Under the ones and zeros that layers start with, a kernel that drops them is right."""
        examiner, trials = self._examiner, self._trials
        trials.originals.put_back()
        theirs = dict(
            at_defaults(a for a in examiner.theirs.arrays if not a.overlaps(trials.leftovers.written))
        )
        kinds = {(array.shape, bool(bits)) for array, bits in theirs.items()}
        own = (array for array in examiner.own.arrays if not array.overlaps(trials.leftovers.written))
        found = (
            theirs | {a: bits for a, bits in at_defaults(own) if (a.shape, bool(bits)) in kinds}
            if theirs
            else {}
        )
        changes = tuple((array, off_default(array.dtype, found[array])) for array in trials.changeable(found))
        return bool(changes) and self._follows(replace(self._plain, changes=changes)) is False


def at_defaults(arrays: Iterable[Array]) -> Iterator[tuple[Array, int]]:
    """The float arrays that are all zeros or all ones, with those bits."""
    for array in arrays:
        if array.size > 1 and not array.dtype.is_whole and not array.is_gone and array.is_constant:
            bits = array.element(0).bits()
            if bits in (0, one(array.dtype)):
                yield array, bits
