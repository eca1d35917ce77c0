"""The trial which shows that a float32 answer was computed with all of float32's bits."""

import math

from adaptbench.checking.arrays import Array
from adaptbench.checking.closeness import Given
from adaptbench.checking.dtypes import FLOAT32, cut_to_tf32, hard_to_round
from adaptbench.checking.examiner import Examiner
from adaptbench.checking.outputs import Outputs, copied, outputs_of
from adaptbench.checking.trials import Trials, may_refuse

_FLOAT32_ERROR = 4 * FLOAT32.eps  # A result this near the reference's has had all its bits.
# To round one such input to TF32 loses three times the first, and several to bfloat16 less than the second.
_LEAST_LOST, _MOST_LOST = 1e-4, 0.05


def lost_precision(
    examiner: Examiner, trials: Trials, inputs: list[Array], passed: Outputs, error: float
) -> str:
    """In words, if any is. The outputs `passed` had that relative `error`.

    On values of one sign, TF32's errors cancel until they look like a long sum's. Not on these.
    """
    are_float32 = all(array.dtype == FLOAT32 or array.dtype.is_whole for array in passed.values())
    if not are_float32 or examiner.given != Given() or error < _FLOAT32_ERROR:
        return ""
    variation, lost = trials.plain.changing(inputs, hard_to_round), 0.0
    with trials.undone(), may_refuse():
        answer = examiner.answer(variation)
        outputs = copied(outputs_of(trials.call(variation)))
        if not examiner.mismatch(outputs, answer, variation):
            return ""
        # It must be off in the way that the reference is without those bits, and by no gross error.
        cut = examiner.answer(variation.changing(inputs, cut_to_tf32)).outputs
        without = examiner.distances({key: expected.array for key, expected in cut.items()}, answer)
        for own, theirs in zip(examiner.distances(outputs, answer), without, strict=False):
            if abs(theirs.gain) > _LEAST_LOST and own.relative < _MOST_LOST:
                lost = max(lost, own.gain * math.copysign(1, theirs.gain))
    return (lost > _LEAST_LOST) * (
        "the callable computes in less than float32, as with TF32 or half precision. On inputs whose "
        f"last bits count, it is off by a steady {100 * lost:.2g}%"
    )
