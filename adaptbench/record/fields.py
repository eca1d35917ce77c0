"""The kinds of value that the record is made of, with the limits that a file is held to."""

from typing import Annotated, Any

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
