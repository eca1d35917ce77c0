"""What is launched: the user's callable, bound to each set of buffers that it is rotated over."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import Any

from adaptbench import parsers
from adaptbench.engine.checking import needs_arguments, passes
from adaptbench.engine.reference import Reference, ReferenceCheck
from adaptbench.errors import UsageError
from adaptbench.frameworks import backward
from adaptbench.frameworks.arrays import address_of
from adaptbench.record.warning import ResultWarning
from adaptbench.settings import Settings

MOST_BUFFER_SETS = 16_384
# The third call: the first compiles and the second may too, and neither shows what calls usually do.
_WATCHED_TURN = 2

Watch = Callable[[], AbstractContextManager[object]]


class CompiledCall(ABC):
    """A callable that can loop and read the clock by itself, so that Python's cost is not in its time."""

    @abstractmethod
    def repeat(self, count: int) -> float:
        """Make `count` calls, and return the seconds that the host spent in them."""

    def __call__(self) -> object:
        self.repeat(1)
        return None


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

    def __post_init__(self) -> None:
        if not isinstance(self.backward, bool):
            raise UsageError(f"backward must be True or False, not {self.backward!r}.")
        for name in ("fn", "reset", "check", "buffers", "reference"):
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
        if self.backward and self.reference is not None:
            raise UsageError(
                "reference= compares what the callable returns, which says nothing of the gradients that "
                "backward=True times. Compare those in check=."
            )


@dataclass(frozen=True)
class Checks:
    """The user's own check, which sees what the last launch left, and then the reference's."""

    own: Callable[[], object] | None
    reference: ReferenceCheck

    def __call__(self) -> bool:
        if self.own and not passes(self.own()):
            return False
        self.reference()
        return True


class BoundCallable:
    def __init__(self, task: Task, settings: Settings, cache_bytes: Callable[[], int]) -> None:
        self.warnings: list[ResultWarning] = []
        self.stream = task.stream
        self.watch: Watch | None = None  # is put around one call
        self.watch_forward: Watch | None = None  # and this around its forward pass, with backward=True
        self._task = _for_backward(task) if task.backward else task
        self.cache = settings.cache
        if task.buffers and "cache" not in settings.given:
            self.cache = "rotate"
        sets: list[tuple[Any, ...]] = [()]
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
        self._reference = None
        if (reference := task.reference) is not None:
            shared = reference if isinstance(reference, Reference) else Reference(reference)
            self._reference = ReferenceCheck(task.fn, task.reset, shared, task.rtol, task.atol)
        self.use(sets)

    def use(self, sets: list[tuple[Any, ...]]) -> None:
        """From now on, call with these sets of arguments in turn."""
        self._sets, fn = sets, self._task.fn
        self.calls = [partial(fn, *arguments) if arguments else fn for arguments in sets]
        if self._reference:
            self._reference.use(sets[0], early=not self.turn)

    # Not attributes: those would make a cycle, and the buffers would wait for the garbage collector.
    @property
    def reset(self) -> Callable[[], object] | None:
        reset = self._with_buffers(self._task.reset, offset=0)
        if reset is None or not self._task.backward:
            return reset

        def forward() -> object:
            with self.watch_forward() if self.watch_forward and self.turn == _WATCHED_TURN else nullcontext():
                return reset()

        return forward

    @property
    def check(self) -> Callable[[], object] | None:
        own = self._with_buffers(self._task.check, offset=-1)
        return Checks(own, self._reference) if self._reference else own

    def launch(self) -> object:
        call = self.calls[self.turn % len(self.calls)]
        self.turn += 1
        if self.watch is None or not self.was_watched:
            return call()
        with self.watch():
            return call()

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
        if compiled := self.compiled:
            return [partial(compiled.repeat, count)]
        if len(calls) == 1:
            return repeat(calls[0], count)
        return [calls[turn % len(calls)] for turn in range(first, first + count)]

    def _with_buffers(self, hook: Callable[..., object] | None, offset: int) -> Callable[[], object] | None:
        """A hook that asks for arguments gets the set that is next (reset) or was last used (check)."""
        if hook is None or not self._sets[0] or not needs_arguments(hook):
            return hook
        return lambda: hook(*self._sets[(self.turn + offset) % len(self._sets)])

    def _enough_sets(self, factory: Callable[[], object], wanted_bytes: int) -> list[tuple[Any, ...]]:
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


def _for_backward(task: Task) -> Task:
    given = task.reset
    reset = given if given is None or needs_arguments(given) else lambda *_: given()
    fn, reset = backward.split(task.fn, reset)
    return replace(task, fn=fn, reset=reset)


def as_arguments(made: object) -> tuple[Any, ...]:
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
