"""The GPU arrays that a callable holds, in its closure, its arguments or the globals that it names."""

import gc
from collections import deque
from collections.abc import Iterable
from types import CodeType, FunctionType, ModuleType

from adaptbench.frameworks.arrays import address_of

# The nearest objects come first. A large model has about this many, and a framework's registries have no end.
_MOST_OBJECTS = 20_000


def gpu_addresses_in(fn: object) -> frozenset[int]:
    found, seen, waiting = set(), {id(fn)}, deque([fn])
    while waiting and len(seen) < _MOST_OBJECTS:
        value = waiting.popleft()
        # Asked of the type, since a user's __getattr__ can do anything.
        if hasattr(type(value), "__cuda_array_interface__"):
            if getattr(value, "is_cuda", True) and (address := _address(value)):
                found.add(address)
            continue
        for part in _parts(value):
            if id(part) not in seen:
                seen.add(id(part))
                waiting.append(part)
    return frozenset(found)


def _address(array: object) -> int | None:
    try:
        return address_of(array)
    except (RuntimeError, TypeError):  # A sparse tensor has no one address, and JAX refuses some dtypes.
        return id(array)


def _parts(value: object) -> Iterable[object]:
    if isinstance(value, FunctionType):
        named = [value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__]
        return [value.__closure__, value.__defaults__, value.__kwdefaults__, *named]
    # A module's globals hold the rivals' arrays too.
    if isinstance(value, ModuleType | type) or (type(value) is dict and "__builtins__" in value):
        return ()
    return gc.get_referents(value)


def _names(code: CodeType) -> list[str]:
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part))
    return [*code.co_names, *inner]
