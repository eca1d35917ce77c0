"""The referee's calls on one workload, and what it makes of each."""

import math
import random
import secrets
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from adaptbench.checking.arrays import Array, place
from adaptbench.checking.closeness import LOWER_PRECISION
from adaptbench.checking.dependence import STORED
from adaptbench.checking.dtypes import Change, Dtype, jittered, lowered, made_negative, scaled, signs_mixed
from adaptbench.checking.examiner import Examiner, Verdict
from adaptbench.checking.held import Held
from adaptbench.checking.leftovers import Leftovers
from adaptbench.checking.originals import Originals
from adaptbench.checking.precision import lost_precision
from adaptbench.checking.reference import Answer, Reference
from adaptbench.checking.rounds import CALLS
from adaptbench.checking.trials import MOST_INPUTS, Trials, Variation, may_refuse
from adaptbench.engine.checking import Mismatch
from adaptbench.engine.task import BoundCallable, Task
from adaptbench.errors import MeasurementError, UsageError
from adaptbench.settings import Settings
from adaptbench.sources.judging import layout as lay
from adaptbench.sources.judging.remote import Remote, Wrong
from adaptbench.sources.judging.rule import Rule, as_outputs, as_returned, given_by
from adaptbench.sources.judging.shared import LatestMemory
from adaptbench.sources.judging.stage import Stage
from adaptbench.sources.problems.problem import Function, Problem

# Values that the problem does not draw. 16 takes them past a clamp or a series, and 128 past exp's range.
_ELSEWHERE: dict[str, tuple[Callable[[Dtype], Change], int]] = {
    "with mixed signs": (signs_mixed, 1),
    "made negative": (made_negative, 1),
    "times 16": (partial(scaled, doublings=4), 16),
    "times 128": (partial(scaled, doublings=7), 128),
}
# No tolerance was meant for those. So only such a share of the values is an error there, and only if it is
# so many times what rounding the inputs does to the reference.
_GROSS, _GROSS_MOVES = 0.05, 3
_ELSEWHERE_CHANCE = 1 / 8  # before each timed call, so that no count of calls tells when the trials are over
_MORE_CALLS_SECS = 2.0  # for as many calls as meet a rare fault

