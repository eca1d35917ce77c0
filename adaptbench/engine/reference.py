"""reference=: holds what a callable returns to what another one returns.

The check makes calls of its own, so that no timed call's output need be kept alive.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress

from adaptbench.engine.checking import needs_arguments
from adaptbench.engine.closeness import Expected, Mismatch
from adaptbench.errors import UsageError
from adaptbench.frameworks.arrays import Array, as_array

Call = Callable[..., object]
Arguments = tuple[object, ...]
Outputs = dict[str, Array]  # by place in what was returned, as "output[1]"
Answer = dict[str, Expected]


class Reference:
    """Remembers its answer. Give one to the tasks of several candidates, and it runs once for them all."""

    def __init__(self, function: Call) -> None:
        self.function = function
        self.takes_arguments = needs_arguments(function, if_unknown=True)  # as for torch.matmul
        self._latest: tuple[Arguments, Answer] | None = None

    def __call__(self, *arguments: object) -> object:
        return self.function(*arguments) if self.takes_arguments else self.function()

    def answer(self, arguments: Arguments, reset: Call | None) -> Answer:
        if self._latest is None or self._latest[0] is not arguments:
            self._latest = None
            _restore(reset, arguments)
            outputs = _outputs(self(*arguments), "reference")
            # Copies, since it may have answered in the very buffer that the candidates write to.
            self._latest = arguments, {name: Expected(array.copy()) for name, array in outputs.items()}
            _wait(outputs)
        return self._latest[1]


class ReferenceCheck:
    """One callable against a reference."""

    def __init__(
        self, fn: Call, reset: Call | None, reference: Reference, rtol: float | None, atol: float | None
    ) -> None:
        self.largest_error: float | None = None
        self._fn, self._reset, self._reference, self._rtol, self._atol = fn, reset, reference, rtol, atol
        self._arguments: Arguments = ()
        self._answer: Answer | None = None
        self._inputs: set[str] = set()  # the outputs that are inputs too, and so must not be spoiled

    def use(self, arguments: Arguments, *, early: bool) -> None:
        """`early` asks the reference now, before any launch can have spoiled the inputs."""
        self._arguments, self._answer = arguments, None
        needs_some = self._reference.takes_arguments or (self._reset and needs_arguments(self._reset))
        if early and (arguments or not needs_some):
            self._expected()

    def _expected(self) -> Answer:
        if self._answer is None:
            self._answer = self._reference.answer(self._arguments, self._reset)
        return self._answer

    def __call__(self) -> None:
        """Raises Mismatch."""
        self._expected()
        kept = self._spoil_fresh_outputs()
        try:
            error = self._error_after_spoiling(kept)
        except Exception:
            inputs = {name for name, array in kept.items() if self._is_input(name, array)}
            if inputs <= self._inputs:
                raise
            self._inputs |= inputs
            error = self._error_after_spoiling(kept)
        self.largest_error = max(self.largest_error or 0.0, error)

    def inputs_have_changed(self) -> bool:
        """Whether the reference no longer gives the answer that it gave first."""
        with suppress(Exception):  # Nothing can be told from an answer with NaN, or from an error.
            self._error_of({name: expected.array for name, expected in self._expected().items()})
            _restore(self._reset, self._arguments)
            try:
                self._error_of(_outputs(self._reference(*self._arguments), "reference"))
            except Mismatch:
                return True
        return False

    def _spoil_fresh_outputs(self) -> Outputs:
        """An allocator hands freed memory out again, with the right answer still in it.

        Returns the outputs that are not fresh: those that two calls return in the same memory.
        """
        first = self._call()
        addresses = {name: array.address for name, array in first.items()}
        kept = {}
        for name, array in self._call().items():
            if not array.writable or name not in first:
                continue
            if array.address == addresses[name]:
                kept[name] = array
            elif first[name].writable:
                self._spoil(array)
                with _unless_withdrawn():
                    self._spoil(first[name])
        return kept

    def _error_after_spoiling(self, kept: Outputs) -> float:
        with self._spoiled({name: array for name, array in kept.items() if name not in self._inputs}):
            return self._error_of(self._call())

    def _is_input(self, name: str, array: Array) -> bool:
        """Whether the reference reads it, as with a view of an input, or work that is done in place."""
        with self._spoiled({name: array}):
            if self._reference_agrees():
                return False
        return self._reference_agrees()  # If not, the callable has spoiled some other input.

    def _reference_agrees(self) -> bool:
        try:
            _restore(self._reset, self._arguments)
            self._error_of(_outputs(self._reference(*self._arguments), "reference"))
        except Exception:
            return False
        return True

    @contextmanager
    def _spoiled(self, outputs: Outputs) -> Iterator[None]:
        saved = [(array, array.copy()) for array in outputs.values()]
        try:
            for array in outputs.values():
                self._spoil(array)
            yield
        finally:
            for array, copy in saved:
                with _unless_withdrawn():
                    array.write(copy.data)
            _wait(outputs)

    def _spoil(self, array: Array) -> None:
        array.spoil(far=bool(self._rtol or self._atol))
        array.wait()

    def _call(self) -> Outputs:
        if self._reset:
            _restore(self._reset, self._arguments)
            _wait({name: expected.array for name, expected in self._expected().items()})
        return _outputs(self._fn(*self._arguments), "callable")

    def _error_of(self, outputs: Outputs) -> float:
        answer = self._expected()
        if outputs.keys() != answer.keys():
            raise Mismatch(f"the callable returned {_listed(outputs)}, and the reference {_listed(answer)}")
        return max(answer[name].error_of(a, name, self._rtol, self._atol) for name, a in outputs.items())


def _unless_withdrawn() -> AbstractContextManager[None]:
    """Under torch.compile's CUDA graphs, an output can no longer be touched after the next call."""
    return suppress(RuntimeError)


def _restore(reset: Call | None, arguments: Arguments) -> None:
    if reset:
        reset(*(arguments if needs_arguments(reset) else ()))


def _outputs(returned: object, who: str) -> Outputs:
    def walk(value: object, name: str) -> Iterator[tuple[str, Array]]:
        if isinstance(value, tuple | list | Mapping):
            for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
                if item is not None:
                    yield from walk(item, f"{name}[{key!r}]")
        elif (array := as_array(value)) is not None:
            yield name, array
        elif value is not None:
            raise _unusable(who, f"a {type(value).__name__}" + ("" if value is returned else f" as {name}"))

    outputs = dict(walk(returned, "output"))
    if not outputs:
        raise _unusable(who, "nothing")
    _wait(outputs)
    return outputs


def _unusable(who: str, what: str) -> Exception:
    message = (
        f"{who} returned {what}, but reference= compares numbers, arrays of NumPy, PyTorch, CuPy, JAX "
        "or adaptbench.cuda, and tuples of them. Return the output, or use check="
    )
    return UsageError(f"The {message}.") if who == "reference" else Mismatch(f"the {message}")


def _wait(outputs: Outputs) -> None:
    for array in outputs.values():
        array.wait()


def _listed(names: Mapping[str, object]) -> str:
    if list(names) == ["output"]:
        return "one value"
    first, *_ = names
    return first if len(names) == 1 else f"{first} to {list(names)[-1]}"
