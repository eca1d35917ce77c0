"""Puts a program back as its first step left it, so that later steps can be looked at and leave no trace."""

import random
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch

from adaptbench.capturing.counting import tensors_in, written_by
from adaptbench.capturing.hearing import hearing, is_plain_type
from adaptbench.checking.held import is_users, names_in_globals

_LONGEST = 100_000  # A longer container is a data set or a vocabulary.
_SMALL_BYTES = 1 << 16  # To copy this takes no longer than to find out whether it has changed.
# Their state goes together with state that we cannot see.
_NOT_OURS = (
    "torch._dynamo",
    "torch._inductor",
    "torch.distributed",
    "torch.cuda",
    "triton",
    "_pytest",
    "adaptbench",
)


class Undo:
    """Make it before the first step, and call `keep` after that.

    Only what a step changes is copied, and to the host. An iterator is never turned back.
    """

    def __init__(self, step: Callable[[], object]) -> None:
        self._step = step
        self._earlier = {_address(tensor): _fingerprint(tensor) for tensor in _tensors(_reachable(step))}
        self._ways: list[Callable[[], object]] = []
        self._known: set[int] = set()  # the addresses that are copied, or that the second step has made
        self._leaves: set[int] = set()

    def keep(self) -> None:
        """It takes a second step, which may write where the first has not, or where we cannot look."""
        found = _reachable(self._step)
        self._ways = [way for value in found for way in _ways_back(value)]
        for tensor in _tensors(found):  # A bare kernel's writes cannot be heard.
            is_small = tensor.untyped_storage().nbytes() <= _SMALL_BYTES
            if is_small or self._earlier.get(_address(tensor)) != _fingerprint(tensor):
                self._keep_values(tensor)
        self._keep_gradients(found)
        self._ways += [
            partial(random.setstate, random.getstate()),
            partial(np.random.set_state, np.random.get_state()),
            partial(torch.set_rng_state, torch.get_rng_state()),
        ]
        if torch.cuda.is_initialized():
            self._ways.append(partial(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all()))
        with hearing(self._hear):
            self._step()

    def put_back(self) -> None:
        for way in self._ways:
            way()

    def _hear(self, operation: Any, args: Any, kwargs: Any) -> Any:
        given = tensors_in((args, kwargs))
        if not (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()):
            self._keep_gradients([tensor for tensor in given if isinstance(tensor, torch.nn.Parameter)])
            for tensor in _tensors(written_by(operation, args, kwargs)):
                self._keep_values(tensor)
        returned = operation(*args, **kwargs)
        self._known |= set(map(_address, _tensors(tensors_in(returned)))) - set(
            map(_address, _tensors(given))
        )
        return returned

    def _keep_values(self, tensor: Any) -> None:
        if _address(tensor) not in self._known:
            self._known.add(_address(tensor))
            self._ways.append(_values_way(tensor))

    def _keep_gradients(self, values: list[Any]) -> None:
        for leaf in values:
            if (
                isinstance(leaf, torch.Tensor)
                and leaf.is_leaf
                and leaf.requires_grad
                and id(leaf) not in self._leaves
            ):
                self._leaves.add(id(leaf))
                self._ways.append(_gradients_way(leaf))
                self._known.update(map(_address, _tensors([leaf.grad])))


def _reachable(root: object) -> list[Any]:
    seen, waiting = dict[int, object](), [root]
    while waiting:
        if id(value := waiting.pop()) not in seen:
            seen[id(value)] = value
            waiting += _parts(value)
    return list(seen.values())


def _parts(value: Any) -> Iterable[object]:
    kind = type(value)
    if issubclass(kind, dict | list | tuple | set | deque):
        return (
            ()
            if len(value) > _LONGEST
            else [*value, *(dict.values(value) if isinstance(value, dict) else ())]
        )
    if kind is FunctionType:
        named = (names[name] for names, name in names_in_globals(value))
        return [*(value.__closure__ or ()), value.__defaults__, value.__kwdefaults__, *named]
    if kind is CellType:
        with suppress(ValueError):  # It is empty.
            return [value.cell_contents]
    if kind is MethodType or kind is partial:
        return (
            [value.__self__, value.__func__]
            if kind is MethodType
            else [value.func, value.args, value.keywords]
        )
    module = str(kind.__module__)
    is_foreign = module.partition(".")[0] in sys.stdlib_module_names or module.startswith(_NOT_OURS)
    is_closed = is_foreign or hasattr(kind, "__next__") or issubclass(kind, type | ModuleType)
    if is_closed and not issubclass(kind, torch.nn.Module | torch.Tensor | SimpleNamespace):
        return ()
    # Its methods may use globals.
    own = (part for each in kind.__mro__ if is_users(each.__module__) for part in vars(each).values())
    parts: list[object] = [part for part in own if type(part) is FunctionType]
    with suppress(AttributeError):
        parts.append(object.__getattribute__(value, "__dict__"))
    return [*parts, *_slots(value).values()]


