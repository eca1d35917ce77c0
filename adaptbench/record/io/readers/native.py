"""Our own files: their version, their shape and their checksum."""

from collections import Counter
from types import GenericAlias
from typing import Annotated, Any, TypedDict, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta, Raw

from adaptbench.record.context import FORMAT_VERSION
from adaptbench.record.fields import Number, Scalar
from adaptbench.record.io.abridged import BULK, Abridged
from adaptbench.record.io.checksum import checksum, digest
from adaptbench.record.io.decode import Unreadable
from adaptbench.record.io.readers.foreign import blank
from adaptbench.record.io.validation import conform
from adaptbench.record.model import KINDS, ResultRecord, RunRecord, TimelineRecord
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


# msgspec passes over the keys that a type lacks, and builds nothing for them.
_typed_dict: Any = TypedDict
_Brief = _typed_dict("_Brief", {k: Any for k in ResultRecord.__annotations__ if k not in BULK}, total=False)
_PARTS = dict.fromkeys(RunRecord.__annotations__, Any) | {"specializations": GenericAlias(list, _Brief)}
_BriefRun = _typed_dict("_BriefRun", _PARTS, total=False)
_NO_SAMPLES = {"raw_samples_secs": [], "timeline": blank(TimelineRecord, {"window": 0})}


def recognizes(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("context"), dict)
        and "adaptbench" in value["context"]
    )


def check(document: Any) -> None:
    context = document["context"]
    version = conform(context["adaptbench"], _Versioned, "context.adaptbench")["format_version"]
    if version > FORMAT_VERSION:
        raise Unreadable(
            f"it has format version {version}, which is newer than this adaptbench reads "
            f"({FORMAT_VERSION}). Upgrade adaptbench"
        )
    _fill_bookkeeping(document)
    unchecked = document.get("specializations")
    if isinstance(unchecked, list):
        document["specializations"] = []
    conform(document, RunRecord)
    check_settings(context["settings"], "context.settings")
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
    """One specialization of a file. One that is at fault, or another tool's, stays whole for `check`."""
    entry = msgspec.json.decode(text)
    try:
        if isinstance(entry, dict) and "raw_samples_secs" in entry:
            _check_result(entry, "")
            return Abridged(entry, digest(entry), text if keep_text else None)
    except Unreadable:
        pass
    return entry


def read_sealed(data: bytes) -> Any:
    """A finished run that is as we wrote it, abridged, in one pass. None for any other."""
    try:
        document = msgspec.json.decode(data, type=_BriefRun)
        for entry in document["specializations"]:
            _check_result(entry | _NO_SAMPLES, "")
        document["specializations"] = list(map(Abridged, document["specializations"]))
        return document if document["summary"]["complete"] is True else None
    except (Unreadable, ValueError, KeyError, TypeError, RecursionError, msgspec.DecodeError):
        return None


def _check_result(entry: Any, path: str) -> None:
    conform(entry, ResultRecord, path)
    _check_axes(entry["meta"], f"{path}.meta")
    check_settings(entry["settings"], f"{path}.settings")
    if len({len(column) for column in entry["timeline"].values() if isinstance(column, list)}) > 1:
        raise Unreadable(f"the arrays of {path}.timeline differ in length")


def _check_axes(meta: dict[str, Any], path: str) -> None:
    if type(meta.get("algo")) is not str or not _SCALARS.issuperset(map(type, meta.values())):
        for hint in (_Named, dict[str, Scalar]):
            conform(meta, hint, path)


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


def integrity_warnings(document: RunRecord, label: str, *, sealed: bool) -> list[ResultWarning]:
    ours = document["context"]["adaptbench"]
    if not sealed and checksum(document) != ours["checksum"]:
        seen = f"{label} was edited after the run: its checksum does not match its values."
    elif any(part["edited"] for part in ours.get("merged_from", ())):
        seen = f"{label} was merged from a file that was edited after the run, as its checksum showed."
    else:
        return []
    return [ResultWarning("edited", f"{seen} The figures may not be the measured ones.")]
