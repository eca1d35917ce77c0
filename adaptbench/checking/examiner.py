"""Holds a callable's outputs to the reference's answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from adaptbench.checking.arrays import Array
from adaptbench.checking.closeness import Distance, Expected, Given
from adaptbench.checking.held import Held, held_by
from adaptbench.checking.outputs import Key, Outputs, copied, paired
from adaptbench.checking.reference import Answer, Reference
from adaptbench.checking.second_opinions import SecondOpinions
from adaptbench.checking.trials import MOST_INPUTS, Trials, Variation, may_refuse
from adaptbench.checking.views import as_complex
from adaptbench.engine.checking import Mismatch

_KEPT_BYTES = 1 << 29  # of answers, beyond which memory is dearer than the reference's time
TIES = ". If these are the indices of equal values, return only the values, or use check="


@dataclass
class Verdict:
    """On outputs that have passed."""

    largest_error: float = 0.0
    relative_error: float = 0.0
    narrower_dtype: str | None = None
    copies: Outputs | None = None  # of the outputs, if they needed a second opinion


class Examiner:
    def __init__(self, reference: Reference, given: Given, trials: Trials, own: Held, theirs: Held) -> None:
        """`own` is what the callable holds, and `theirs` what the reference does."""
        self._reference, self.given, self._trials = reference, given, trials
        self.own, self.theirs = own, theirs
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
        if firsts and not trials.in_lockstep:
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
        is_shared = variation.is_fresh or variation.arguments is self._trials.plain.arguments
        is_shared &= not variation.spoils and all(
            array in self.theirs.arrays for array, _ in variation.changes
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
        for key, wanted, expected, distance in list(self._pairs(outputs, answer)):
            actual = as_complex(outputs[key]) if expected.array.is_complex else outputs[key]
            if not distance.passes:
                words = expected.mismatch(
                    actual, str(key), distance, self._trials.originals.copies.get(actual)
                )
                if expected.array.dtype.is_whole:
                    raise Mismatch(words + TIES * (len(outputs) > 1))
                is_alike = outputs[key].is_complex == answer.outputs[wanted].array.is_complex
                if not (lenient and is_alike) or self.given != Given() or self._trials.in_lockstep:
                    raise Mismatch(words)
                outputs = verdict.copies = verdict.copies or copied(outputs)
                opinions = SecondOpinions(
                    self._reference, self._trials, self.inputs, answer, variation, wanted
                )
                if (better := opinions.excuse(outputs[key])) is None:
                    raise Mismatch(words)
                distance = better
            verdict.largest_error = max(verdict.largest_error, distance.found.largest)
            if not distance.is_of_noise:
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

    def distances(self, outputs: Outputs, answer: Answer) -> list[Distance]:
        return [distance for *_, distance in self._pairs(outputs, answer)]

    def _pairs(self, outputs: Outputs, answer: Answer) -> Iterator[tuple[Key, Key, Expected, Distance]]:
        """Each output with the one of the answer that it is nearest to, of those that it may be."""
        for key, candidates in paired(outputs, answer.outputs, self.own.leaves).items():
            found = []
            for wanted in candidates:
                actual, expected = outputs[key], answer.outputs[wanted]
                if actual.is_complex != expected.array.is_complex:
                    actual, expected = as_complex(actual), Expected(as_complex(expected.array))
                if actual.shape != (shape := expected.array.shape):
                    raise Mismatch(f"{key} has the shape {actual.shape}, and the reference's has {shape}")
                found.append((key, wanted, expected, expected.distance(actual, self.given)))
                if found[-1][-1].passes:
                    break
            yield min(found, key=lambda each: (not each[-1].passes, each[-1].relative))
