"""reference=: the callable's answers, in the timed calls and in calls with spoiled outputs."""

from collections.abc import Iterable
from typing import Any

from adaptbench.checking.arrays import Array
from adaptbench.checking.closeness import Given
from adaptbench.checking.dependence import Dependence, Passed
from adaptbench.checking.examiner import Examiner, Verdict
from adaptbench.checking.held import Held
from adaptbench.checking.outputs import Outputs, copied, outputs_of
from adaptbench.checking.reference import Reference
from adaptbench.checking.trials import Trials, Variation, may_refuse
from adaptbench.engine.task import Task
from adaptbench.record.fields import LARGEST_NUMBER


class ByReference:
    def __init__(self, task: Task, reference: Reference, trials: Trials, own: Held, theirs: Held) -> None:
        """`own` is what the callable holds, and `theirs` what the reference does."""
        self._task, self._trials, self._plain = task, trials, trials.plain
        self._examiner = Examiner(reference, Given(task.rtol, task.atol), trials, own, theirs)
        self._answer = self._examiner.plain_answer
        self._worst = Verdict()
        self._is_delicate = False  # whether it has passed only by a second opinion
        self._right: Outputs = {}  # a copy of outputs that have passed
        self._buffers: list[Array] | None = None
        self._lasting: list[Array] = []  # memory that is not freed with an output

    @property
    def figures(self) -> dict[str, Any]:
        worst = self._worst
        return {
            "reference_error": min(worst.largest_error, LARGEST_NUMBER),
            "relative_error": min(worst.relative_error, 1.0),
        } | ({"output_dtype": worst.narrower_dtype} if worst.narrower_dtype else {})

    def verify(self, returned: object, arguments: tuple[object, ...]) -> None:
        outputs = outputs_of(returned)
        if arguments is not self._plain.arguments:  # another set of buffers
            variation, outputs = Variation(arguments), copied(outputs)
            self._examiner.verdict(outputs, self._examiner.answer(variation), variation)
        elif not self._is_as_before(outputs):
            verdict, worst = self._examiner.verdict(outputs, self._answer, self._plain), self._worst
            self._right = self._right or verdict.copies or copied(outputs)
            self._worst = Verdict(
                max(worst.largest_error, verdict.largest_error),
                max(worst.relative_error, verdict.relative_error),
                verdict.narrower_dtype,
            )
            self._is_delicate |= bool(verdict.copies)

    def call_and_verify(self, *, spoils: bool) -> None:
        """With no earlier right answer in the output's memory, be that a buffer or newly allocated."""
        if self._trials.in_lockstep:  # What a spoiled output calls for differs from rank to rank.
            return self.verify(self._trials.call(self._plain), self._plain.arguments)
        if self._buffers is None:
            self._buffers = self._find_buffers()
            with may_refuse():
                return self._call_and_verify(self._buffers)
            self._buffers = [
                array for array in self._buffers if not self._examiner.is_input(array, self._right)
            ]
        self._call_and_verify(self._buffers if spoils else [])

    def doubt(self) -> str | None:
        """Why a wrong callable might have passed too. Raises Mismatch for one that is shown to be wrong."""
        passed = Passed(self._right, self._is_delicate, self._worst.relative_error, self._buffers or [])
        return Dependence(self._task, self._examiner, self._trials, passed).doubt()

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
            *self._examiner.own.arrays,
            *self._examiner.theirs.arrays,
        ]
        self.verify(second, self._plain.arguments)
        outputs = list(dict.fromkeys([*later, *first.values()]))
        self._spoil_if_fresh(outputs)
        return self._trials.changeable(
            a for a in outputs if a.overlaps(self._lasting) and not self._trials.leftovers.is_restored(a)
        )

    def _call_and_verify(self, buffers: list[Array]) -> None:
        returned = self._trials.call(self._plain.spoiling(buffers))
        self.verify(returned, self._plain.arguments)
        self._spoil_if_fresh(outputs_of(returned).values())

    def _spoil_if_fresh(self, outputs: Iterable[Array]) -> None:
        """An allocator hands freed memory out again, with the right answer still in it."""
        for array in outputs:
            if not array.overlaps(self._lasting) and array.may_change:
                self._trials.spoil(array)
