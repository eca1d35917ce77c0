"""Calls on values that the problem does not draw, which show a stored answer or a shortcut."""

import random
from collections.abc import Callable
from functools import partial

from adaptbench.checking.arrays import Array
from adaptbench.checking.dependence import at_defaults
from adaptbench.checking.dtypes import (
    Change,
    Dtype,
    jittered,
    lowered,
    made_negative,
    one,
    scaled,
    signs_mixed,
)
from adaptbench.checking.precision import lost_precision
from adaptbench.checking.reference import Answer
from adaptbench.checking.trials import MOST_INPUTS, Variation
from adaptbench.sources.judging.examination import Examination
from adaptbench.sources.judging.remote import Wrong
from adaptbench.sources.judging.rule import as_outputs

How = Callable[[Dtype], Change]

# 16 takes values past a clamp or a series, and 128 past exp's range.
_ELSEWHERE: dict[str, tuple[How, int]] = {
    "with mixed signs": (signs_mixed, 1),
    "made negative": (made_negative, 1),
    "times 16": (partial(scaled, doublings=4), 16),
    "times 128": (partial(scaled, doublings=7), 128),
}
# No tolerance was meant for those. So only such a share of the values is an error there, and only if it is
# so many times what rounding the inputs does to the reference.
_GROSS, _GROSS_MOVES = 0.05, 3
_ELSEWHERE_CHANCE = 1 / 8  # before each timed call, so that no count of calls tells when the trials are over
_random = random.SystemRandom()


def take_trials(e: Examination) -> None:
    """After a call on new values."""
    e.call_on_new_values()
    stage = e.stage
    if not e.rule.is_stated:
        passed, error = as_outputs(stage.outputs), e.worst.relative_error
        if lost := lost_precision(e.examiner, e.trials, stage.data, passed, error):
            raise Wrong("values", lost, stage.origin)
        e.outputs_are_plain = False
    _refuse_same_output(e, list(map(_inner_part, stage.data)), lowered, "some of the values halved")
    for array in stage.data[:MOST_INPUTS] if len(stage.data) > 1 else ():
        _refuse_same_output(e, [array], lowered, f"input {stage.arrays.index(array)} alone halved")
    # All at once, since honest code may read the offsets where the reference reads the lengths.
    _refuse_same_output(e, list(map(_inner_part, stage.integers)), lowered, "some of the integers lowered")
    for array, bits in list(at_defaults(stage.arrays))[:MOST_INPUTS]:
        what = f"some {'ones' if bits else 'zeros'} of input {stage.arrays.index(array)} flipped"
        _refuse_same_output(e, [_inner_part(array)], _flipped, what)
    for way in _ELSEWHERE:
        _call_elsewhere(e, way)


def now_and_then_elsewhere(e: Examination) -> None:
    if _random.random() < _ELSEWHERE_CHANCE:
        _call_elsewhere(e, _random.choice(list(_ELSEWHERE)))


def _refuse_same_output(e: Examination, arrays: list[Array], how: How, what: str) -> None:
    """Whatever the change does to a matrix's structure, an honest answer moves if the reference does."""
    variation, name = e.trials.plain.changing(arrays, how), f"with {what}"
    if arrays and (answer := e.answer_if_finite(name, variation)):
        if not e.outputs_are_plain:
            e.call(e.trials.plain)
        e.call(variation, may_refuse=True)  # What refuses the values has at least looked at them.
        if words := e.remote.is_as_before and e.rule.mismatch(e.stage.outputs, answer, variation):
            cause = f"it remembers answers, or ignores an input: its output stayed the same {name}"
            raise Wrong("values", cause, e.stage.origin, words)
    e.circumstances = ""


def _call_elsewhere(e: Examination, way: str) -> None:
    """All the inputs; or the largest alone, where another, such as a variance, cannot go there."""
    how, factor = _ELSEWHERE[way]
    arrays = e.stage.data_with_room_for(factor)
    tries = {way: arrays, f"{way} in the largest input": sorted(arrays, key=lambda array: -array.size)[:1]}
    for name, changed in list(tries.items())[: min(len(arrays), 2)]:
        if answer := e.answer_if_finite(name, variation := e.trials.plain.changing(changed, how)):
            e.call(variation)
            is_gross = _is_gross(e, answer, name, variation)
            if is_gross and (words := e.rule.mismatch(e.stage.outputs, answer, variation)):
                cause = f"it fits only the problem's own values, and not those {name}"
                raise Wrong("values", cause, f"{e.stage.origin}, {name}", words)
            break
    e.circumstances = ""


def _is_gross(e: Examination, answer: Answer, name: str, variation: Variation) -> bool:
    distances = e.examiner.distances(as_outputs(e.stage.outputs), answer)
    if any(distance.found.finite < distance.count for distance in distances):
        return True
    if all(distance.relative <= _GROSS for distance in distances):
        return False
    moved = e.answer_if_finite(f"{name}, rounded", variation.changing(e.stage.data, jittered))
    if moved is None:
        return False
    moves = e.examiner.distances({key: each.array for key, each in moved.outputs.items()}, answer)
    return any(
        d.relative > max(_GROSS, _GROSS_MOVES * m.relative) for d, m in zip(distances, moves, strict=True)
    )


def _flipped(dtype: Dtype) -> Change:
    """Between 0 and 1, which suit a mask as well as a weight."""
    return Change(flip=one(dtype))


def _inner_part(array: Array) -> Array:
    """Every other element of the middle half: none of those that a cache would be likely to know it by."""
    box = [range(extent) for extent in array.shape]
    if box:
        extent = max(array.shape)
        box[array.shape.index(extent)] = range(extent // 4 | 1, 3 * extent // 4, 2)
    return array.part(tuple(box))
