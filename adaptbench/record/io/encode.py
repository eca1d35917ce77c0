"""JSON values to bytes."""

import sys
from collections.abc import Mapping
from typing import Any

import orjson

_INTEGERS = range(-(1 << 63), 1 << 64)


def dumps(value: Any, indent: int = 0) -> bytes:
    """UTF-8 JSON with no final newline. An indent of 0 is one line, and NaN and infinity become null."""
    option = orjson.OPT_INDENT_2 if indent else 0
    try:
        data = orjson.dumps(value, option=option)
    except TypeError:
        data = orjson.dumps(writable(value), option=option)
    if indent in (0, 2):
        return data
    # orjson indents by two only. Strings hold no raw newline, so spaces after one are always indent.
    return _reindent(data, indent)


def _reindent(data: bytes, indent: int) -> bytes:
    depth = 0
    while b"\n" + b"  " * (depth + 1) in data:
        depth += 1
    # Deepest first, through tabs, which JSON text cannot hold either. This is far quicker than a regex.
    for level in range(depth, 0, -1):
        data = data.replace(b"\n" + b"  " * level, b"\n" + b"\t" * level)
    return data.replace(b"\t", b" " * indent)


def writable(value: Any) -> Any:
    """The nearest value that JSON can hold: lone surrogates are spelled out and huge integers are floats."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str.encode(value, "utf-8", "backslashreplace").decode()
    if isinstance(value, int):
        if int(value) in _INTEGERS:
            return int(value)
        return float(value) if abs(value) <= sys.float_info.max else None
    if isinstance(value, float):
        return float(value)
    if isinstance(value, Mapping):
        return {writable(str(key)): writable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [writable(item) for item in value]
    if hasattr(value, "tolist"):  # NumPy's scalars and arrays
        return writable(value.tolist())
    raise TypeError(f"{type(value).__name__} is not a JSON value")
