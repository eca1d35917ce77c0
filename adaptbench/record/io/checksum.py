"""A checksum of a run's values that no way of saving the JSON changes.

It hashes values and not text: keys are sorted, and every number is an IEEE double, so that key order,
white space, escapes, and `1.0` against `1` make no difference. Saved files depend on every byte of this
encoding, so it can change only with the format's version.
"""

import hashlib
import math
import struct
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from adaptbench.record.io.abridged import Abridged
from adaptbench.record.io.encode import writable
from adaptbench.record.model import KINDS, Kind

_LARGEST = sys.float_info.max
_NUMBERS = frozenset((float, int))
_double = struct.Struct("<cd").pack
_sized = struct.Struct("<cQ").pack


def checksum(document: Mapping[str, Any]) -> str:
    """The value that `context.adaptbench.checksum` should have."""
    digests = {kind: [digest(entry) for entry in document[kind]] for kind in KINDS}
    return combine(document["context"], document["summary"], digests)


def combine(
    context: Mapping[str, Any], summary: Mapping[str, Any], digests: Mapping[Kind, Sequence[bytes]]
) -> str:
    """The checksum from the entries' digests, in the file's order, for a writer that does not keep them."""
    unsigned = {**context, "adaptbench": {**context["adaptbench"], "checksum": None}}
    whole = hashlib.sha256(digest(unsigned) + digest(summary))
    for kind in KINDS:
        entries = digests.get(kind, ())
        whole.update(_sized(b"[", len(entries)) + b"".join(entries))
    return f"sha256:{whole.hexdigest()}"


def digest(value: Any) -> bytes:
    """The SHA-256 of one JSON value, as `encode.dumps` would write it."""
    if isinstance(value, Abridged):
        return value.digest
    parts: list[bytes] = []
    _encode([(b"", 0)], [value], parts)
    return hashlib.sha256(b"".join(parts)).digest()


def _encode(fields: Iterable[tuple[bytes, Any]], container: Any, parts: list[bytes]) -> None:
    """Each field is the bytes before a value, and its key. A call for each value would double the time."""
    for label, key in fields:
        value = container[key]
        kind = type(value)
        if value is None:
            parts += label, b"n"
        elif kind is float or kind is int:
            # Adding 0.0 turns -0.0 into 0.0. NaN fails the comparison, and is written as null.
            parts += label, _double(b"d", value + 0.0) if -_LARGEST <= value <= _LARGEST else b"n"
        elif kind is str:
            parts += label, _text(value)
        elif kind is bool:
            parts += label, b"t" if value else b"f"
        elif kind is dict:
            parts += label, _sized(b"{", len(value))
            if (inner := _fields(tuple(value))) is None:
                value = writable(value)
                inner = _fields(tuple(value)) or []
            _encode(inner, value, parts)
        elif kind is list:
            parts += label, _list(value)
        else:
            _encode([(label, 0)], [writable(value)], parts)


@lru_cache(maxsize=1024)
def _fields(keys: tuple[Any, ...]) -> list[tuple[bytes, str]] | None:
    """In their order. None unless all are text, since a cache takes 1 and True for the same."""
    return sorted((_text(key), key) for key in keys) if all(isinstance(key, str) for key in keys) else None


def _list(values: list[Any]) -> bytes:
    """Samples are most of a file, so a list of finite numbers is packed in one call."""
    count = len(values)
    with suppress(OverflowError):
        if _NUMBERS.issuperset(map(type, values)) and all(values) and math.isfinite(sum(values, 0.0)):
            return struct.pack(f"<cQ{count}d", b"#", count, *values)
    parts: list[bytes] = []
    _encode(((b"", at) for at in range(count)), values, parts)
    items = list(filter(None, parts))
    if all(len(item) == 9 and item[:1] == b"d" for item in items):
        return _sized(b"#", count) + b"".join(item[1:] for item in items)
    return _sized(b"[", count) + b"".join(items)


@lru_cache(maxsize=256)
def _text(text: str) -> bytes:
    data = text.encode("utf-8", "backslashreplace")
    return _sized(b"s", len(data)) + data
