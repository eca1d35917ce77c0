"""reference=: the function that gives the right answer, and the answers that it has given."""

from collections.abc import Callable
from dataclasses import dataclass, field

from adaptbench.checking.arrays import Array
from adaptbench.checking.closeness import Expected
from adaptbench.checking.outputs import Key, outputs_of
from adaptbench.checking.trials import Variation
from adaptbench.engine.checking import needs_arguments
from adaptbench.engine.task import Arguments
from adaptbench.frameworks import backward
from adaptbench.frameworks.exact import exactly, widened


@dataclass
class Answer:
    outputs: dict[Key, Expected]
    lay_in: list[Array]  # the memory that the reference returned
    more: dict[str, "Answer | None"] = field(default_factory=dict)  # second opinions, once they were needed


@dataclass
class Kept:
    """What rivals would each work out from one set of arguments."""

    arguments: Arguments
    answers: dict[Variation, Answer] = field(default_factory=dict)
    fresh_arguments: Arguments = ()


class Reference:
    """Give one to the tasks of several rivals, and it runs once for them all."""

    def __init__(self, function: Callable[..., object], is_forward_pass: bool) -> None:
        self.function, self._is_forward_pass = function, is_forward_pass
        self.takes_arguments = needs_arguments(function, if_unknown=True)  # as for torch.matmul
        self._kept = Kept(())

    def __call__(self, variation: Variation) -> Answer:
        return self._answer(self.function, variation.arguments, variation.upstream)

    def in_float64(self, variation: Variation) -> Answer:
        with backward.with_gradients(self._is_forward_pass):
            function, arguments = widened(self.function), widened(variation.arguments)
        with exactly():
            return self._answer(function, arguments, variation.upstream)

    def by_exact_operations(self, variation: Variation) -> Answer:
        """For a function that cannot take float64."""
        with exactly():
            return self(variation)

    def kept_for(self, arguments: Arguments) -> Kept:
        if arguments is not self._kept.arguments:
            self._kept = Kept(arguments)
        return self._kept

    def _answer(self, function: Callable[..., object], arguments: Arguments, upstream: int) -> Answer:
        arguments = arguments if self.takes_arguments else ()
        if self._is_forward_pass:
            function, forward = backward.split(function)
            forward(*arguments, upstream=upstream)
        outputs = outputs_of(function(*arguments), "reference")
        # Copies, since it may have answered in the very buffer that the callable writes to.
        expected = {key: Expected(array.copy()) for key, array in outputs.items()}
        return Answer(expected, [array.without_owner() for array in outputs.values()])
