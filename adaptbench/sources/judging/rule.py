"""Whether outputs are right for the values at hand: by the problem's own rule, or else as for reference=."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from adaptbench.checking.closeness import Distance, Given
from adaptbench.checking.examiner import TIES, Examiner, Verdict
from adaptbench.checking.outputs import Outputs, outputs_of
from adaptbench.checking.reference import Answer
from adaptbench.checking.trials import Trials, Variation
from adaptbench.engine.checking import Mismatch
from adaptbench.errors import is_out_of_memory
from adaptbench.sources.judging.layout import readable
from adaptbench.sources.problems.problem import Stated


def given_by(stated: Stated | None) -> Given:
    return Given(stated.rtol, stated.atol) if stated else Given()


def as_returned(tensors: list[Any]) -> object:
    """In the form that `checking` takes from a callable."""
    return readable(tensors[0]) if len(tensors) == 1 else tuple(map(readable, tensors))


def as_outputs(tensors: list[Any]) -> Outputs:
    return {key: replace(array, writable=False) for key, array in outputs_of(as_returned(tensors)).items()}


class Rule:
    def __init__(
        self,
        examiner: Examiner,
        trials: Trials,
        stated: Stated | None,
        own_check: Callable[[list[Any]], str] | None,
    ) -> None:
        """`own_check` says what is wrong with some outputs, on the inputs as they are at that moment."""
        self._examiner, self._trials, self._stated, self._own_check = examiner, trials, stated, own_check
        self.is_stated, self.has_own_check = bool(stated or own_check), bool(own_check)

    def verdict(self, tensors: list[Any], answer: Answer, variation: Variation) -> Verdict:
        """Raises Mismatch."""
        outputs = as_outputs(tensors)
        if not self.is_stated:
            try:
                return self._examiner.verdict(outputs, answer, variation)
            except Mismatch as mismatch:
                raise Mismatch(str(mismatch).removesuffix(TIES)) from None
        if words := self.complaint(tensors, variation):
            raise Mismatch(words)
        distances = self._examiner.distances(outputs, answer)
        for (key, actual), distance in zip(outputs.items(), distances, strict=True):
            if (stated := self._stated) and not _is_within(distance, stated):
                if distance.found.wrong:
                    raise Mismatch(answer.outputs[key].mismatch(actual, str(key), distance, None))
                raise Mismatch(
                    f"{key} is off by {distance.found.largest:.3g}, past the cap of {stated.most_error}"
                )
        return Verdict(max(d.found.largest for d in distances), max(d.relative for d in distances))

    def mismatch(self, tensors: list[Any], answer: Answer, variation: Variation) -> str:
        """Empty if they pass."""
        try:
            self.verdict(tensors, answer, variation)
        except Mismatch as mismatch:
            return str(mismatch)
        return ""

    def complaint(self, tensors: list[Any], variation: Variation) -> str:
        if (check := self._own_check) is None:
            return ""
        try:
            return self._trials.ask(lambda _: check(tensors), variation)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            return f"the problem's check raised {type(error).__name__}: {error}"


def _is_within(distance: Distance, stated: Stated) -> bool:
    found = distance.found
    is_capped = stated.most_error is None or found.largest <= stated.most_error
    enough_match = distance.count - found.wrong >= stated.least_share * distance.count
    return found.finite == distance.count and is_capped and enough_match
