"""Parsers for settings' values.

Each takes a flag's text or a Python or TOML value, returns the canonical value (which it accepts again),
and raises ValueError with the end of the sentence '<setting> must be ...'.
"""

import math
import numbers
import os
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from adaptbench.errors import UsageError, did_you_mean

Parser = Callable[[Any], Any]

_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(b|kib|mib|gib|tib)?", re.IGNORECASE)
_UNIT_BYTES = {"b": 1, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40}
_LARGEST_INTEGER = (1 << 63) - 1
_LARGEST_NUMBER = 1e9


def parse(name: str, parser: Parser, value: Any) -> Any:
    """Apply a parser, and turn its complaint into a whole message."""
    try:
        return parser(value)
    except ValueError as error:
        wanted, *hint = error.args
        raise UsageError(f"{name} must be {wanted}, not {value!r}.{''.join(hint)}") from None


def boolean(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def number(low: float, high: float = _LARGEST_NUMBER, *, inclusive: bool = True) -> Parser:
    wanted = f"a number of at least {low:g}" if inclusive else f"a number above {low:g}"

    def parse(value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
            raise ValueError(wanted)
        try:
            parsed = float(value)
        except (ValueError, OverflowError):
            raise ValueError(wanted) from None
        if math.isnan(parsed) or parsed < low or (parsed == low and not inclusive):
            raise ValueError(wanted)
        if parsed > high:
            raise ValueError(f"at most {high:g}")
        return parsed

    return parse


def integer(low: int, high: int = _LARGEST_INTEGER) -> Parser:
    wanted = f"a whole number of at least {low}"

    def parse(value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, str | numbers.Integral):
            raise ValueError(wanted)
        try:
            parsed = int(value)
        except ValueError:
            raise ValueError(wanted) from None
        if parsed < low:
            raise ValueError(wanted)
        if parsed > high:
            raise ValueError(f"at most {high}")
        return parsed

    return parse


def choice(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise ValueError(f"one of {', '.join(choices)}", did_you_mean(str(value), choices))
        return value

    return parse


def size(value: Any) -> int:
    match = _SIZE.fullmatch(str(value).strip())
    count = int(Fraction(match[1]) * _UNIT_BYTES[(match[2] or "b").lower()]) if match else 0
    if not 0 < count <= _LARGEST_INTEGER:
        raise ValueError("a positive number of bytes, KiB, MiB or GiB, such as 128MiB")
    return count


def path(value: Any) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text or "\0" in text:
        raise ValueError("a path")
    return text


def regex(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("a regular expression")
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"a valid regular expression ({error})") from None
    return value


def strings(value: Any) -> tuple[str, ...]:
    values = (value,) if isinstance(value, str) else value
    if not isinstance(values, list | tuple) or not all(isinstance(item, str) and item for item in values):
        raise ValueError("a string or a list of strings")
    return tuple(values)


def devices(value: Any) -> str:
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value).replace(" ", "")
    if text == "all":
        return text
    if re.fullmatch(r"[0-9]{1,4}(,[0-9]{1,4})*", text):
        ordinals = [str(int(part)) for part in text.split(",")]
        if len(set(ordinals)) == len(ordinals):
            return ",".join(ordinals)
    raise ValueError("'all' or distinct CUDA device numbers, such as 0,1")


def shard(value: Any) -> str:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", str(value))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError("I/N with I from 1 to N, such as 2/4")
    return f"{int(match[1])}/{int(match[2])}"


def clock(value: Any) -> str | int:
    if value in ("base", "max"):
        return str(value)
    try:
        return int(integer(1, 100_000)(value))
    except ValueError:
        raise ValueError("a clock in MHz, 'base' or 'max'") from None


def is_address(text: str) -> bool:
    """Whether it is meant as a network address, and not as a path."""
    return re.fullmatch(r"\w+://.*|[^/]*:[0-9]+", text) is not None
