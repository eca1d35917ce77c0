"""What is launched: the user's callable, bound to each set of buffers that it is rotated over."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Any

from adaptbench import parsers
from adaptbench.engine.checking import needs_arguments
from adaptbench.errors import UsageError
from adaptbench.frameworks import backward
from adaptbench.frameworks.arrays import address_of
from adaptbench.record.warning import ResultWarning
from adaptbench.settings import Settings

MOST_BUFFER_SETS = 16_384
# The third call: the first compiles and the second may too, and neither shows what calls usually do.
_WATCHED_TURN = 2
ALL_STREAMS = object()  # as a task's stream: for code that is not trusted to keep to one

Arguments = tuple[Any, ...]
Watch = Callable[[], AbstractContextManager[object]]


class CompiledCall(ABC):
    """A callable that can loop and read the clock by itself, so that Python's cost is not in its time."""

    @abstractmethod
    def repeat(self, count: int) -> float:
        """Make `count` calls, and return the seconds that the host spent in them."""

    def outputs(self) -> object:
        """What the latest call gave, for `reference=`."""
        return None

    def __call__(self) -> object:
        self.repeat(1)
        return self.outputs()


@dataclass(frozen=True)
class Task:
    """The arguments of `State.run`."""

    fn: Callable[..., object]
    reset: Callable[..., object] | None = None
    check: Callable[..., object] | None = None
    buffers: Callable[[], object] | None = None
    stream: object = None
    backward: bool = False
    reference: Callable[..., object] | None = None  # Tasks that share a `Reference` share its answer.
    rtol: float | None = None
    atol: float | None = None
    inputs: Callable[[], object] | None = None  # Likewise, they share the arguments of an `Inputs`.

    def __post_init__(self) -> None:
        if not isinstance(self.backward, bool):
            raise UsageError(f"backward must be True or False, not {self.backward!r}.")
        if not callable(self.inputs) and self.inputs is not None:
            raise UsageError(
                f"inputs must be a function that makes the arguments, not {type(self.inputs).__name__}. "
                "Pass `lambda: (x(), w())`."
            )
        for name in ("fn", "reset", "check", "buffers", "reference", "inputs"):
            value = getattr(self, name)
            if not callable(value) and (value is not None or name == "fn"):
                raise UsageError(
                    f"{name} must be a callable, not {type(value).__name__}. "
                    "Pass `lambda: work()`, not `work()`."
                )
            if inspect.iscoroutinefunction(value) or inspect.isgeneratorfunction(value):
                raise UsageError(
                    f"{name} is an async or generator function, so calling it would run nothing."
                )
        for name in ("rtol", "atol"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, parsers.parse(name, parsers.number(0), value))
                if self.reference is None:
                    raise UsageError(f"{name}= is a tolerance of reference=, which was not given.")
        if self.inputs is not None and self.buffers is not None:
            raise UsageError("inputs= and buffers= both make the callable's arguments: give one of them.")


