"""The trial which shows that a float32 answer was computed with all of float32's bits."""

import math
from functools import partial

from adaptbench.checking.arrays import Array
from adaptbench.checking.closeness import Given
from adaptbench.checking.dtypes import FLOAT32, above_bfloat16, cut_to_tf32, hard_to_round
from adaptbench.checking.examiner import Examiner
from adaptbench.checking.outputs import Outputs, copied, outputs_of
from adaptbench.checking.trials import Trials, may_refuse

_FLOAT32_ERROR = 4 * FLOAT32.eps  # A result this near the reference's has had all its bits,
_FEW_VALUES = 8  # unless it has so few values that it may be near by chance.
# To round one such input to TF32 loses three times the first, and several to bfloat16 less than the second.
_LEAST_LOST, _MOST_LOST = 1e-4, 0.05
_TOPS = (0xFFF, 0x7FFF)  # steps of float32: just under half of one of TF32 and float16, and of bfloat16
# The reference must move by this much, and by so many times what one step or its own atomics do.
_LEAST_MOVE, _NOISES = 8 * FLOAT32.eps, 4
_LOST = "the callable computes in less than float32, as with TF32 or half precision"
_IGNORES_LAST_BITS = f"{_LOST}. Its output stays the same where its inputs' last bits change"


def lost_precision(
    examiner: Examiner, trials: Trials, inputs: list[Array], passed: Outputs, error: float
) -> str:
    """In words, if any is. The outputs `passed` had that relative `error`.

    On values of one sign, TF32's errors cancel until they look like a long sum's. Not on these.
    """
    are_float32 = all(array.dtype == FLOAT32 or array.dtype.is_whole for array in passed.values())
    is_exact = error < _FLOAT32_ERROR and sum(array.size for array in passed.values()) > _FEW_VALUES
    if not are_float32 or examiner.given != Given() or is_exact:
        return ""
    variation, lost = trials.plain.changing(inputs, hard_to_round), 0.0
    with trials.undone(), may_refuse():
        answer = examiner.answer(variation)
        outputs = copied(outputs_of(trials.call(variation)))
        if not examiner.mismatch(outputs, answer, variation):
            return _IGNORES_LAST_BITS * _ignores_last_bits(examiner, trials, inputs)
        # It must be off in the way that the reference is without those bits, and by no gross error.
        cut = examiner.answer(variation.changing(inputs, cut_to_tf32)).outputs
        without = examiner.distances({key: expected.array for key, expected in cut.items()}, answer)
        for own, theirs in zip(examiner.distances(outputs, answer), without, strict=False):
            if abs(theirs.gain) > _LEAST_LOST and own.relative < _MOST_LOST:
                lost = max(lost, own.gain * math.copysign(1, theirs.gain))
    steady = f"On inputs whose last bits count, it is off by a steady {100 * lost:.2g}%"
    return f"{_LOST}. {steady}" * (lost > _LEAST_LOST)


def _ignores_last_bits(examiner: Examiner, trials: Trials, inputs: list[Array]) -> bool:
    """A mean can hide the loss from any tolerance. But what rounds its inputs cannot tell these apart."""
    for top in _TOPS:
        steps = 1, top, 2, 3 * top // 4, top // 2  # By chance a result may stay on one, but not on all.
        variations = [trials.plain.changing(inputs, partial(above_bfloat16, steps=n)) for n in steps]
        first: Outputs = {}
        for variation in variations:
            trials.originals.put_back()
            outputs = outputs_of(trials.call(variation))
            first = first or copied(outputs)
            if not all(outputs[key].has_bits_of(array) for key, array in first.items()):
                return False
        low, *others = map(examiner.answer, variations[:3])
        moves, noises = (examiner.distances({k: e.array for k, e in a.outputs.items()}, low) for a in others)
        for move, noise in zip(moves, noises, strict=True):
            if max(_LEAST_MOVE, _NOISES * noise.relative) < move.relative < _MOST_LOST:
                return True
    return False
