"""Hold a file to a JSON Schema, so that nothing further on meets a value of the wrong type.

This covers the few keywords that the project's schemas use. The `jsonschema` package would be one more
dependency, and checks each of a large run's millions of samples on its own.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from adaptbench.record.io.decode import Unreadable

Schema = dict[str, Any]

# No measurement comes near this, and products of such numbers stay finite.
LARGEST_NUMBER = 1e60

_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
}
_SPOKEN = {
    "object": "an object",
    "array": "an array",
    "string": "a string",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "null": "null",
}


class _Mismatch(Exception):
    def __init__(self, problem: str, path: str = "") -> None:
        self.problem = problem
        self.path = path


@cache
def record_schema() -> Schema:
    schema: Schema = json.loads((Path(__file__).parents[2] / "results" / "schema.json").read_bytes())
    return schema


def resolved(schema: Schema) -> Schema:
    return record_schema()["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def conform(value: Any, schema: Schema, path: str = "") -> None:
    """Raise Unreadable at the first value that does not fit. Where an integer is due, 1.0 becomes 1."""
    try:
        _check(value, schema)
    except _Mismatch as mismatch:
        raise Unreadable(f"{(path + mismatch.path).lstrip('.') or 'it'} {mismatch.problem}") from None


def object_of(required: str = "", **properties: Schema | str) -> Schema:
    """A short way to write a schema: `object_of("name", name="string", count="integer null")`."""
    return {
        "type": ["object"] if required else ["object", "null"],
        "required": required.split(),
        "properties": {key: _spelled_out(schema) for key, schema in properties.items()},
    }


def array_of(items: Schema | str, *, nullable: bool = False) -> Schema:
    return {"type": ["array", "null"] if nullable else ["array"], "items": _spelled_out(items)}


def _spelled_out(schema: Schema | str) -> Schema:
    return {"type": schema.split(), "minimum": 0} if isinstance(schema, str) else schema


def _check(value: Any, schema: Schema) -> Any:
    schema = resolved(schema)
    kind = _TYPES[type(value)]
    wanted = schema.get("type")
    if wanted is not None and kind not in wanted and not (kind == "integer" and "number" in wanted):
        if not (kind == "number" and "integer" in wanted and value.is_integer()):
            names = [wanted] if isinstance(wanted, str) else wanted
            raise _Mismatch(f"must be {' or '.join(map(_SPOKEN.__getitem__, names))}, not {_shown(value)}")
        value = int(value)
    if "enum" in schema and value not in schema["enum"]:
        raise _Mismatch(f"must be one of {', '.join(map(_shown, schema['enum']))}, not {_shown(value)}")
    if kind == "object":
        _check_object(value, schema)
    elif kind == "array":
        _check_array(value, schema)
    elif kind in ("number", "integer") and wanted and "string" not in wanted:  # An axis may be any number.
        if abs(value) > LARGEST_NUMBER:
            raise _Mismatch(f"is out of range: {value:g}")
        if value < schema.get("minimum", value):
            raise _Mismatch(f"must be at least {schema['minimum']}, not {value}")
    return value


def _check_object(value: dict[str, Any], schema: Schema) -> None:
    for key in schema.get("required", ()):
        if key not in value:
            raise _Mismatch("is missing", f".{key}")
    properties, others = schema.get("properties", {}), schema.get("additionalProperties")
    for key, item in value.items():
        if inner := properties.get(key, others):
            try:
                value[key] = _check(item, inner)
            except _Mismatch as mismatch:
                mismatch.path = f".{key[:60]}{mismatch.path}"
                raise


def _check_array(values: list[Any], schema: Schema) -> None:
    if not schema.get("minItems", 0) <= len(values) <= schema.get("maxItems", len(values)):
        raise _Mismatch(f"must have {schema['minItems']} elements, not {len(values)}")
    items = schema.get("items")
    if not items or not values or _all_fit(values, items):
        return
    for position, item in enumerate(values):
        try:
            values[position] = _check(item, items)
        except _Mismatch as mismatch:
            mismatch.path = f"[{position}]{mismatch.path}"
            raise


def _all_fit(values: list[Any], items: Schema) -> bool:
    """The quick way through an array of numbers."""
    wanted = items.get("type", ())
    allowed = {int, float} if "number" in wanted else {int} if "integer" in wanted else set()
    if not set(map(type, values)) <= allowed:
        return False
    return bool(min(values) >= items.get("minimum", -LARGEST_NUMBER) and max(values) <= LARGEST_NUMBER)


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return _SPOKEN[_TYPES[type(value)]]
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 40 else f"{text[:37]}..."
