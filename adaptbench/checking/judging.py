"""Holds a callable's outputs to the reference's answer.

They are first held to what their dtype explains. If they miss that, and the user has given no tolerance, two
second opinions are asked for: the reference may be the less exact side, or the problem may magnify rounding.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from adaptbench.checking.arrays import Array
from adaptbench.checking.closeness import Distance, Expected, Given
from adaptbench.checking.dtypes import JITTER, jittered
from adaptbench.checking.held import Held, held_by
from adaptbench.checking.outputs import Key, Outputs, copied, paired
from adaptbench.checking.reference import Answer, Reference
from adaptbench.checking.trials import MOST_INPUTS, Trials, Variation, may_refuse
from adaptbench.engine.checking import Mismatch

# Another order of the same operations errs about as much as the reference does. Its worst element is chance.
_OWN_ERRORS, _OWN_WORST_ERRORS = 3, 5
_MOST_OWN_ERROR = 0.1  # Beyond this, the more exact answer is an answer to something else.
_KEPT_BYTES = 1 << 29  # of answers, beyond which memory is dearer than the reference's time
_TERMS_FACTOR = 2  # from the mean size of terms to their typical one, as for the values themselves


@dataclass
class Verdict:
    """On outputs that have passed."""

    largest_error: float = 0.0
    relative_error: float = 0.0
    narrower_dtype: str | None = None
    copies: Outputs | None = None  # of the outputs, if they needed a second opinion


class Judge:
    def __init__(self, reference: Reference, given: Given, trials: Trials, own: Held, theirs: Held) -> None:
        """`own` is what the callable holds, and `theirs` what the reference does."""
        self._reference, self.given, self._trials = reference, given, trials
        self.own, self.theirs, self._leaves = own, theirs, own.leaves
        self.kept = reference.kept_for(trials.plain.arguments)
        self.plain_answer = self.kept.answers.get(trials.plain) or self._first_answer()

    def _first_answer(self) -> Answer:
        """What the reference changes is undone, unless it is a table that it fills only once."""
        trials, originals = self._trials, self._trials.originals
        trials.prepare(trials.plain)
        answer = self.kept.answers[trials.plain] = self._reference(trials.plain)
        changed = originals.changed()
        surely = [*answer.lay_in, *held_by(trials.plain.arguments).arrays] if changed else []
        firsts = {array: array.copy() for array in changed if not array.overlaps(surely)}
        originals.accept(array for array in firsts if not originals.is_safe_to_run_on(array))
        originals.put_back(changed)
        if firsts:
            trials.prepare(trials.plain)
            self._reference(trials.plain)
            for array in firsts.keys() - originals.changed():
                originals.copies[array].write(firsts[array])
            originals.put_back(changed)
        return answer

    @cached_property
    def inputs(self) -> list[Array]:
        """The reference's arrays, those that the callable holds too first. A stored answer is none."""
        arrays = [array for array in self.theirs.arrays if array.writable]
        shared = list(islice((array for array in arrays if array.overlaps(self.own.arrays)), MOST_INPUTS))
        others = [array for array in arrays if not array.overlaps([*shared, *self.plain_answer.lay_in])]
        return self._trials.changeable([*shared, *others][:MOST_INPUTS])

    def answer(self, variation: Variation) -> Answer:
        """Only those are kept that rivals will ask for too."""
        is_shared = not variation.spoils and (
            variation.is_fresh or variation.arguments is self._trials.plain.arguments
        )
        answer = self.kept.answers.get(variation) if is_shared else None
        answer = answer or self._trials.ask(self._reference, variation)
        answers = (*self.kept.answers.values(), answer)
        if is_shared and sum(e.array.nbytes for each in answers for e in each.outputs.values()) < _KEPT_BYTES:
            self.kept.answers[variation] = answer
        return answer

    def verdict(
        self, outputs: Outputs, answer: Answer, variation: Variation, *, lenient: bool = True
    ) -> Verdict:
        """Raises Mismatch. A second opinion leaves the arrays as the user made them."""
        verdict = Verdict()
        pairs = paired(outputs, answer.outputs, self._leaves)
        for key, wanted in pairs.items():
            actual, expected = outputs[key], answer.outputs[wanted]
            if actual.is_complex != expected.array.is_complex:
                actual, expected = actual.as_complex(), Expected(expected.array.as_complex())
            if actual.shape != expected.array.shape:
                raise Mismatch(
                    f"{key} has the shape {actual.shape}, and the reference's has {expected.array.shape}"
                )
            distance = expected.distance(actual, self.given)
            if not distance.passes:
                mismatch = expected.mismatch(
                    actual, str(key), distance, self._trials.originals.copies.get(actual)
                )
                if not lenient or self.given != Given() or expected.array.dtype.is_whole:
                    raise mismatch
                outputs = verdict.copies = verdict.copies or copied(outputs)
                opinions = self._second_opinions(outputs[key], wanted, answer, variation)
                if (better := next(opinions, None)) is None:
                    raise mismatch
                distance = better
            verdict.largest_error = max(verdict.largest_error, distance.found.largest)
            verdict.relative_error = max(verdict.relative_error, distance.relative)
            if actual.dtype.eps > expected.array.dtype.eps > 0:
                verdict.narrower_dtype = actual.dtype.name
        return verdict

    def mismatch(
        self, outputs: Outputs, answer: Answer, variation: Variation, *, lenient: bool = True
    ) -> str:
        """Empty if they pass."""
        try:
            self.verdict(outputs, answer, variation, lenient=lenient)
        except Mismatch as mismatch:
            return str(mismatch)
        return ""

    def is_input(self, array: Array, right: Outputs) -> bool:
        """Whether the reference reads it, as with a view of an input, or work that is done in place."""
        plain = self._trials.plain
        with may_refuse():
            return bool(self.mismatch(right, self.answer(plain.spoiling([array])), plain, lenient=False))
        return True

    def gain(self, outputs: Outputs, answer: Answer) -> float:
        """The largest steady error among the outputs."""
        pairs = paired(outputs, answer.outputs, self._leaves).items()
        return max(abs(answer.outputs[wanted].distance(outputs[key], Given()).gain) for key, wanted in pairs)

    def _second_opinions(
        self, actual: Array, key: Key, answer: Answer, variation: Variation
    ) -> Iterator[Distance]:
        """Those by which it passes."""
        expected = answer.outputs[key]
        for name in ("in_float64", "by_exact_operations"):
            exact = self._other(answer, key, name, getattr(self._reference, name), variation)
            if exact and (own := exact.distance(expected.array, Given())).relative < _MOST_OWN_ERROR:
                distance = exact.distance(actual, Given())
                if distance.passes or _is_no_worse(distance, own):
                    yield distance
                break
        terms = expected.size_below_masks
        if inputs := [array for array in self.inputs if not array.dtype.is_whole]:
            varied = variation.changing(inputs, jittered)
            if moved := self._other(answer, key, "jittered", self._reference, varied):
                found = expected.distance(moved.array, Given()).found
                terms = _TERMS_FACTOR * found.low_errors / max(found.low_count, 1) / JITTER or terms
        if (distance := expected.distance(actual, Given(), terms)).passes:
            yield distance

    def _other(
        self, answer: Answer, key: Key, name: str, function: Callable[..., Answer], variation: Variation
    ) -> Expected | None:
        """The same output in another answer of the reference, if it gives one."""
        if name not in answer.more:
            answer.more[name] = None
            with suppress(Exception):
                answer.more[name] = self._trials.ask(function, variation)
        with suppress(Mismatch, KeyError):
            if other := answer.more[name]:
                found = other.outputs[paired(answer.outputs, other.outputs, [])[key]]
                return found if found.array.shape == answer.outputs[key].array.shape else None
        return None


def _is_no_worse(distance: Distance, own: Distance) -> bool:
    """Than the reference, both against the more exact answer."""
    bias, own_bias = (max(abs(each.gain), abs(each.offset)) for each in (distance, own))
    return (
        distance.relative < _OWN_ERRORS * own.relative
        and distance.found.largest_share <= _OWN_WORST_ERRORS * own.found.largest_share
        and distance.found.finite == distance.count
        and (not distance.is_biased or bias <= _OWN_ERRORS * own_bias)
    )
