"""Puts a program back as its first step left it, so that later steps can be looked at and leave no trace."""

import random
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch

from adaptbench.checking.held import names_in_globals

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

    Only what that step has changed is copied, and to the host. An iterator is never turned back.
    """

    def __init__(self, step: Callable[[], object]) -> None:
        self._step = step
        self._earlier = {_address(tensor): _fingerprint(tensor) for tensor in _tensors(_reachable(step))}
        self._ways: list[Callable[[], object]] = []

    def keep(self) -> None:
        found = _reachable(self._step)
        self._ways = [way for value in found for way in _ways_back(value)]
        tensors = list(_tensors(found))
        for tensor in tensors:
            # An optimizer may wait for some more gradients before its first step.
            is_trained = tensor.is_leaf and tensor.grad is not None
            is_changed = self._earlier.get(_address(tensor)) != _fingerprint(tensor)
            if is_trained or is_changed or tensor.untyped_storage().nbytes() <= _SMALL_BYTES:
                self._ways.append(
                    partial(_put_values, tensor, _fingerprint(tensor), _bytes(tensor).to("cpu", copy=True))
                )
        self._ways += [
            _gradients_way(value)
            for value in found
            if isinstance(value, torch.Tensor) and value.is_leaf and value.requires_grad
        ]
        self._ways += [
            partial(random.setstate, random.getstate()),
            partial(np.random.set_state, np.random.get_state()),
            partial(torch.set_rng_state, torch.get_rng_state()),
        ]
        if torch.cuda.is_initialized():
            self._ways.append(partial(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all()))

    def put_back(self) -> None:
        for way in self._ways:
            way()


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
        return [*(value.__closure__ or ()), value.__defaults__, *named]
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
    with suppress(AttributeError):
        return [object.__getattribute__(value, "__dict__")]
    return ()


def _ways_back(value: Any) -> Iterator[Callable[[], object]]:
    if type(value) is FunctionType:
        yield from (partial(names.__setitem__, name, names[name]) for names, name in names_in_globals(value))
    elif type(value) is CellType:
        yield from (partial(setattr, value, "cell_contents", was) for was in _parts(value))
    elif issubclass(type(value), dict | list | deque) and len(value) <= _LONGEST:
        yield partial(_put_items, value, _items(value))
    elif type(value) is torch.Generator:
        yield partial(value.set_state, value.get_state())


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
            container.extend(was)


def _tensors(values: list[Any]) -> Iterator[Any]:
    """One for each storage. A subclass has its plain tensors as attributes."""
    plain = (value for value in values if type(value) in (torch.Tensor, torch.nn.Parameter))
    yield from {
        _address(t): t for t in plain if t.layout == torch.strided and not t.is_meta and _address(t)
    }.values()


def _address(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _bytes(tensor: Any) -> Any:
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def _fingerprint(tensor: Any) -> tuple[int, int, int]:
    """PyTorch does not count the writes of a bare kernel, and a sum misses a new order."""
    memory = _bytes(tensor)
    whole = len(memory) // 4 * 4
    sums = memory[:whole].view(torch.int32).sum(dtype=torch.int32), memory[whole:].sum()
    return 0 if tensor.is_inference() else tensor._version, *map(int, sums)  # type: ignore[return-value]


def _put_values(tensor: Any, fingerprint: tuple[int, int, int], values: Any) -> None:
    if _fingerprint(tensor) != fingerprint and len(memory := _bytes(tensor)) == len(values):
        memory.copy_(values)


def _gradients_way(leaf: Any) -> Callable[[], object]:
    """The gradient itself is not held, or the next step could not free it."""
    if leaf.grad is None:
        return partial(setattr, leaf, "grad", None)
    own, values = weakref.ref(leaf.grad), leaf.grad.detach().to("cpu", copy=True)

    def put_back() -> None:
        with torch.no_grad():
            leaf.grad = values.to(leaf.device, copy=True) if (kept := own()) is None else kept.copy_(values)

    return put_back
