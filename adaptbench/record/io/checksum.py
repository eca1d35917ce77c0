"""A checksum of a run's values that no way of saving the JSON changes.

It hashes values and not text: keys are sorted, and every number is an IEEE double, so that key order,
white space, escapes, and `1.0` against `1` make no difference. Saved files depend on every byte of this
encoding, so it can change only with the format's version.
"""

import hashlib
import math
import struct
import sys
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

from adaptbench.record.io.encode import writable
from adaptbench.record.model import KINDS, Kind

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
    parts: list[bytes] = []
    _encode(value, parts)
    return hashlib.sha256(b"".join(parts)).digest()


def _encode(value: Any, parts: list[bytes]) -> None:
    kind = type(value)
    if kind is float or kind is int:
        # Adding 0.0 turns -0.0 into 0.0. NaN fails the comparison, and is written as null.
        parts.append(_double(b"d", value + 0.0) if abs(value) <= sys.float_info.max else b"n")
    elif kind is str:
        parts.append(_text(value))
    elif value is None:
        parts.append(b"n")
    elif kind is bool:
        parts.append(b"t" if value else b"f")
    elif kind is dict:
        parts.append(_sized(b"{", len(value)))
        for key, item in sorted(((_text(str(k)), v) for k, v in value.items()), key=itemgetter(0)):
            parts.append(key)
            _encode(item, parts)
    elif kind is list:
        _encode_list(value, parts)
    else:
        _encode(writable(value), parts)


def _encode_list(values: list[Any], parts: list[bytes]) -> None:
    """Samples are most of a file, so a list of finite numbers is packed in one call."""
    if not set(map(type, values)) <= {float} or not math.isfinite(sum(values)) or 0 in values:
        items: list[bytes] = []
        for value in values:
            _encode(value, items)
        if not all(len(item) == 9 and item[:1] == b"d" for item in items):
            parts += [_sized(b"[", len(values)), *items]
            return
        parts += [_sized(b"#", len(values)), *(item[1:] for item in items)]
        return
    parts += [_sized(b"#", len(values)), struct.pack(f"<{len(values)}d", *values)]


def _text(text: str) -> bytes:
    data = text.encode("utf-8", "backslashreplace")
    return _sized(b"s", len(data)) + data
