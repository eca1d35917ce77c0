"""Hold a file's values to their types, so that nothing further on meets a value of the wrong type.

msgspec judges. Only where it refuses do we walk down to the value at fault, to name it in a file's terms.
"""

import json
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin, is_typeddict

import msgspec

from adaptbench.record.fields import LARGEST_NUMBER
from adaptbench.record.io.decode import Unreadable

_SPOKEN = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    NoneType: "null",
}


def conform(value: Any, hint: Any, path: str = "") -> Any:
    """The value itself, unknown keys and all, with 1.0 as 1 where an integer is due. Raises Unreadable."""
    if _fits(value, hint):
        return value
    options = alternatives(hint)
    for option, limits in options:
        if isinstance(value, dict) and _json_type(option) is dict:
            return _conform_object(value, option, path)
        if isinstance(value, list) and _json_type(option) is list:
            if limits.min_length not in (None, len(value)):
                raise Unreadable(f"{path} must have {limits.min_length} elements, not {len(value)}")
            return [conform(item, get_args(option)[0], f"{path}[{at}]") for at, item in enumerate(value)]
        if type(value) in (int, float) and option in (int, float):
            if abs(value) > LARGEST_NUMBER:
                raise Unreadable(f"{path} is out of range: {value:g}")
            if limits.ge is not None and value < limits.ge:
                raise Unreadable(f"{path} must be at least {limits.ge}, not {value}")
    if isinstance(value, float) and value.is_integer() and _fits(int(value), hint):
        return int(value)
    wanted = " or ".join(_spoken(option) for option, _ in options)
    raise Unreadable(f"{path or 'it'} must be {wanted}, not {_shown(value)}")


@cache
def alternatives(hint: Any) -> list[tuple[Any, msgspec.Meta]]:
    """Each plain type that a hint allows, with its limits."""
    origin, inner = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return [option for member in inner for option in alternatives(member)]
    if origin in (Annotated, Required, NotRequired):
        options = alternatives(inner[0])
        return [(inner[0], inner[1])] if origin is Annotated and len(options) == 1 else options
    return [(hint, msgspec.Meta())]


def _conform_object(value: dict[str, Any], option: Any, path: str) -> dict[str, Any]:
    hints = option.__annotations__ if is_typeddict(option) else dict.fromkeys(value, get_args(option)[1])
    for key, hint in hints.items():
        place = f"{path}.{key[:60]}".lstrip(".")
        if key in value:
            bare = get_args(hint)[0] if get_origin(hint) in (Required, NotRequired) else hint
            value[key] = conform(value[key], bare, place)
        elif key in option.__required_keys__:
            raise Unreadable(f"{place} is missing")
    return value


def _fits(value: Any, hint: Any) -> bool:
    try:
        msgspec.convert(value, hint)
    except msgspec.ValidationError:
        return False
    return True


def _json_type(option: Any) -> Any:
    return dict if is_typeddict(option) else get_origin(option) or option


def _spoken(option: Any) -> str:
    if get_origin(option) is Literal:
        return f"one of {', '.join(map(_shown, get_args(option)))}"
    return _SPOKEN[_json_type(option)]


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return _SPOKEN[type(value)]
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 40 else f"{text[:37]}..."
