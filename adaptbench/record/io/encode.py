"""JSON values to bytes."""

import sys
from collections.abc import Mapping
from typing import Any

import msgspec
import orjson

_INTEGERS = range(-(1 << 63), 1 << 64)


def dumps(value: Any, indent: int = 0) -> bytes:
    """UTF-8 JSON with no final newline. An indent of 0 is one line, and NaN and infinity become null."""
    try:
        data = orjson.dumps(value)
    except TypeError:
        data = orjson.dumps(writable(value))
    return indented(data, indent)


def indented(data: bytes, indent: int) -> bytes:
    return msgspec.json.format(data, indent=indent) if indent else data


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
        return {writable(k if isinstance(k, str) else str(k)): writable(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [writable(item) for item in value]
    if hasattr(value, "tolist"):  # NumPy's scalars and arrays
        return writable(value.tolist())
    raise TypeError(f"{type(value).__name__} is not a JSON value")