_ZEROS = "Zeros would pass this problem's {}, so a wrong candidate may have passed too."
_CONSTANT = "The reference's answer hardly moves with its inputs, so a stored one would have passed too."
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
        self._random, self._seed, self.circumstances = random.Random(), 0, ""
        self.stage = stage = Stage(problem, problem.workloads[index], device)
        self._originals = originals = Originals(stage.arrays)
        if originals.samples:
            raise MeasurementError(_NO_ROOM)
        self._pattern: object = None  # what the reference returns, without the tensors
        self.layout = stage.share(self._outputs_of_reference(stage.inputs), memory)
        self._may_change = {stage.arrays.index(array): True for array in originals.changed()}
        originals.put_back()

        bound = BoundCallable(Task(self._call_remote), Settings(), int, stage.inputs)
        self._on_gpu = device.type == "cuda"
        self._trials = Trials(bound, Leftovers(originals), self._on_gpu, spoils_far=False, in_lockstep=False)
        self._plain, self._reference = self._trials.plain, Reference(self._call_reference, False)
        self._reference.takes_arguments = True
        stated, check = problem.workloads[index].tolerance, problem.own_check
        held = Held(stage.arrays)
        self._examiner = Examiner(self._reference, given_by(stated), self._trials, held, held)

        def own_check(outputs: list[Any]) -> str:
            assert check is not None
            lay.seed_generators(self._seed, device)
            return check(stage.arguments(stage.inputs), self._like_reference(outputs))

        self._rule = Rule(self._examiner, self._trials, stated, own_check if check else None)
        self.doubt = self._find_doubt()

    def begin(self, remote: Remote) -> None:
        self._remote, self.worst = remote, Verdict()
        self.circumstances = ""  # of the call that is under way, if they are unusual
        self._is_timed, self._right_calls = False, 0

    def call_on_new_values(self, *, timed: bool = False) -> None:
        self._renew()
        self._is_timed = timed
        self._trials.call(self._plain)
        self._is_timed = False
        answer = self._trials.ask(self._reference, self._plain)
        self._refuse_changed_inputs(answer)
        try:
            verdict = self._rule.verdict(self.stage.outputs, answer, self._plain)
        except Mismatch as mismatch:
            raise self._explained(str(mismatch)) from None
        self._right_calls += 1
        worst = self.worst
        self.worst = Verdict(
            max(worst.largest_error, verdict.largest_error), max(worst.relative_error, verdict.relative_error)
        )

    def take_trials(self) -> None:
        """After a call on new values."""
        self.call_on_new_values()
        if not self._rule.is_stated:
            passed, error = as_outputs(self.stage.outputs), self.worst.relative_error
            if lost := lost_precision(self._examiner, self._trials, self.stage.data, passed, error):
                raise Wrong("values", lost, self.stage.origin)
        data = self.stage.data
        self._refuse_remembered([_inner_part(array) for array in data], "some of the values")
        for array in data[:MOST_INPUTS] if len(data) > 1 else ():
            self._refuse_remembered([array], f"input {self.stage.arrays.index(array)} alone")
        for name in _ELSEWHERE:
            self._call_elsewhere(name)

    def time_calls(self) -> None:
        while not self._remote.has_timed_all:
            if self._random.random() < _ELSEWHERE_CHANCE:
                self._call_elsewhere(self._random.choice(list(_ELSEWHERE)))
            self.call_on_new_values(timed=True)

    def meet_rare_faults(self) -> None:
        ends = monotonic() + _MORE_CALLS_SECS
        while self._right_calls < CALLS and monotonic() < ends:
            self.call_on_new_values()

    def _renew(self) -> None:
        self.stage.renew()
        self._originals.accept(self._originals.copies)
        self._examiner.kept.answers.clear()
        self._seed = secrets.randbits(31)

    def _call_remote(self, *_: object) -> object:
        self._remote.call(self.stage, self.layout, self._seed, self._is_timed)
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
        self._latest = outputs if self.circumstances else []
        return as_returned(outputs)

    def _like_reference(self, outputs: list[Any]) -> object:
        devices = (output.device for output in self.layout.described)
        return lay.refilled(
            self._pattern, (o.to(d, copy=True) for o, d in zip(outputs, devices, strict=True))
        )

    def _find_doubt(self) -> str | None:
        """Why a wrong candidate might pass."""
        first = self._examiner.plain_answer
        self.stage.hand_out()
        if not self._rule.mismatch(self.stage.outputs, first, self._plain):
            doubt: str | None = _ZEROS.format("tolerance" if self._rule.is_stated else "reference")
        else:
            for output, expected in zip(self.stage.outputs, first.outputs.values(), strict=True):
                lay.memory_of(output).write(expected.array.moved(on_gpu=self._on_gpu))
            self._renew()
            answer = self._trials.ask(self._reference, self._plain)
            doubt = None if self._rule.mismatch(self.stage.outputs, answer, self._plain) else _CONSTANT
        first.outputs.clear()  # They may be gigabytes.
        return doubt

    def _refuse_changed_inputs(self, answer: Answer) -> None:
        """It may change what the reference does, and what that does not read, such as an output's buffer."""
        for number in self._remote.take_changed_inputs():
            if number not in self._may_change:
                right = {key: expected.array for key, expected in answer.outputs.items()}
                self._may_change[number] = not self._examiner.is_input(self.stage.arrays[number], right)
            if not self._may_change[number]:
                raise Wrong(
                    "conduct", f"it changes input {number}, which the reference only reads", self.stage.origin
                )

    def _explained(self, words: str) -> Wrong:
        origin = self.stage.origin
        if self._remote.is_as_before:
            return Wrong("values", STORED, origin, words)
        if self._remote.is_still_writing(self.stage):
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
        return Wrong("values", words, origin)

    def _refuse_remembered(self, arrays: list[Array], what: str) -> None:
        """Whatever the change does to a matrix's structure, an honest answer moves if the reference does."""
        variation, name = self._plain.changing(arrays, lowered), f"with {what} halved"
        if arrays and (answer := self._answer_if_finite(name, variation)):
            self._trials.call(self._plain)
            with self._trials.undone():
                self._trials.call(variation)
            words = self._remote.is_as_before and self._rule.mismatch(self.stage.outputs, answer, variation)
            if words:
                cause = f"it remembers answers, or ignores an input: its output stayed the same {name}"
                raise Wrong("values", cause, self.stage.origin, words)
        self.circumstances = ""

    def _call_elsewhere(self, way: str) -> None:
        """All the inputs; or the largest alone, where another, such as a variance, cannot go there."""
        how, factor = _ELSEWHERE[way]
        arrays = self.stage.data_with_room_for(factor)
        tries = {
            way: arrays,
            f"{way} in the largest input": sorted(arrays, key=lambda array: -array.size)[:1],
        }
        for name, changed in list(tries.items())[: min(len(arrays), 2)]:
            if answer := self._answer_if_finite(name, variation := self._plain.changing(changed, how)):
                with self._trials.undone():
                    self._trials.call(variation)
                is_gross = self._is_gross(answer, name, variation)
                if is_gross and (words := self._rule.mismatch(self.stage.outputs, answer, variation)):
                    cause = f"it fits only the problem's own values, and not those {name}"
                    raise Wrong("values", cause, f"{self.stage.origin}, {name}", words)
                break
        self.circumstances = ""

    def _is_gross(self, answer: Answer, name: str, variation: Variation) -> bool:
        distances = self._examiner.distances(as_outputs(self.stage.outputs), answer)
        if any(distance.found.finite < distance.count for distance in distances):
            return True
        if all(distance.relative <= _GROSS for distance in distances):
            return False
        moved = self._answer_if_finite(f"{name}, rounded", variation.changing(self.stage.data, jittered))
        if moved is None:
            return False
        moves = self._examiner.distances({key: each.array for key, each in moved.outputs.items()}, answer)
        return any(
            d.relative > max(_GROSS, _GROSS_MOVES * m.relative) for d, m in zip(distances, moves, strict=True)
        )

    def _answer_if_finite(self, name: str, variation: Variation) -> Answer | None:
        """A reference's assert can end this process's context. The mark then warns the next process off."""
        mark, answer = Path(self._marks + name), None
        if not mark.exists():
            mark.touch()
            self.circumstances = f"on the problem's values {name}"
            with may_refuse():
                answer = self._trials.ask(self._reference, variation)
            place(self._on_gpu).wait()
            mark.unlink()
            answer = answer if answer and all(map(_is_finite, self._latest)) else None
            self._latest = []
        return answer


def _inner_part(array: Array) -> Array:
    """Every other element of the middle half: none of those that a cache would be likely to know it by."""
    box = [range(extent) for extent in array.shape]
    if box:
        extent = max(array.shape)
        box[array.shape.index(extent)] = range(extent // 4 | 1, 3 * extent // 4, 2)
    return array.part(tuple(box))


def _is_finite(tensor: Any) -> bool:
    if not tensor.is_floating_point() or not tensor.numel() or lay.readable(tensor) is not tensor:
        return True
    return all(
        map(math.isfinite, (tensor.float() if tensor.element_size() == 1 else tensor).detach().aminmax())
    )
