"""The arrays that a callable holds: in its closure, its arguments, its object or the globals it names."""

import array
import gc
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from types import CodeType, FrameType, FunctionType, ModuleType, NoneType
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np

from adaptbench.checking.arrays import Array
from adaptbench.checking.views import bytes_of, is_array_type, view_of

# The nearest objects come first. A large model has about half as many, and a framework's registries no end.
_MOST_OBJECTS = 30_000
_SHORTEST_DATA = 32  # A shorter list of numbers is more likely a shape or a tally than an input.
_SCALARS = (int, float, complex, str, bytes)
# These lead to everything in the process, and to no input.
_DEAD_ENDS = ("adaptbench.measuring", "_pytest", "logging", "threading", "triton.runtime", "triton.compiler")

_Role = Literal["array", "function", "class", "library's", "user's", None]
_ROLES: "WeakKeyDictionary[type, _Role]" = WeakKeyDictionary()  # A local class may hold arrays.


@dataclass
class Held:
    arrays: list[Array] = field(default_factory=list)
    lists: list[Any] = field(default_factory=list)  # Python's own sequences of numbers or text
    leaves: list[Any] = field(default_factory=list)  # PyTorch's tensors that gather a gradient


def held_by(*roots: object) -> Held:
    held, level = Held(), list(roots)
    seen: set[int] = set()
    while level and (room := _MOST_OBJECTS - len(seen)) > 0:
        below: list[object] = []
        for value in level[:room]:
            if id(value) not in seen:
                seen.add(id(value))
                below += [part for part in _parts(value, held) if _role(type(part))]
        level = below
    held.arrays = list(dict.fromkeys(held.arrays))
    return held


def gpu_addresses_in(fn: object) -> frozenset[int]:
    return frozenset(found.address for found in held_by(fn).arrays if found.on_gpu)


def _find_role(kind: type) -> _Role:
    module = str(getattr(kind, "__module__", ""))
    if issubclass(kind, (*_SCALARS, NoneType, ModuleType, CodeType, FrameType)) or module.startswith(
        _DEAD_ENDS
    ):
        return None
    if is_array_type(kind):
        return "array"
    if kind is FunctionType:
        return "function"
    return "class" if issubclass(kind, type) else "user's" if is_users(module) else "library's"


def _role(kind: type) -> _Role:
    try:
        return _ROLES[kind]
    except KeyError:
        return _ROLES.setdefault(kind, _find_role(kind))


def _is_datum(item: object) -> bool:
    return isinstance(item, (*_SCALARS, np.generic)) or (
        type(item) is tuple and bool(item) and _is_datum(item[0])
    )


def _parts(value: Any, held: Held) -> Iterable[object]:
    role, kind = _role(type(value)), type(value)
    if role == "array":
        return _take(value, held)
    if role == "function":
        named = (names[name] for names, name in names_in_globals(value))
        return [value.__closure__, value.__defaults__, value.__kwdefaults__, *named]
    if role == "class":
        return [*vars(value).values(), *value.__bases__] if _role(value) == "user's" else ()
    if kind in (list, bytearray, array.array) and len(value) >= _SHORTEST_DATA and _is_datum(value[0]):
        held.lists.append(value)
        return ()
    # A module's globals hold the rivals' arrays too.
    if kind in (dict, set, tuple, list) and (
        len(value) > _MOST_OBJECTS or (kind is dict and "__builtins__" in value)
    ):
        return ()
    return gc.get_referents(value) if role else ()


def _take(value: Any, held: Held) -> Iterable[object]:
    """Returns what lies in it: a gradient, or the plain tensors in a quantized or sharded one."""
    found = None
    with suppress(Exception):  # as for a tensor whose memory has been taken back
        found = view_of(value) or bytes_of(value)
    if found and found.size:
        held.arrays.append(found)
    if getattr(value, "requires_grad", False) and value.is_leaf:
        held.leaves.append(value)
        return [value.grad]
    return () if found else getattr(value, "__dict__", {}).values()


def names_in_globals(function: FunctionType) -> list[tuple[dict[str, Any], str]]:
    """Its own, and those of the user's other modules that it reaches as `module.name`."""
    if not is_users(function.__globals__.get("__name__")):
        return []
    own, names = function.__globals__, _names(function.__code__)
    named = [own[name] for name in names if name in own]
    modules = [vars(value) for value in named if isinstance(value, ModuleType) and is_users(value.__name__)]
    return [(module, name) for module in (own, *modules) for name in names if name in module]


def _names(code: CodeType) -> list[str]:
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part))
    return [*code.co_names, *inner]


def is_users(module: object) -> bool:
    root = str(module).partition(".")[0]
    if root in sys.stdlib_module_names:
        return False
    if root == "adaptbench":
        return str(module).startswith("adaptbench.builtin")
    return "-packages/" not in str(getattr(sys.modules.get(root), "__file__", ""))
