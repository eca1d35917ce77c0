"""The referee's calls on one workload, and what it makes of each."""

import math
import secrets
from contextlib import nullcontext
from pathlib import Path
from time import monotonic
from typing import Any

from adaptbench.checking.arrays import place
from adaptbench.checking.closeness import LOWER_PRECISION, Expected, Given
from adaptbench.checking.dependence import STORED
from adaptbench.checking.dtypes import signs_mixed
from adaptbench.checking.examiner import Examiner, Verdict
from adaptbench.checking.held import Held
from adaptbench.checking.leftovers import Leftovers
from adaptbench.checking.originals import Originals
from adaptbench.checking.reference import Answer, Reference
from adaptbench.checking.rounds import CALLS
from adaptbench.checking.trials import Trials, Variation, may_refuse
from adaptbench.engine.checking import Mismatch
from adaptbench.engine.task import BoundCallable, Task
from adaptbench.errors import MeasurementError, UsageError
from adaptbench.settings import Settings
from adaptbench.sources.judging import layout as lay
from adaptbench.sources.judging.channel import Call
from adaptbench.sources.judging.remote import Remote, Wrong
from adaptbench.sources.judging.rule import Rule, as_returned, given_by
from adaptbench.sources.judging.shared import LatestMemory
from adaptbench.sources.judging.stage import Stage
from adaptbench.sources.problems.problem import Function, Problem

_OTHER_VALUE = 0.5  # An element that is off by this share of its size has not just been rounded otherwise.
_MORE_CALLS_SECS = 2.0  # for as many calls as meet a rare fault
# Two draws' losses or means often agree by chance. Every candidate meets more draws than these.
_DRAWS_FOR_A_DOUBT = 12

_ZEROS = "Zeros would pass this problem's {}, so a wrong candidate may have passed too."
_CONSTANT = "The reference's answer hardly moves with its inputs, so a stored one would have passed too."
_DRAWS = "it must draw the same random numbers as the reference"
_NO_ROOM = "Memory has no room for the copies of the inputs that judging needs."


