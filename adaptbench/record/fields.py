"""The kinds of value that the record is made of, with the limits that a file is held to."""

from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Annotated, Any, NotRequired, Required, Union, get_args, get_origin

from msgspec import Meta

# No measurement comes near this, and products of such numbers stay finite.
LARGEST_NUMBER = 1e60

Number = Annotated[float, Meta(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]
NonNegative = Annotated[float, Meta(ge=0, le=LARGEST_NUMBER)]
Count = Annotated[int, Meta(ge=0)]
Scalar = str | float | bool | None
# A TypedDict cannot say this: one fixed key, and others of the user's choosing.
Axes = Annotated[
    dict[str, Any],
    Meta(
        description="The benchmark's name as algo, and its axes.",
        extra_json_schema={
            "required": ["algo"],
            "properties": {"algo": {"type": "string"}},
            "additionalProperties": {"type": ["string", "number", "boolean", "null"]},
        },
    ),
]


def about(text: str) -> Meta:
    """A key's description in the published schema."""
    return Meta(description=text)


@dataclass(frozen=True, eq=False)
class Added:
    """Marks a key that older releases did not write. Loading their files sets it to `value`.

    A function gives the value from the object that lacks the key. A list or a dict needs one, too, or the
    objects would share it.
    """

    value: Any = None


def added_keys(record_type: Any) -> dict[str, Added]:
    return {
        key: mark
        for key, hint in record_type.__annotations__.items()
        for mark in getattr(hint, "__metadata__", ())
        if isinstance(mark, Added)
    }


@cache
def alternatives(hint: Any) -> list[tuple[Any, Meta]]:
    """Each plain type that a hint allows, with its limits."""
    origin, inner = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return [option for member in inner for option in alternatives(member)]
    if origin in (Annotated, Required, NotRequired):
        options = alternatives(inner[0])
        limited = origin is Annotated and len(options) == 1 and isinstance(inner[1], Meta)
        return [(inner[0], inner[1])] if limited else options
    return [(hint, Meta())]
