"""--axis NAME=VALUES: lists, ranges of powers of two, and declared values picked by name."""

import ast
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from adaptbench.errors import UsageError
from adaptbench.suite.axes import AxisValue, some
from adaptbench.suite.naming import axis_label

_POWER = re.compile(r"2(?:\^|\*\*)([0-9]{1,3})")
_RANGE = re.compile(r"([-0-9^*_]+) *\.\. *([-0-9^*_]+)")
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}


def parse_overrides(texts: Sequence[str]) -> dict[str, list[str]]:
    """Each axis's values as words, ranges expanded. An axis given twice gets both lists."""
    overrides: dict[str, list[str]] = {}
    for text in texts:
        name, _, values = text.partition("=")
        words = _split(values)
        if not name.strip() or not all(words):
            raise UsageError(
                f"--axis must be NAME=VALUES, such as n=1024,4096 or n=2^10..2^20, not {text!r}."
            )
        overrides.setdefault(name.strip(), []).extend(item for word in words for item in _expand(word))
    return overrides


def override(declared: tuple[AxisValue, ...], words: Sequence[str]) -> tuple[AxisValue, ...]:
    """The values that `words` stand for: declared ones by name, or new ones of the declared type."""
    by_name = {str(item.label): item for item in declared}
    by_name = {name.replace(" ", ""): item for name, item in by_name.items()} | by_name
    kinds = {type(item.value) for item in declared}
    readers = [read for kind, read in _READERS if kind in kinds]
    readers += [_numpy_reader(kind) for kind in sorted(kinds, key=str) if _is_numpy_number(kind)]

    chosen: dict[str, AxisValue] = {}
    for word in words:
        item = by_name.get(word) or by_name.get(word.replace(" ", "")) or _read(word, readers)
        if item is None:
            names = some(str(item.label) for item in declared)
            item = AxisValue(None, word, f"it takes {'values like' if readers else 'one of'} {names}")
        name = str(item.label)
        chosen.setdefault(name, by_name.get(name, item))
    return tuple(chosen.values())


def whole_number(word: str) -> int:
    """1024, 2^10, 2**10, 0x400 or 1e3."""
    if power := _POWER.fullmatch(word):
        return 1 << int(power[1])
    try:
        return int(word, 16 if word.lower().startswith("0x") else 10)
    except ValueError:
        number = float(word)
        if not number.is_integer() or abs(number) > 1 << 53:
            raise
        return int(number)


def _split(text: str) -> list[str]:
    """Split at the commas outside brackets."""
    words, start, depth = [], 0, 0
    for place, character in enumerate(text):
        depth = max(0, depth + (character in "([{") - (character in ")]}"))
        if character == "," and depth == 0:
            words.append(text[start:place].strip())
            start = place + 1
    return [*words, text[start:].strip()]


def _expand(word: str) -> list[str]:
    match = _RANGE.fullmatch(word)
    if not match:
        return [word]
    try:
        low, high = whole_number(match[1]), whole_number(match[2])
    except ValueError:
        low = high = 0
    if not 0 < low <= high or low.bit_count() != 1 or high.bit_count() != 1:
        raise UsageError(
            f"--axis: a range doubles from one power of two up to another, as 2^10..2^20 or 1024..65536, "
            f"which {word} does not. List other values with commas."
        )
    return [str(1 << power) for power in range(low.bit_length() - 1, high.bit_length())]


def _read(word: str, readers: Sequence[Callable[[str], Any]]) -> AxisValue | None:
    for read in readers:
        try:
            value = read(word)
        except (ValueError, KeyError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
            continue
        return AxisValue(value, axis_label(value))
    return None


def _real_number(word: str) -> float:
    number = float(whole_number(word) if _POWER.fullmatch(word) else word)
    if not math.isfinite(number):
        raise ValueError(word)
    return number


def _literal(kind: type) -> Callable[[str], Any]:
    def read(word: str) -> Any:
        value = _CONSTANTS[word.lower()] if word.lower() in _CONSTANTS else ast.literal_eval(word)
        if type(value) is not kind:
            raise ValueError(word)
        return value

    return read


def _is_numpy_number(kind: type) -> bool:
    return kind.__module__ == "numpy" and kind.__name__.startswith(("int", "uint", "float"))


def _numpy_reader(kind: type) -> Callable[[str], Any]:
    read = _real_number if kind.__name__.startswith("float") else whole_number
    return lambda word: kind(read(word))


# From the narrowest, for an axis of mixed types.
_READERS: list[tuple[type, Callable[[str], Any]]] = [
    *((kind, _literal(kind)) for kind in (type(None), bool, tuple, list)),
    (int, whole_number),
    (float, _real_number),
    (str, str),
]