class Examination:
    """It serves one candidate after another. `folder` outlasts this process."""

    def __init__(
        self,
        problem: Problem,
        function: Function,
        index: int,
        device: Any,
        folder: Path,
        memory: LatestMemory,
    ) -> None:
        self._function, self._device, self._marks = function, device, f"{folder}/fatal-{index}-"
        self._seed, self.circumstances = 0, ""
        self.stage = stage = Stage(problem, problem.workloads[index], device)
        self._originals = originals = Originals(stage.arrays)
        if originals.samples:
            raise MeasurementError(_NO_ROOM)
        self._pattern: object = None  # what the reference returns, without the tensors
        self.layout = stage.share(self._outputs_of_reference(stage.inputs), memory)
        originals.put_back()
        drawn = lay.generator_state(device)
        lay.seed_generators(self._seed, device)
        self._draws = drawn != lay.generator_state(device)

        bound = BoundCallable(Task(self._call_remote), Settings(), int, stage.inputs)
        self._on_gpu = device.type == "cuda"
        self.trials = Trials(bound, Leftovers(originals), self._on_gpu, spoils_far=False, in_lockstep=False)
        self._plain, self._reference = self.trials.plain, Reference(self._call_reference, False)
        self._reference.takes_arguments = True
        stated, check = problem.workloads[index].tolerance, problem.own_check
        held = Held(stage.arrays)
        self.examiner = Examiner(self._reference, given_by(stated), self.trials, held, held)

        def own_check(outputs: list[Any]) -> str:
            assert check is not None
            lay.seed_generators(self._seed, device)
            return check(stage.arguments(stage.inputs), self._like_reference(outputs))

        self.rule = Rule(self.examiner, self.trials, stated, own_check if check else None)
        self.doubt = self._find_doubt()

    def begin(self, remote: Remote) -> None:
        self.remote, self.worst = remote, Verdict()
        self.circumstances = ""  # of the call that is under way, if they are unusual
        self.outputs_are_plain = False  # whether the latest call was on the problem's own values
        self._is_timed = self._may_refuse = False
        self._right_calls, self._may_change = 0, set[int]()

    def call_on_new_values(self, *, timed: bool = False) -> None:
        self._renew()
        self.call(self._plain, timed=timed)
        answer = self.trials.ask(self._reference, self._plain)
        try:
            verdict = self.rule.verdict(self.stage.outputs, answer, self._plain)
        except Mismatch as mismatch:
            raise self._explained(str(mismatch)) from None
        self._right_calls += 1
        worst = self.worst
        self.worst = Verdict(
            max(worst.largest_error, verdict.largest_error), max(worst.relative_error, verdict.relative_error)
        )

    def call(self, variation: Variation, *, timed: bool = False, may_refuse: bool = False) -> None:
        """The candidate's outputs are then the stage's."""
        self.outputs_are_plain = variation == self.trials.plain
        self._is_timed, self._may_refuse = timed, may_refuse
        with nullcontext() if self.outputs_are_plain else self.trials.undone():
            self.trials.call(variation)
        self._is_timed = self._may_refuse = False
        for number in self.remote.changed_inputs:
            if number not in self._may_change:
                self._refuse_changed_input(number, variation)
                self._may_change.add(number)

    def answer_if_finite(self, name: str, variation: Variation) -> Answer | None:
        """Or as finite as on the problem's own values, where a masked score may be -inf.

        A reference's assert can end this process's context. The mark then warns the next process off.
        """
        mark, answer = Path(self._marks + name), None
        if not mark.exists():
            mark.touch()
            self.circumstances = f"on the problem's values {name}"
            with may_refuse():
                if not (self.rule.has_own_check and self._fails_own_check(variation)):
                    answer = self.trials.ask(self._reference, variation)
            place(self._on_gpu).wait()
            mark.unlink()
        if answer and (infinities := self._infinities):
            self.trials.ask(self._reference, self._plain)
            return answer if infinities <= self._infinities else None
        return answer

    def meet_rare_faults(self) -> None:
        ends = monotonic() + _MORE_CALLS_SECS
        while self._right_calls < CALLS and monotonic() < ends:
            self.call_on_new_values()

    def _renew(self) -> None:
        self.stage.renew()
        self._originals.accept(self._originals.copies)
        self.examiner.kept.answers.clear()
        self._seed = secrets.randbits(31)

    def _call_remote(self, *_: object) -> object:
        self.remote.call(self.stage, self.layout, Call(self._seed, self._is_timed, self._may_refuse))
        return as_returned(self.stage.outputs)

    def _outputs_of_reference(self, tensors: tuple[Any, ...]) -> list[Any]:
        lay.seed_generators(self._seed, self._device)
        returned = self._function(*self.stage.arguments(tensors))
        self._pattern = lay.pattern_of(returned)
        return lay.flattened(returned)

    def _call_reference(self, *tensors: Any) -> object:
        outputs = self._outputs_of_reference(tensors)
        if [tuple(output.shape) for output in outputs] != [slot.shape for slot in self.layout.outputs]:
            raise UsageError("The shapes of the reference's outputs change with the inputs' values.")
        self._infinities = sum(map(_infinities_in, outputs)) if self.circumstances else 0
        return as_returned(outputs)

    def _like_reference(self, outputs: list[Any]) -> object:
        devices = (output.device for output in self.layout.described)
        return lay.refilled(
            self._pattern, (o.to(d, copy=True) for o, d in zip(outputs, devices, strict=True))
        )

    def _fails_own_check(self, variation: Variation) -> bool:
        """Whether the reference does, as on a matrix that is no longer definite."""

        def outputs(_: Variation) -> list[Any]:
            return [output.clone() for output in self._outputs_of_reference(self.stage.inputs)]

        return bool(self.rule.complaint(self.trials.ask(outputs, variation), variation))

    def _find_doubt(self) -> str | None:
        """Why a wrong candidate might pass."""
        first = self.examiner.plain_answer
        self.stage.hand_out()
        if not self.rule.mismatch(self.stage.outputs, first, self._plain) and self._outputs_stay_right():
            doubt: str | None = _ZEROS.format("tolerance" if self.rule.is_stated else "reference")
        else:
            for output, expected in zip(self.stage.outputs, first.outputs.values(), strict=True):
                lay.memory_of(output).write(expected.array.moved(on_gpu=self._on_gpu))
            doubt = _CONSTANT if self._outputs_stay_right() else None
        first.outputs.clear()  # They may be gigabytes.
        return doubt

    def _outputs_stay_right(self) -> bool:
        """Whether they do on new values, again and again."""
        for _ in range(_DRAWS_FOR_A_DOUBT):
            self._renew()
            variation, answer = self._plain, None
            if self.stage.has_scaled:  # which leaves a norm as it is. Calls with other signs do not.
                variation = variation.changing(self.stage.data_with_room_for(1), signs_mixed)
                answer, self.circumstances = self.answer_if_finite("with mixed signs", variation), ""
            if answer is None:
                variation, answer = self._plain, self.trials.ask(self._reference, self._plain)
            if self.rule.mismatch(self.stage.outputs, answer, variation):
                return False
        return True

    def _refuse_changed_input(self, number: int, variation: Variation) -> None:
        """It may change one as the reference does, and one that this does not read, such as a buffer."""
        array, theirs, examiner = self.stage.arrays[number], self.stage.as_handed_back(number), self.examiner

        def complaint(variation: Variation) -> str:
            before, answer = array.copy(), self._reference(variation)
            if array.has_bits_of(before):
                return f"it changes input {number}, which the reference only reads"
            if array.overlaps(answer.lay_in):  # It is judged as an output.
                return ""
            found, own = (Expected(array).distance(each, Given()).found for each in (theirs, array))
            is_other = found.largest_share > _OTHER_VALUE or found.finite < own.finite
            return f"it leaves other values in input {number} than the reference does" if is_other else ""

        if cause := self.trials.ask(complaint, variation):
            right = {key: expected.array for key, expected in examiner.answer(self._plain).outputs.items()}
            if examiner.is_input(array, right):
                raise Wrong("conduct", cause, self.stage.origin)

    def _explained(self, words: str) -> Wrong:
        origin = self.stage.origin
        if self.remote.is_as_before:
            return Wrong("values", STORED, origin, words)
        if self.remote.is_still_writing(self.stage):
            cause = "its output was still being written after it had returned, as by another thread"
            return Wrong("conduct", cause, origin, words)
        if LOWER_PRECISION in words and self._right_calls <= 1:
            return Wrong("values", "its error looks like that of TF32 or half precision", origin, words)
        if self._right_calls > 1:
            return Wrong(
                "values",
                f"it is not right every time. After {self._right_calls} right calls, {words}",
                origin,
            )
        return Wrong("values", f"{_DRAWS}, but {words}" if self._draws else words, origin)


def _infinities_in(tensor: Any) -> float:
    """With a NaN, there is no telling."""
    if not tensor.is_floating_point() or not tensor.numel() or lay.readable(tensor) is not tensor:
        return 0
    values = (tensor.float() if tensor.element_size() == 1 else tensor).detach()
    ends = [end.item() for end in values.aminmax()]
    if all(map(math.isfinite, ends)):
        return 0
    return math.nan if any(map(math.isnan, ends)) else int(values.isinf().count_nonzero())
