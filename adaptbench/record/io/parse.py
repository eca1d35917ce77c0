"""UTF-8 text to JSON values, within limits, with the cause of any failure."""

import codecs
import json
import re
from itertools import accumulate
from typing import Any

import orjson

from adaptbench.record.io.decode import Unreadable
from adaptbench.record.io.encode import dumps

MAX_DEPTH = 64
# A short value takes far more memory than text, so the size limit alone does not bound the memory.
MAX_VALUES = 60_000_000
MAX_CONTAINERS = 10_000_000

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEP = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
# C++ and Python print these where JSON has no number.
_NOT_A_NUMBER = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)|-?\b(?:nan(?:\(ind\))?|NaN|Infinity|inf)(?!\w)')


def parse(data: bytes) -> Any:
    closed = _check_structure(data)
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError as error:
        if not closed and (error.pos >= len(error.doc.rstrip()) - 16 or "end of data" in error.msg):
            raise _truncated() from None
    return _parse_leniently(data, closed)


def is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or codecs.getincrementaldecoder("utf-8")().decode(data) is not None
    except UnicodeDecodeError:
        return False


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


def _parse_leniently(data: bytes, closed: bool) -> Any:
    """Also take NaN, which becomes null, lone surrogates, and the end-of-file marks of DOS tools."""
    text = _NOT_A_NUMBER.sub(lambda match: match[1] or "null", data.decode(errors="replace"))
    text = text.rstrip("\x1a\0 \t\r\n")
    try:
        return orjson.loads(dumps(json.loads(text)))
    except json.JSONDecodeError as error:
        if not closed and error.pos >= len(text) - 16:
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


def _truncated() -> Unreadable:
    return Unreadable("it is truncated: the JSON ends before its brackets are closed")
