"""The trials which show that a callable computes its answer from its inputs, with all their bits."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from adaptbench.checking.arrays import Array
from adaptbench.checking.closeness import Expected, Given, same_values
from adaptbench.checking.dtypes import FLOAT32, Change, Dtype, cut_to_tf32, hard_to_round, lowered, shrunk
from adaptbench.checking.held import held_by
from adaptbench.checking.judging import Judge
from adaptbench.checking.outputs import Outputs, copied, outputs_of
from adaptbench.checking.reference import Answer
from adaptbench.checking.trials import Trials, Variation, may_refuse
from adaptbench.engine.checking import Mismatch
from adaptbench.engine.task import Task, as_arguments

_FLOAT32_ERROR = 4 * FLOAT32.eps  # A result this near the reference's has had all its bits.
_LEAST_LOST = 1e-4  # To round one such input to TF32 loses three times this.

STORED = "the callable hands back a stored answer, and does not compute it from its inputs"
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


class Passed(NamedTuple):
    """How the callable has fared on the inputs as they were made."""

    outputs: Outputs  # a copy
    is_delicate: bool  # whether they needed a second opinion
    relative_error: float
    buffers: list[Array]  # the outputs that have been spoiled already


class Dependence:
    def __init__(self, task: Task, judge: Judge, trials: Trials, passed: Passed) -> None:
        self._task, self._judge, self._trials, self._passed = task, judge, trials, passed
        self._plain, self._answer = trials.plain, judge.plain_answer

    def doubt(self) -> str | None:
        """Why a wrong callable might have passed too. Raises Mismatch for one that is shown to be wrong."""
        could_follow = self._follows_fresh_inputs()
        followed = self._judge.inputs if could_follow else None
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
        self._refuse_stored_answer(does_follow=followed is not None, could_follow=could_follow)
        if followed is None:
            return _NOT_FOLLOWED if could_follow else _CONSTANT
        self._refuse_lower_precision(followed)
        return None

    def _with_copies(self, array: Array) -> list[Array]:
        """With the callable's own copies of it: on the GPU, say, where the reference's is on the host."""
        private = (other for other in self._judge.own.arrays if not other.overlaps(self._judge.theirs.arrays))
        return [array, *self._trials.changeable(other for other in private if same_values(array, other))]

    def _attempts(self) -> Iterator[tuple[list[Array], Callable[[Dtype], Change]]]:
        """All at once; then each alone, since weights may have been packed. Whole numbers may be indices."""
        self._trials.originals.put_back()
        groups = [self._with_copies(array) for array in self._judge.inputs]
        floats = [group for group in groups if not group[0].dtype.is_whole]
        together = [list(dict.fromkeys(array for group in floats for array in group))] * (len(floats) > 1)
        for kind in ([*together, *floats], [group for group in groups if group not in floats]):
            yield from ((arrays, how) for how in (shrunk, lowered) for arrays in kind)

    def _has_moved(self, answer: Answer, variation: Variation) -> bool:
        """So far that the callable's earlier outputs would fail."""
        return bool(
            self._judge.mismatch(self._passed.outputs, answer, variation, lenient=self._passed.is_delicate)
        )

    def _follows(self, variation: Variation) -> bool | None:
        """None if the reference itself does not."""
        answer = None
        with may_refuse():
            answer = self._judge.answer(variation)
        if answer is None or not self._has_moved(answer, variation):
            return None
        with self._trials.undone(), may_refuse():
            return not self._judge.mismatch(outputs_of(self._trials.call(variation)), answer, variation)
        return False

    def _follows_fresh_inputs(self) -> bool:
        if (make := self._task.inputs or self._task.buffers) is None:
            return False
        kept = self._judge.kept
        kept.fresh_arguments = kept.fresh_arguments or as_arguments(make())
        fresh = self._trials.fresh(kept.fresh_arguments)
        return self._must_follow(fresh, "on new values from inputs= or buffers=")

    def _must_follow(self, variation: Variation, where: str) -> bool:
        """For values that no honest callable can refuse. False if the reference's answer stays the same."""
        answer = self._judge.answer(variation)
        if not self._has_moved(answer, variation):
            return False
        with self._trials.undone():
            outputs = outputs_of(self._trials.call(variation))
            is_as_before = all(map(Array.has_bits_of, outputs.values(), self._passed.outputs.values()))
            if mismatch := self._judge.mismatch(outputs, answer, variation):
                raise Mismatch(f"{STORED}: " * is_as_before + f"{where}, {mismatch}")
        return True

    def _refuse_stored_answer(self, *, does_follow: bool, could_follow: bool) -> None:
        """Spoil whatever else the callable holds the answer in: a cache, or a buffer behind a copy."""
        first, second = (self._trials.call(self._plain) for _ in range(2))
        is_frozen = not any(array.writable for array in outputs_of(second).values())
        is_same = first is second and type(first) not in (int, bool)  # Python has one of each small int.
        if is_frozen and is_same and could_follow and not does_follow:
            raise Mismatch(STORED)
        # A lone number, or zeros, can be there by chance.
        answers = [e for e in self._answer.outputs.values() if not e.is_zero and e.array.size > does_follow]
        suspects = self._trials.changeable(
            array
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
            if array not in excused and not self._judge.is_input(array, self._passed.outputs)
        ]
        if rest and (found := self._with_spoiled(rest)):
            raise Mismatch(STORED if found[1] else found[0])

    def _holds(self, array: Array, expected: Expected) -> bool:
        return array.size == expected.array.size and expected.distance(array, Given()).passes

    def _is_copy_of_an_input(self, array: Array) -> bool:
        return any(
            same_values(other, array) for other in self._judge.theirs.arrays if not other.overlaps([array])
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
                mismatch = self._judge.mismatch(outputs, self._answer, self._plain)
        return (mismatch, untouched) if mismatch else None

    def _refuse_lower_precision(self, followed: list[Array]) -> None:
        """On values of one sign, TF32's errors cancel until they look like a long sum's. Not on these."""
        are_float32 = all(
            array.dtype == FLOAT32 or array.dtype.is_whole for array in self._passed.outputs.values()
        )
        if not are_float32 or self._judge.given != Given() or self._passed.relative_error < _FLOAT32_ERROR:
            return
        variation, gain, lost = self._plain.changing(followed, hard_to_round), 0.0, 0.0
        with self._trials.undone(), may_refuse():
            answer = self._judge.answer(variation)
            outputs = copied(outputs_of(self._trials.call(variation)))
            if not self._judge.mismatch(outputs, answer, variation):
                return
            gain = self._judge.gain(outputs, answer)
            rounded = self._judge.answer(variation.changing(followed, cut_to_tf32))
            lost = gain - self._judge.gain(outputs, rounded)
        if lost > _LEAST_LOST:
            raise Mismatch(
                "the callable computes in less than float32, as with TF32 or half precision. On inputs whose "
                f"last bits count, it is off by a steady {100 * gain:.2g}%. If that is meant, give rtol="
            )
