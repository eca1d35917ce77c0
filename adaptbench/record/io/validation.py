"""Hold a file's values to their types, so that nothing further on meets a value of the wrong type."""

from typing import Any

import msgspec

from adaptbench.record.io.decode import Unreadable

# Past this, a float that looks whole may have been rounded, so it is no count.
_MOST_EXACT = 2**53


def conform(value: Any, hint: Any, path: str = "") -> Any:
    """The value itself, unknown keys and all. Raises Unreadable."""
    try:
        msgspec.convert(value, hint)
    except msgspec.ValidationError:
        value = _with_integers(value)
        try:
            msgspec.convert(value, hint)
        except msgspec.ValidationError as error:
            cause, _, inside = str(error).partition(" - at `$")
            place = (path + inside.removesuffix("`")).lstrip(".") or "its top level"
            raise Unreadable(f"at {place}, {cause[0].lower()}{cause[1:200]}") from None
    return value


def _with_integers(value: Any) -> Any:
    """Some programs save 1 as 1.0. msgspec's lax mode takes that, but also "1". It changes `value` itself."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            value[key] = _with_integers(value[key])
    elif isinstance(value, float) and value.is_integer() and abs(value) <= _MOST_EXACT:
        return int(value)
    return value
