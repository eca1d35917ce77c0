"""Our own files: their version, their shape and their checksum."""

from collections import Counter
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

from adaptbench.record.io.checksum import KINDS, checksum
from adaptbench.record.io.decode import Unreadable
from adaptbench.record.io.shape import Schema, array_of, conform, object_of, record_schema
from adaptbench.record.warning import ResultWarning
from adaptbench.settings import DECLARATIONS, Settings

_VERSION = object_of("format_version", format_version={"type": "integer", "minimum": 1})
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}


def recognizes(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("context"), dict)
        and "adaptbench" in value["context"]
    )


def check(document: dict[str, Any]) -> None:
    context = document["context"]
    conform(context["adaptbench"], _VERSION, "context.adaptbench")
    version = context["adaptbench"]["format_version"]
    known = record_schema()["$defs"]["context"]["properties"]["adaptbench"]["properties"]["format_version"]
    if version > known["const"]:
        raise Unreadable(
            f"it has format version {version}, which is newer than this adaptbench reads "
            f"({known['const']}). Upgrade adaptbench"
        )
    _fill_bookkeeping(document)
    conform(document, record_schema())
    conform(context["settings"], settings_schema(), "context.settings")
    for position, entry in enumerate(document["specializations"]):
        conform(entry["settings"], settings_schema(), f"specializations[{position}].settings")
        lengths = {len(column) for column in entry["timeline"].values() if isinstance(column, list)}
        if len(lengths) > 1:
            raise Unreadable(f"the arrays of specializations[{position}].timeline differ in length")
    names = Counter(entry["name"] for kind in KINDS for entry in document[kind])
    for name, count in names.most_common(1):
        if count > 1:
            raise Unreadable(f"the name {name[:200]!r} is in it {count} times, and names must be unique")


def _fill_bookkeeping(document: dict[str, Any]) -> None:
    """A script that adds a failure or drops the stale checksum leaves out keys that hold no measurement."""
    ours = document["context"]["adaptbench"]
    if ours.get("checksum") is None:
        ours["checksum"] = ""
    lists = {kind: document[kind] for kind in KINDS if isinstance(document.get(kind), list)}
    entries = [(kind, entry) for kind in lists for entry in lists[kind] if isinstance(entry, dict)]
    last = max((entry["index"] for _, entry in entries if isinstance(entry.get("index"), int)), default=-1)
    for kind, entry in entries:
        if "index" not in entry:
            entry["index"] = last = last + 1
        if kind == "failures":
            entry.setdefault("traceback", None)


def integrity_warnings(document: dict[str, Any], label: str) -> list[ResultWarning]:
    ours = document["context"]["adaptbench"]
    if checksum(document) != ours["checksum"]:
        seen = f"{label} was edited after the run: its checksum does not match its values."
    elif any(part["edited"] for part in ours.get("merged_from", ())):
        seen = f"{label} was merged from a file that was edited after the run, as its checksum showed."
    else:
        return []
    return [ResultWarning("edited", f"{seen} The figures may not be the measured ones.")]


@cache
def settings_schema() -> Schema:
    """Each known setting's type. The published schema leaves settings open, so that more can be added."""

    def schema(hint: Any) -> Schema:
        if get_origin(hint) is tuple:
            return array_of("string")
        return {"type": [_JSON_TYPES[kind] for kind in get_args(hint) or (hint,)]}

    hints = get_type_hints(Settings)
    return {"type": "object", "properties": {name: schema(hints[name]) for name in DECLARATIONS}}
