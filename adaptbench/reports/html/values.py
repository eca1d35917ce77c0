"""Record values, made small and safe for the page."""

import json
import math
from typing import Any

from adaptbench.text import plain, plain_lines

_PROSE = frozenset({"error", "message", "reason", "traceback"})
_EXACT_INTEGERS = 2**53  # in JavaScript


def compact(value: Any) -> Any:
    """A copy with control characters made visible, and no keys that hold null. Only the page rounds."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str):
        return plain(value)
    if isinstance(value, list | tuple):
        return [compact(item) for item in value]
    if isinstance(value, dict):
        copied = {key: _prose(item) if key in _PROSE else compact(item) for key, item in value.items()}
        return {plain(key): item for key, item in copied.items() if item is not None and item != {}}
    if isinstance(value, int) and abs(value) > _EXACT_INTEGERS:
        return float(value) if value.bit_length() < 1024 else None
    return value


def _prose(value: Any) -> Any:
    return "\n".join(plain_lines(value)) if isinstance(value, str) else compact(value)


def as_text(value: Any) -> str:
    """A setting or an axis value as people write it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
