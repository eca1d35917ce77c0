"""UTF-8 text to JSON values, within limits, with the cause of any failure.

orjson does not read here: it first builds a tree of its own, and crashes where memory runs out.
"""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from typing import Any

import msgspec

from adaptbench.record.io.decode import Unreadable
from adaptbench.record.io.encode import writable

MAX_DEPTH = 64
# A short value takes far more memory than text, so the size limit alone does not bound the memory.
MAX_VALUES = 60_000_000
MAX_CONTAINERS = 10_000_000

_PIECE = 1 << 20
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEP = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_HUGE_INTEGER = b"0" * 40  # msgspec would keep it whole, and it might not fit a float.
# C++ and Python print these where JSON has no number.
_NOT_A_NUMBER = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)|-?\b(?:nan(?:\(ind\))?|NaN|Infinity|inf)(?!\w)')


def compacted(data: bytes) -> bytes | None:
    """Regular JSON without its white space, which is most of a saved file. None for any other text."""
    try:
        data = msgspec.json.format(data, indent=-1)
    except (msgspec.DecodeError, RecursionError):
        return None
    pieces = (data[at : at + _PIECE + len(_HUGE_INTEGER)] for at in range(0, len(data), _PIECE))
    return None if any(_HUGE_INTEGER in piece.translate(_AS_ZEROS) for piece in pieces) else data


def parse(data: bytes, read_result: Callable[[msgspec.Raw], Any] | None = None) -> Any:
    """The value of what `compacted` gave. Each of its specializations is left to `read_result`, if given."""
    _check_structure(data)
    with suppress(msgspec.DecodeError):  # such as a number out of range
        if read_result is not None:
            with suppress(msgspec.ValidationError, KeyError):  # It has another shape.
                parts = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
                results = msgspec.json.decode(parts.pop("specializations"), type=list[msgspec.Raw])
                value = {key: msgspec.json.decode(text) for key, text in parts.items()}
                return value | {"specializations": list(map(read_result, results))}
        return msgspec.json.decode(data)
    return parse_leniently(data)


def _check_structure(data: bytes) -> bool:
    """Hold the text to the limits before anything is built. Return whether every bracket is closed."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    if data.count(b",") > MAX_VALUES:
        raise Unreadable(f"it is too large: it holds more than {MAX_VALUES:,} values")
    # Most strings hold no bracket, and dropping those first keeps the split small.
    skeleton = data.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    too_many = (
        skeleton.count(b"[") + skeleton.count(b"{") > MAX_CONTAINERS or len(skeleton) > 4 * MAX_CONTAINERS
    )
    brackets = b"".join((skeleton[:MAX_CONTAINERS] if too_many else skeleton).split(b'"')[::2])
    if max(accumulate(map(_STEP.__getitem__, brackets)), default=0) > MAX_DEPTH:
        raise Unreadable(f"it is nested too deeply: the limit is a depth of {MAX_DEPTH}")
    if too_many:
        raise Unreadable(f"it is too large: it holds more than {MAX_CONTAINERS:,} objects and arrays")
    return brackets.count(b"[") + brackets.count(b"{") <= brackets.count(b"]") + brackets.count(b"}")


def parse_leniently(data: bytes) -> Any:
    """Also take NaN, which becomes null, lone surrogates, and the end-of-file marks of DOS tools."""
    closed = _check_structure(data)
    text = _NOT_A_NUMBER.sub(lambda match: match[1] or "null", data.decode())
    text = text.rstrip("\x1a\0 \t\r\n")
    try:
        return writable(json.loads(text, parse_float=_finite))
    except json.JSONDecodeError as error:
        if not closed and (error.pos >= len(text) - 16 or error.msg.startswith("Unterminated")):
            raise _truncated() from None
        seen = text[error.pos : error.pos + 30].split("\n")[0]
        where = f"line {error.lineno}, column {error.colno} ({seen!r})"
        if error.msg == "Extra data":
            raise Unreadable(f"more follows the end of the JSON at {where}. A file holds one run") from None
        raise Unreadable(
            f"it is not valid JSON at {where}: {error.msg.lower().removesuffix(' at')}"
        ) from None
    except (ValueError, TypeError, RecursionError):
        raise Unreadable("it is not valid JSON: a number or a nesting in it is out of range") from None


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


def _truncated() -> Unreadable:
    return Unreadable("it is truncated: the JSON ends before its brackets are closed")