def _slots(value: Any) -> dict[Any, object]:
    """By their descriptors."""
    found = {}
    for each in (
        each for each in type(value).__mro__ if "__slots__" in vars(each) and is_users(each.__module__)
    ):
        for slot in (slot for slot in vars(each).values() if type(slot) is MemberDescriptorType):
            with suppress(AttributeError):
                found[slot] = slot.__get__(value)
    return found


def _ways_back(value: Any) -> Iterator[Callable[[], object]]:
    if type(value) is FunctionType:
        yield from (partial(names.__setitem__, name, names[name]) for names, name in names_in_globals(value))
    elif type(value) is CellType:
        yield from (partial(setattr, value, "cell_contents", was) for was in _parts(value))
    elif issubclass(type(value), dict | list | set | deque) and len(value) <= _LONGEST:
        yield partial(_put_items, value, _items(value))
    elif type(value) in (torch.Generator, np.random.RandomState):
        yield partial(value.set_state, value.get_state())
    elif type(value) is random.Random:
        yield partial(value.setstate, value.getstate())
    elif type(value) is np.random.Generator:
        yield partial(setattr, value.bit_generator, "state", value.bit_generator.state)
    else:
        yield from (partial(slot.__set__, value, was) for slot, was in _slots(value).items())


def _items(container: Any) -> list[Any]:
    return (
        [part for item in container.items() for part in item]
        if isinstance(container, dict)
        else list(container)
    )


def _put_items(container: Any, was: list[Any]) -> None:
    if list(map(id, _items(container))) != list(map(id, was)):
        container.clear()
        if isinstance(container, dict):
            for key, item in zip(was[::2], was[1::2], strict=True):
                container[key] = item
        else:
            (container.update if isinstance(container, set) else container.extend)(was)


def _tensors(values: list[Any]) -> Iterator[Any]:
    """One for each storage. A subclass has its plain tensors as attributes."""
    plain = (value for value in values if is_plain_type(type(value)) and not value.is_nested)
    yield from {
        _address(t): t for t in plain if t.layout == torch.strided and not t.is_meta and _address(t)
    }.values()


def _address(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _bytes(storage: Any) -> Any:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _fingerprint(tensor: Any) -> tuple[int, int, int]:
    """PyTorch does not count the writes of a bare kernel, and a sum misses a new order."""
    memory = _bytes(tensor.untyped_storage())
    whole = len(memory) // 4 * 4
    sums = memory[:whole].view(torch.int32).sum(dtype=torch.int32), memory[whole:].sum()
    return 0 if tensor.is_inference() else tensor._version, *map(int, sums)  # type: ignore[return-value]


def _values_way(tensor: Any) -> Callable[[], object]:
    """Neither is held, since it may be only a buffer of one step. A tensor may be given other memory."""
    own, storage = weakref.ref(tensor), weakref.ref(tensor.untyped_storage())
    fingerprint, values = _fingerprint(tensor), _bytes(tensor.untyped_storage()).to("cpu", copy=True)

    def put_back() -> None:
        now = own()
        if now is not None and _fingerprint(now) == fingerprint:
            return  # Its memory may be read-only.
        memory = storage() if now is None else now.untyped_storage()
        if memory is not None and memory.nbytes() == len(values):
            _bytes(memory).copy_(values)

    return put_back


def _gradients_way(leaf: Any) -> Callable[[], object]:
    """The gradient itself is not held, or the next step could not free it."""
    if leaf.grad is None:
        return partial(setattr, leaf, "grad", None)
    own, values = weakref.ref(leaf.grad), leaf.grad.detach().to("cpu", copy=True)

    def put_back() -> None:
        with torch.no_grad():
            leaf.grad = values.to(leaf.device, copy=True) if (kept := own()) is None else kept.copy_(values)

    return put_back
