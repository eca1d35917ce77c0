"""What the readers of other tools' files share: our record's shape, with null for all that is not known."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from adaptbench.record.io.checksum import KINDS
from adaptbench.record.io.decode import Unreadable
from adaptbench.record.io.shape import Schema, record_schema, resolved
from adaptbench.record.unique import unique
from adaptbench.suite.naming import specialization_name

Entry = dict[str, Any]


def blank(definition: str, **known: Any) -> Entry:
    """One of the schema's objects, holding `known` and otherwise nulls and empty arrays."""
    return _filled(record_schema()["$defs"][definition], known)


def identity(algo: str, axes: Mapping[str, Any]) -> Entry:
    """`name` and `meta` as adaptbench would give them, so that runs of the two tools pair up."""
    flat = {
        "algo_axis" if axis == "algo" else axis: (
            json.dumps(value, sort_keys=True, ensure_ascii=False) if isinstance(value, dict | list) else value
        )
        for axis, value in axes.items()
    }
    return {"name": specialization_name(algo, flat), "meta": {"algo": algo, **flat}}


def check_version(tool: str, version: str, majors: tuple[int, ...]) -> None:
    major = version.partition(".")[0]
    if major not in map(str, majors):
        newer = major.isdecimal() and (len(major) > 9 or int(major) > max(majors))
        raise Unreadable(
            f"it has version {version[:40]} of {tool}'s format, and this adaptbench reads "
            f"{' and '.join(map(str, majors))}" + (". It is newer: upgrade adaptbench" if newer else "")
        )


def document(source: str, version: str | None, entries: Iterable[Entry], **context: Any) -> Entry:
    """A whole run. An entry with an `error` is a failure, and one with a `reason` was skipped."""
    entries = list(entries)
    kinds: dict[str, list[Entry]] = {kind: [] for kind in KINDS}
    for index, (entry, name) in enumerate(zip(entries, unique(e["name"] for e in entries), strict=True)):
        entry |= {"index": index, "name": name}
        if "error" in entry:
            kinds["failures"].append(entry | {"traceback": None})
        elif "reason" in entry:
            kinds["skipped"].append(entry)
        else:
            kinds["specializations"].append(blank("specialization", **entry))
    return {
        "context": blank("context", **context)
        | {"adaptbench": None, "source": {"format": source, "version": version}},
        **kinds,
        "summary": _filled(record_schema()["properties"]["summary"], {}),
    }


def _filled(schema: Schema, known: Mapping[str, Any]) -> Entry:
    filled = dict(known)
    for key in schema.get("required", ()):
        inner, value = resolved(schema["properties"][key]), known.get(key)
        if isinstance(value, dict) or (value is None and inner.get("type") == "object"):
            filled[key] = _filled(inner, value or {})
        elif value is None:
            filled[key] = [] if inner.get("type") == "array" and "minItems" not in inner else None
    return filled
