"""reference=: the callable's answers, and the trials which show that a wrong one would have failed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from adaptbench.checking.arrays import Array
from adaptbench.checking.closeness import Expected, Given, same_values
from adaptbench.checking.dtypes import FLOAT32, cut_to_tf32, halved, hard_to_round, shrunk
from adaptbench.checking.held import Held, held_by
from adaptbench.checking.judging import Judge, Verdict
from adaptbench.checking.outputs import Outputs, copied, outputs_of
from adaptbench.checking.reference import Reference
from adaptbench.checking.trials import Trials, Variation
from adaptbench.engine.checking import Mismatch
from adaptbench.engine.task import Task, as_arguments
from adaptbench.record.fields import LARGEST_NUMBER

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


class ByReference:
    def __init__(self, task: Task, reference: Reference, trials: Trials, own: Held, theirs: Held) -> None:
        """`own` is what the callable holds, and `theirs` what the reference does."""
        self._task, self._trials, self._plain = task, trials, trials.plain
        self._own, self._theirs = own, theirs
        self._given = Given(task.rtol, task.atol)
        self._judge = Judge(reference, self._given, trials, own, theirs)
        self._answer = self._judge.plain_answer
        self._worst = Verdict()
        self._right: Outputs = {}  # a copy of outputs that have passed
        self._buffers: list[Array] | None = None
        self._lasting: list[Array] = []  # memory that is not freed with an output

    @property
    def figures(self) -> dict[str, Any]:
        worst = self._worst
        return {
            "reference_error": min(worst.largest_error, LARGEST_NUMBER),
            "relative_error": min(worst.relative_error, LARGEST_NUMBER),
        } | ({"output_dtype": worst.narrower_dtype} if worst.narrower_dtype else {})

    def verify(self, returned: object, arguments: tuple[object, ...]) -> None:
        outputs = outputs_of(returned)
        if arguments is not self._plain.arguments:  # another set of buffers
            variation, outputs = Variation(arguments), copied(outputs)
            self._judge.verdict(outputs, self._judge.answer(variation), variation)
        elif not self._is_as_before(outputs):
            self._right = self._right or copied(outputs)
            verdict, worst = self._judge.verdict(outputs, self._answer, self._plain), self._worst
            self._worst = Verdict(
                max(worst.largest_error, verdict.largest_error),
                max(worst.relative_error, verdict.relative_error),
                verdict.narrower_dtype,
                worst.needed_second_opinion or verdict.needed_second_opinion,
            )

    def call_and_verify(self, *, spoils: bool) -> None:
        """With no earlier right answer in the output's memory, be that a buffer or newly allocated."""
        if self._buffers is None:
            self._buffers = self._find_buffers()
            with suppress(Exception):
                return self._call_and_verify(self._buffers)
            self._buffers = [array for array in self._buffers if not self._is_input(array)]
        self._call_and_verify(self._buffers if spoils else [])

    def doubt(self) -> str | None:
        """Why a wrong callable might have passed too. Raises Mismatch for one that is shown to be wrong."""
        has_moved, followed = self._follows_fresh_inputs(), None
        if has_moved:
            followed = self._judge.inputs
        for inputs, how in () if has_moved else self._attempts():
            follows = self._follows(self._plain.changing(inputs, how))
            has_moved = has_moved or follows is not None
            if follows:
                followed = (
                    inputs if how is shrunk else []
                )  # Values that must keep their order keep their bits.
                break
        self._refuse_stored_answer(does_follow=followed is not None, could_follow=has_moved)
        if followed is None:
            return _NOT_FOLLOWED if has_moved else _CONSTANT
        self._refuse_lower_precision(followed)
        return None

    def _is_as_before(self, outputs: Outputs) -> bool:
        """Most callables give the same bits each time, which are quicker to compare than to judge."""
        right = self._right
        return list(outputs) == list(right) and all(map(Array.has_bits_of, outputs.values(), right.values()))

    def _find_buffers(self) -> list[Array]:
        """The outputs that outlast a call. The others are spoiled before they are freed."""
        first = outputs_of(self._trials.call(self._plain))
        second = self._trials.call(self._plain)
        later = list(outputs_of(second).values())
        self._lasting = [
            *(a for a in later if a.overlaps(first.values())),
            *self._own.arrays,
            *self._theirs.arrays,
        ]
        self.verify(second, self._plain.arguments)
        outputs = list(dict.fromkeys([*later, *first.values()]))
        self._spoil_if_fresh(outputs)
        return self._trials.changeable(
            a for a in outputs if a.overlaps(self._lasting) and not self._is_restored(a)
        )

    def _call_and_verify(self, buffers: list[Array]) -> None:
        returned = self._trials.call(self._plain.spoiling(buffers))
        self.verify(returned, self._plain.arguments)
        self._spoil_if_fresh(outputs_of(returned).values())

    def _spoil_if_fresh(self, outputs: Iterable[Array]) -> None:
        """An allocator hands freed memory out again, with the right answer still in it."""
        for array in outputs:
            if array.writable and not array.overlaps(self._lasting):
                self._trials.spoil(array)

    def _is_restored(self, array: Array) -> bool:
        leftovers = self._trials.leftovers
        return leftovers.restores and array.overlaps(leftovers.written)

    def _is_input(self, array: Array) -> bool:
        """Whether the reference reads it, as with a view of an input, or work that is done in place."""
        self._trials.originals.put_back()
        try:
            answer = self._judge.answer(self._plain.spoiling([array]))
        except Exception:
            return True
        return not self._judge.passes(self._right, answer, self._plain, lenient=False)

    def _with_copies(self, array: Array) -> list[Array]:
        """With the callable's own copies of it: on the GPU, say, where the reference's is on the host."""
        private = (other for other in self._own.arrays if not other.overlaps(self._theirs.arrays))
        return [array, *self._trials.changeable(other for other in private if same_values(array, other))]

    def _attempts(self) -> Iterator[tuple[list[Array], Callable[..., Any]]]:
        """All at once; then each alone, since weights may have been packed. Whole numbers may be indices."""
        self._trials.originals.put_back()
        groups = [self._with_copies(array) for array in self._judge.inputs]
        floats = [group for group in groups if not group[0].dtype.is_whole]
        together = [list(dict.fromkeys(array for group in floats for array in group))] * (len(floats) > 1)
        for how in (shrunk, halved):
            yield from ((arrays, how) for arrays in (*together, *floats))
        yield from ((group, shrunk) for group in groups if group not in floats)

    def _follows(self, variation: Variation) -> bool | None:
        """None if the reference itself does not. An honest callable may refuse values that we made up."""
        try:
            answer = self._judge.answer(variation)
        except Exception:
            return None
        if self._judge.passes(self._right, answer, variation, lenient=self._worst.needed_second_opinion):
            return None
        with self._trials.undone(), suppress(Exception):
            return self._judge.passes(outputs_of(self._trials.call(variation)), answer, variation)
        return False

    def _follows_fresh_inputs(self) -> bool:
        """The user's own new values are no excuse. False if there are none that change the answer."""
        if (make := self._task.inputs or self._task.buffers) is None:
            return False
        kept = self._judge.kept
        kept.fresh_arguments = kept.fresh_arguments or as_arguments(make())
        variation = self._trials.fresh(kept.fresh_arguments)
        answer = self._judge.answer(variation)
        if self._judge.passes(self._right, answer, variation, lenient=self._worst.needed_second_opinion):
            return False
        with self._trials.undone():
            outputs = copied(outputs_of(self._trials.call(variation)))
            try:
                self._judge.verdict(outputs, answer, variation)
            except Mismatch as mismatch:
                if all(map(Array.has_bits_of, outputs.values(), self._right.values())):
                    raise Mismatch(f"{STORED}. On new values, {mismatch}") from None
                raise Mismatch(f"on new values from inputs= or buffers=, {mismatch}") from None
        return True

    def _refuse_stored_answer(self, *, does_follow: bool, could_follow: bool) -> None:
        """Spoil whatever else the callable holds the answer in: a cache, or a buffer behind a copy."""
        first, second = (self._trials.call(self._plain) for _ in range(2))
        is_frozen = not any(array.writable for array in outputs_of(second).values())
        # Python has one object for each small int.
        if (
            could_follow
            and not does_follow
            and is_frozen
            and first is second
            and type(first) not in (int, bool)
        ):
            raise Mismatch(STORED)
        # A lone number, or zeros, can be there by chance.
        answers = [e for e in self._answer.outputs.values() if not e.is_zero and e.array.size > does_follow]
        suspects = self._trials.changeable(
            array
            for array in held_by(self._task.fn, self._plain.arguments).arrays
            if not (array.overlaps(self._buffers or ()) or self._is_restored(array))
            and any(self._holds(array, expected) for expected in answers)
        )
        if not suspects or not (found := self._with_spoiled(suspects)):
            return
        excused = [a for a in found[1] if not could_follow or self._is_copy_of_an_input(a)]
        rest = [array for array in suspects if array not in excused and not self._is_input(array)]
        if rest and (found := self._with_spoiled(rest)):
            raise Mismatch(STORED) if found[1] else found[0]

    def _holds(self, array: Array, expected: Expected) -> bool:
        return array.size == expected.array.size and expected.distance(array, Given()).passes

    def _is_copy_of_an_input(self, array: Array) -> bool:
        return any(same_values(other, array) for other in self._theirs.arrays if not other.overlaps([array]))

    def _with_spoiled(self, arrays: list[Array]) -> tuple[Mismatch, list[Array]] | None:
        """What is wrong then, and those of the arrays that the call did not write to."""
        with self._trials.undone():
            self._trials.call(self._plain)
            for array in arrays:
                self._trials.spoil(array)
            spoiled = [array.copy() for array in arrays]
            untouched = arrays
            try:
                outputs = outputs_of(self._trials.call(self._plain))
                untouched = [
                    array for array, was in zip(arrays, spoiled, strict=True) if array.has_bits_of(was)
                ]
                self._judge.verdict(outputs, self._answer, self._plain)
            except Exception as error:
                return Mismatch(str(error)), untouched
        return None

    def _refuse_lower_precision(self, followed: list[Array]) -> None:
        """On values of one sign, TF32's errors cancel until they look like a long sum's. Not on these."""
        are_float32 = all(array.dtype == FLOAT32 or array.dtype.is_whole for array in self._right.values())
        if not are_float32 or self._given != Given() or self._worst.relative_error < _FLOAT32_ERROR:
            return
        variation, gain, lost = self._plain.changing(followed, hard_to_round), 0.0, 0.0
        with self._trials.undone(), suppress(Exception):
            answer = self._judge.answer(variation)
            outputs = copied(outputs_of(self._trials.call(variation)))
            if self._judge.passes(outputs, answer, variation):
                return
            gain = self._judge.gain(outputs, answer)
            rounded = self._judge.answer(variation.changing(followed, cut_to_tf32))
            lost = gain - self._judge.gain(outputs, rounded)
        if lost > _LEAST_LOST:
            raise Mismatch(
                "the callable computes in less than float32, as with TF32 or half precision. On inputs whose "
                f"last bits count, it is off by a steady {100 * gain:.2g}%. If that is meant, give rtol="
            )
