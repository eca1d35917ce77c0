"""Names for axis values: readable, and the same in every process."""

import dataclasses
import enum
import functools
import hashlib
import math
import os
import re
import sys
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from adaptbench.record.redaction import redacted_label

Scalar = str | int | float | bool | None

_JSON_INTEGERS = range(-(1 << 63), 1 << 64)
_LONGEST_DESCRIPTION = 100
_DEEPEST = 6
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}", re.IGNORECASE)


def encodable(text: str) -> str:
    """`text` with its lone surrogates, which JSON files cannot hold, as escapes."""
    return text.encode("utf-8", "backslashreplace").decode()


def axis_label(value: object) -> Scalar:
    """As it goes into names, and so into whatever is shared."""
    return redacted_label(label(value))


def label(value: object, depth: int = 0) -> Scalar:
    """The JSON scalar that stands for `value` in a record's meta: itself if it is one, else its name."""
    if isinstance(value, enum.Enum):  # before int and str, which an enum may also be
        return label(value.name or value.value, depth + 1)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, int):
        if int(value) in _JSON_INTEGERS:
            return int(value)
        # Python refuses to write a very long integer in decimal.
        return _shortened(str(int(value)) if value.bit_length() < 2000 else hex(value))
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.generic) and value.dtype.kind in "biuf":
        # Through its text, so that float32(0.1) is 0.1 and not 0.10000000149.
        return label(float(str(value)) if value.dtype.kind == "f" else value.item())
    if depth > _DEEPEST:
        return "..."
    try:
        text = _describe(value, depth + 1)
    except Exception:  # a repr or a property of the user's that fails
        text = type(value).__name__
    return _shortened(encodable(text))


def _describe(value: Any, depth: int) -> str:
    def listed(values: Iterable[object]) -> list[str]:
        return [str(label(item, depth)) for item in values]

    def call(name: object, args: Iterable[object], keywords: Mapping[str, object]) -> str:
        named = [f"{key}={label(item, depth)}" for key, item in keywords.items()]
        return f"{name}({', '.join(listed(args) + named)})"

    kind = type(value)
    if isinstance(value, functools.partial):
        return call(label(value.func, depth), value.args, value.keywords)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return call(kind.__name__, (), dict(zip(value._fields, value, strict=True)))
    if isinstance(value, tuple):
        return call("", value, {})
    if isinstance(value, list):
        return f"[{', '.join(listed(value))}]"
    if isinstance(value, set | frozenset):  # their order changes with the process's hash seed
        return "{" + ", ".join(sorted(listed(value))) + "}"
    if isinstance(value, Mapping):
        pairs = zip(listed(value), listed(value.values()), strict=True)
        return "{" + ", ".join(sorted(f"{key}: {item}" for key, item in pairs)) + "}"
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(name := getattr(value, "__name__", None), str):
        return name.strip("<>")
    if dataclasses.is_dataclass(kind) and kind.__str__ is object.__str__:
        return call(
            kind.__name__, (), {f.name: getattr(value, f.name) for f in dataclasses.fields(kind) if f.repr}
        )
    if isinstance(value, SimpleNamespace):
        return call("", (), vars(value))
    if hasattr(value, "dtype") and len(getattr(value, "shape", ())) > 0:
        # Not an array's contents: they are long, often random, and may be on the GPU.
        return f"{label(value.dtype, depth)}[{'x'.join(map(str, value.shape))}]"
    text = " ".join(str(value).split())
    if kind.__module__ == "torch":
        text = text.removeprefix("torch.")
    return kind.__name__ if not text or _ADDRESS.search(text) else text


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_DESCRIPTION:
        return text
    return f"{text[: _LONGEST_DESCRIPTION - 11]}...{hashlib.sha256(text.encode()).hexdigest()[:8]}"
