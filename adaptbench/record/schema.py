"""The published JSON Schema, from the record's types. Run this module to rewrite it."""

import json
import re
from pathlib import Path
from typing import Any

import msgspec

from adaptbench.record import capture_model, context_model, model
from adaptbench.record.fields import LARGEST_NUMBER, added_keys

PATH = Path(__file__).parents[1] / "record" / "schema.json"


def schema_text() -> str:
    definitions = msgspec.json.schema(model.RunRecord)["$defs"]
    for name, definition in definitions.items():
        added = added_keys((vars(capture_model) | vars(context_model) | vars(model))[name])
        definition["required"] = [key for key in definition["required"] if key not in added]
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "adaptbench results, format version 1",
        **_published(definitions.pop("RunRecord")),
        "$defs": {_public_name(name): _published(definitions[name]) for name in sorted(definitions)},
    }
    return _laid_out(schema) + "\n"


def _public_name(name: str) -> str:
    """Other schemas may refer to these, as in `#/$defs/specialization`."""
    stem = "Specialization" if name == "ResultRecord" else name.removesuffix("Record")
    return re.sub(r"(?<!^)(?=[A-Z])", "_", stem).lower()


def _published(value: Any) -> Any:
    """Without the classes' names, and without the size limit, which is this reader's own."""
    if isinstance(value, str) and value.startswith("#/$defs/"):
        return "#/$defs/" + _public_name(value.removeprefix("#/$defs/"))
    if isinstance(value, list):
        return [_published(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _published(item)
        for key, item in value.items()
        if item not in (LARGEST_NUMBER, -LARGEST_NUMBER) and not (key == "title" and isinstance(item, str))
    }


def _laid_out(value: Any, margin: str = "", parent: str = "") -> str:
    """One line for each of the record's keys."""
    if not isinstance(value, dict):
        return json.dumps(value)
    inner = margin + "  "
    lines = (
        f'{inner}"{key}": {json.dumps(item) if parent == "properties" else _laid_out(item, inner, key)}'
        for key, item in value.items()
    )
    return "{\n" + ",\n".join(lines) + f"\n{margin}}}"


if __name__ == "__main__":
    PATH.write_text(schema_text())