class BoundCallable:
    def __init__(
        self, task: Task, settings: Settings, cache_bytes: Callable[[], int], arguments: Arguments = ()
    ) -> None:
        """`arguments` are those that `inputs=` has made."""
        self.warnings: list[ResultWarning] = []
        self.stream = task.stream
        self.watch: Watch | None = None  # is put around one call
        self.watch_forward: Watch | None = None  # and this around its forward pass, with backward=True
        self._fn = task.fn
        self._forward: Callable[..., object] | None = None
        if task.backward:
            self._fn, self._forward = backward.split(task.fn)
        self._reset = task.reset
        self._reset_takes_arguments = task.reset is not None and needs_arguments(task.reset)
        self.cache = settings.cache
        if task.buffers and "cache" not in settings.given:
            self.cache = "rotate"
        sets = [arguments]
        if task.buffers and self.cache == "rotate":
            sets = self._enough_sets(task.buffers, 2 * cache_bytes())
        elif task.buffers:
            sets = [as_arguments(task.buffers())]
        elif self.cache == "rotate":
            self.cache = "read"
            message = (
                "Rotation was asked for, but there are no buffers to rotate, so launches were timed one by "
                "one. Pass buffers=, a function that returns a fresh tuple of the callable's arguments."
            )
            self.warnings.append(ResultWarning("no_rotation", message))
        self.buffer_sets = len(sets) if task.buffers else None
        self.turn = 0  # the number of calls so far, which picks the next set
        self.stays_on_first_set = False
        self.restore: Callable[[Arguments], None] | None = None  # puts back what a call changes of its inputs
        self.returned: object = None  # by the latest call, which is let go of just before the next
        self.use(sets)

    def use(self, sets: list[Arguments]) -> None:
        """From now on, call with these sets of arguments in turn."""
        self.sets, self.latest_set, fn = sets, sets[0], self._fn
        self.calls = [partial(fn, *arguments) if arguments else fn for arguments in sets]

    @property
    def reset(self) -> Callable[[], object] | None:
        """All that must come before a launch, if there is anything. It can appear during the warm-up."""
        return self._before_launch if self.restore or self._reset or self._forward else None

    def launch(self) -> object:
        call, self.latest_set = self.calls[self.next_place], self.sets[self.next_place]
        self.turn, self.returned = self.turn + 1, None
        if self.watch is None or not self.was_watched:
            self.returned = call()
        else:
            with self.watch():
                self.returned = call()
        return self.returned

    def latest_outputs(self) -> object:
        return compiled.outputs() if self.returned is None and (compiled := self.compiled) else self.returned

    def run_reset(self, arguments: Arguments) -> None:
        """The user's own, which is given the arguments if it asks for them."""
        if self._reset:
            self._reset(*(arguments if self._reset_takes_arguments else ()))

    def call_apart(self, arguments: Arguments, upstream: int) -> object:
        """A call that is no launch: it has no reset, and is neither counted nor replayed from a graph."""
        if self._forward:
            self._forward(*arguments, upstream=upstream)
        return self._fn(*arguments)

    @property
    def next_place(self) -> int:
        return 0 if self.stays_on_first_set else self.turn % len(self.sets)

    @property
    def awaits_watch(self) -> bool:
        return self.watch is not None and self.turn <= _WATCHED_TURN

    @property
    def was_watched(self) -> bool:
        """Whether the last call was the one that is watched, which slows the host."""
        return self.watch is not None and self.turn == _WATCHED_TURN + 1

    @property
    def compiled(self) -> CompiledCall | None:
        return self.calls[0] if len(self.calls) == 1 and isinstance(self.calls[0], CompiledCall) else None

    def take(self, count: int) -> Iterable[Callable[[], object]]:
        """The next calls, for a loop that has no time for `launch`."""
        calls, first = self.calls, self.turn
        self.turn += count
        self.latest_set = self.sets[(self.turn - 1) % len(calls)]
        if compiled := self.compiled:
            return [partial(compiled.repeat, count)]
        if len(calls) == 1:
            return repeat(calls[0], count)
        return [calls[turn % len(calls)] for turn in range(first, first + count)]

    def _before_launch(self) -> None:
        arguments = self.sets[self.next_place]
        if self.restore:
            self.restore(arguments)
        self.run_reset(arguments)
        if self._forward:
            with self.watch_forward() if self.watch_forward and self.turn == _WATCHED_TURN else nullcontext():
                self._forward(*arguments)

    def _enough_sets(self, factory: Callable[[], object], wanted_bytes: int) -> list[Arguments]:
        sets = [as_arguments(factory()), as_arguments(factory())]
        first, second = (dict(_arrays(arguments)) for arguments in sets)
        # An array that every set shares, such as a weight, stays in the cache and does not count.
        set_bytes = sum(size for address, size in second.items() if address not in first)
        if not set_bytes:
            raise UsageError(
                "buffers= must return new arrays on every call, but it returned "
                f"{'the same ones twice' if first else 'none'}. Allocate them inside the function."
            )
        needed = math.ceil(wanted_bytes / set_bytes)
        if needed > MOST_BUFFER_SETS:
            message = (
                f"A set of buffers holds {set_bytes} bytes, so the limit of {MOST_BUFFER_SETS} sets is under "
                f"twice the cache ({wanted_bytes} bytes) and they may stay in it. Use --cache read."
            )
            self.warnings.append(ResultWarning("no_rotation", message))
        return sets + [as_arguments(factory()) for _ in range(min(needed, MOST_BUFFER_SETS) - 2)]


def as_arguments(made: object) -> Arguments:
    return tuple(made) if isinstance(made, tuple | list) else (made,)


def _arrays(value: Any) -> Iterator[tuple[int, int]]:
    """The address and size of each array in nested arguments."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, tuple | list):
        for item in value:
            yield from _arrays(item)
    elif isinstance(value, bytes | bytearray):
        yield id(value), len(value)
    elif hasattr(value, "nbytes") and getattr(value, "ndim", None) != 0:
        yield address_of(value) or id(value), int(value.nbytes)
