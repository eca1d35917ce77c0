"""Excuses for an output that misses what its dtype explains.

The reference may be the less exact side, or the problem may magnify rounding.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from adaptbench.checking.arrays import Array
from adaptbench.checking.closeness import Distance, Expected, Given
from adaptbench.checking.dtypes import JITTER, jittered
from adaptbench.checking.outputs import Key, Leaf, paired
from adaptbench.checking.reference import Answer, Reference
from adaptbench.checking.trials import Trials, Variation
from adaptbench.engine.checking import Mismatch

# Another order of the same operations errs about as much as the reference does. Its worst element is chance.
_OWN_ERRORS, _OWN_WORST_ERRORS = 3, 5
_MOST_OWN_ERROR = 0.1  # Beyond this, the more exact answer is an answer to something else.
_TERMS_FACTOR = 2  # from the mean size of terms to their typical one, as for the values themselves
# Inputs that move by this share of the tolerance, which is one step of bfloat16, flip as many values as
# rounding does.
_FLIPS_SHARE, _FLIPS_ERRORS = 0.25, 1.5
_NOISE_MOVES = 0.5  # of its own size: what a jitter does to a value that is only rounding errors


class SecondOpinions:
    """On one output of an answer. Asking for them leaves the arrays as the user made them."""

    def __init__(
        self,
        reference: Reference,
        trials: Trials,
        inputs: list[Array],
        answer: Answer,
        variation: Variation,
        key: Key,
    ) -> None:
        self._reference, self._trials, self._answer, self._variation, self._key = (
            reference,
            trials,
            answer,
            variation,
            key,
        )
        self._inputs = [array for array in inputs if not array.dtype.is_whole]
        self._expected = answer.outputs[key]

    def excuse(self, actual: Array) -> Distance | None:
        """The distance by which it passes, if there is one."""
        return next(self._excuses(actual), None)

    def _excuses(self, actual: Array) -> Iterator[Distance]:
        expected, reference = self._expected, self._reference
        for function in (reference.in_float64, reference.by_exact_operations):
            exact = self._other(function.__name__, function, self._variation)
            if exact and (own := exact.distance(expected.array, Given())).relative < _MOST_OWN_ERROR:
                if (distance := exact.distance(actual, Given())).passes or _is_no_worse(distance, own):
                    yield distance
                break
        plain = expected.distance(actual, Given())
        if (distance := expected.distance(actual, Given(), self._terms(plain.tolerance.rtol))).passes:
            yield distance
        # Rounding in the forward pass flips some values across a ReLU's zero, and their gradients with them.
        moved = self._moved(_FLIPS_SHARE * plain.tolerance.rtol) if isinstance(self._key, Leaf) else None
        if moved and _is_no_worse(plain, moved, _FLIPS_ERRORS):
            yield plain

    def _terms(self, rtol: float) -> float:
        """The size of what was summed to get the values: how far they move with the inputs."""
        expected = self._expected
        if (moved := self._moved(JITTER)) is None:
            return expected.size_below_masks
        # A value that should be zero, as a gradient often is, has no size of its own.
        if expected.is_zero or moved.relative > _NOISE_MOVES:
            others = [*self._answer.outputs.values(), *map(Expected, self._inputs)]
            if expected.typical < rtol * (size := max(other.typical for other in others)):
                return size
        move = moved.found.low_errors / max(moved.found.low_count, 1)
        return _TERMS_FACTOR * move / JITTER or expected.size_below_masks

    def _moved(self, share: float) -> Distance | None:
        """How far the reference's own answer moves, if its inputs do by that share."""
        variation = self._variation.changing(self._inputs, partial(jittered, share=share))
        moved = (
            self._other(f"by {round(math.log2(share))}", self._reference, variation) if self._inputs else None
        )
        return self._expected.distance(moved.array, Given()) if moved else None

    def _other(
        self, name: str, function: Callable[[Variation], Answer], variation: Variation
    ) -> Expected | None:
        """The same output in another answer of the reference, if it gives one."""
        more = self._answer.more
        if name not in more:
            more[name] = None
            with suppress(Exception):
                more[name] = self._trials.ask(function, variation)
        with suppress(Mismatch, KeyError):
            if other := more[name]:
                found = other.outputs[paired(self._answer.outputs, other.outputs, [])[self._key][0]]
                return found if found.array.shape == self._expected.array.shape else None
        return None


def _is_no_worse(distance: Distance, own: Distance, errors: float = _OWN_ERRORS) -> bool:
    return (
        distance.relative < errors * own.relative
        and distance.found.largest_share <= _OWN_WORST_ERRORS * own.found.largest_share
        and distance.found.finite == distance.count
        and (not distance.is_biased or distance.bias <= errors * own.bias)
    )
