"""What the readers of other tools' files share: our record's shape, with null for all that is not known."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, cast, get_origin, is_typeddict

from adaptbench.record.context_model import ContextRecord
from adaptbench.record.entry import entry
from adaptbench.record.fields import alternatives
from adaptbench.record.io.decode import Unreadable
from adaptbench.record.model import FailureRecord, Identity, MeasurementRecord, RunRecord
from adaptbench.record.naming import specialization_name, unique

Entry = dict[str, Any]  # `name`, `meta`, and an `error`, a `reason` or what is known of a measurement


def blank(record_type: Any, known: Mapping[str, Any]) -> Any:
    """One of the record's objects, holding `known` and otherwise nulls and empty arrays."""
    filled = dict(known)
    for key, hint in record_type.__annotations__.items():
        if key not in record_type.__required_keys__:
            continue
        (inner, limits), *or_null = alternatives(hint)
        value = known.get(key)
        if is_typeddict(inner) and (value is not None or not or_null):
            filled[key] = blank(inner, value or {})
        elif value is None:
            may_be_empty = get_origin(inner) in (list, dict) and not (or_null or limits.min_length)
            filled[key] = get_origin(inner)() if may_be_empty else None
    return filled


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


def document(source: str, version: str | None, entries: Iterable[Entry], **context: Any) -> RunRecord:
    """A whole run, with no checksum."""
    run: RunRecord = blank(RunRecord, {"context": context})
    run["context"] |= cast(
        ContextRecord, {"adaptbench": None, "source": {"format": source, "version": version}}
    )
    entries = list(entries)
    for index, (found, name) in enumerate(zip(entries, unique(e["name"] for e in entries), strict=True)):
        who: Identity = {"index": index, "name": name, "meta": found.pop("meta")}
        del found["name"]
        if "error" in found:
            run["failures"].append(cast(FailureRecord, {**who, "error": found["error"], "traceback": None}))
        elif "reason" in found:
            run["skipped"].append({**who, "reason": found["reason"]})
        else:
            run["specializations"].append(entry(blank(MeasurementRecord, found), **who))
    return run
