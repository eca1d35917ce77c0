"""Our own files: their version, their shape and their checksum."""

from collections import Counter
from contextlib import suppress
from typing import Annotated, Any, TypedDict, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta, Raw

from adaptbench.record.context import FORMAT_VERSION
from adaptbench.record.fields import Number, Scalar
from adaptbench.record.io.abridged import Abridged
from adaptbench.record.io.checksum import checksum, digest
from adaptbench.record.io.decode import Unreadable
from adaptbench.record.io.upgrade import upgrade
from adaptbench.record.io.validation import conform
from adaptbench.record.model import KINDS, ResultRecord, RunRecord
from adaptbench.record.run import RunView
from adaptbench.record.warning import ResultWarning
from adaptbench.settings import DECLARATIONS, Settings


class _Versioned(TypedDict):
    format_version: Annotated[int, Meta(ge=1)]


class _Named(TypedDict):
    algo: str


_SCALARS = frozenset((int, *get_args(Scalar)))
# The record's types leave settings open, so that more can be added. Those that we know have a type.
_SETTINGS = {
    name: list[str]
    if get_origin(hint) is tuple
    else {float: Number, float | None: Number | None}.get(hint, hint)
    for name, hint in get_type_hints(Settings).items()
    if name in DECLARATIONS
}


def recognizes(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("context"), dict)
        and "adaptbench" in value["context"]
    )


def read(document: Any, label: str) -> RunView:
    _check_version(document["context"])
    _fill_bookkeeping(document)
    intact = False
    with suppress(KeyError, TypeError):  # A part is missing or malformed, which `_check` names.
        intact = checksum(document) == document["context"]["adaptbench"]["checksum"]
    _check(document)  # It upgrades the values, and the checksum is of those that were written.
    return RunView(document, _edit_warnings(document, label, intact=intact))


def _check_version(context: dict[str, Any]) -> None:
    version = conform(context["adaptbench"], _Versioned, "context.adaptbench")["format_version"]
    if version > FORMAT_VERSION:
        raise Unreadable(
            f"it has format version {version}, which is newer than this adaptbench reads "
            f"({FORMAT_VERSION}). Upgrade adaptbench"
        )


def _check(document: Any) -> None:
    unchecked = document.get("specializations")
    if isinstance(unchecked, list):
        document["specializations"] = []
    upgrade(document, RunRecord)
    conform(document, RunRecord)
    check_settings(document["context"]["settings"], "context.settings")
    document["specializations"] = unchecked
    for position, entry in enumerate(document["specializations"]):
        if not isinstance(entry, Abridged):
            _check_result(entry, f"specializations[{position}]")
    for kind in KINDS[1:]:
        for position, entry in enumerate(document[kind]):
            _check_axes(entry["meta"], f"{kind}[{position}].meta")
    names = Counter(entry["name"] for kind in KINDS for entry in document[kind])
    for name, count in names.most_common(1):
        if count > 1:
            raise Unreadable(f"the name {name[:200]!r} is in it {count} times, and names must be unique")


def abridge(text: Raw, *, keep_text: bool) -> Any:
    """One specialization of a file. One that is at fault, or another tool's, stays whole for `read`."""
    entry = msgspec.json.decode(text)
    if not isinstance(entry, dict) or "raw_samples_secs" not in entry:
        return entry
    as_written = digest(entry)
    try:
        _check_result(entry, "")
    except Unreadable:
        return msgspec.json.decode(text)  # without the keys that were added
    return Abridged(entry, as_written, text if keep_text else None)


def _check_result(entry: Any, path: str) -> None:
    upgrade(entry, ResultRecord)
    conform(entry, ResultRecord, path)
    _check_axes(entry["meta"], f"{path}.meta")
    check_settings(entry["settings"], f"{path}.settings")
    if len({len(column) for column in entry["timeline"].values() if isinstance(column, list)}) > 1:
        raise Unreadable(f"the arrays of {path}.timeline differ in length")


def _check_axes(meta: dict[str, Any], path: str) -> None:
    if type(meta.get("algo")) is not str or not _SCALARS.issuperset(map(type, meta.values())):
        conform(meta, _Named, path)
        for axis, value in meta.items():
            conform(value, Scalar, f"{path}.{axis[:60]}")


def check_settings(settings: dict[str, Any], path: str) -> None:
    for name, value in settings.items():
        settings[name] = conform(value, _SETTINGS.get(name, Any), f"{path}.{name}")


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


def _edit_warnings(document: RunRecord, label: str, *, intact: bool) -> list[ResultWarning]:
    ours = document["context"]["adaptbench"]
    if not intact:
        seen = f"{label} was edited after the run: its checksum does not match its values."
    elif any(part["edited"] for part in ours.get("merged_from", ())):
        seen = f"{label} was merged from a file that was edited after the run, as its checksum showed."
    else:
        return []
    return [ResultWarning("edited", f"{seen} The figures may not be the measured ones.")]
