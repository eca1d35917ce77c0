"""The one place where a results file is put together, summed up and signed."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import orjson

from adaptbench.notes import note
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.io import fitting
from adaptbench.record.io.abridged import Abridged, text_of
from adaptbench.record.io.checksum import combine, digest
from adaptbench.record.io.encode import dumps, indented
from adaptbench.record.model import KINDS, Entry, Kind, RunRecord, SummaryRecord

_Totals = tuple[bool, float | None]  # what the summary takes from a result: a noise timeout, and GPU time


@dataclass(frozen=True, slots=True)
class _Kept:
    """An entry as bytes, which take a tenth of the memory of its Python objects."""

    kind: Kind
    index: int
    compressed: bytes
    brief: bytes  # without the samples
    digest: bytes
    totals: _Totals
    footprint: fitting.Footprint


class Document:
    """A run's entries. Each is encoded once, however often the file is written."""

    def __init__(self, indent: int = 0) -> None:
        self.bytes_added = 0
        self._indent = indent
        self._cap: int | None = None  # on each entry's bulk, once the file would be too large
        self._kept: dict[str, _Kept] = {}

    def __len__(self) -> int:
        return len(self._kept)

    def add(self, kind: Kind, entry: Entry) -> None:
        """It replaces any earlier entry of its name."""
        if self._cap is not None:
            entry = fitting.thinned(entry, self._cap)
        line, measured = dumps(entry), kind == "specializations"
        text = _nested(line, self._indent, 2)
        self.bytes_added += len(text)
        # A copy: orjson's own buffer may be many times its content.
        brief = bytes(memoryview(dumps(Abridged(dict(entry)) if measured else entry)))
        self._kept[entry["name"]] = _Kept(
            kind,
            entry["index"],
            zlib.compress(text, 1),
            brief,
            digest(entry),
            _totals(entry) if measured else (False, None),
            fitting.footprint_of(entry, line, len(text), brief if measured else b""),
        )

    def encode(self, context: ContextRecord, *, complete: bool, host_secs: float) -> Iterator[bytes]:
        """The file, a piece at a time. Raises UsageError if no reader could open it."""
        self._fit(context)
        ordered = {kind: self._in_order(kind) for kind in KINDS}
        summary = self._summary(complete, host_secs)
        digests = {kind: [kept.digest for kept in entries] for kind, entries in ordered.items()}
        texts = {kind: (zlib.decompress(kept.compressed) for kept in ordered[kind]) for kind in KINDS}
        return _pieces(_with_checksum(context, summary, digests), texts, summary, self._indent)

    def outline(self, context: ContextRecord, *, complete: bool, host_secs: float) -> RunRecord:
        """Enough for a table: unsigned, and without the raw samples and timelines."""
        entries = {kind: [orjson.loads(kept.brief) for kept in self._in_order(kind)] for kind in KINDS}
        return cast(RunRecord, {"context": context, "summary": self._summary(complete, host_secs)} | entries)

    def _fit(self, context: ContextRecord) -> None:
        before = self._indent, self._cap
        while True:
            head, entries = fitting.size_of(dumps(context, self._indent)), list(self._kept.values())
            if fitting.fit_as_they_are(head, footprints := [kept.footprint for kept in entries]):
                break
            self._indent, cap = 0, fitting.cap_for(fitting.size_of(dumps(context)), footprints)
            if any(footprint.bulk > cap for footprint in footprints):
                self._cap = cap
            for kept in entries:
                if kept.footprint.indent_bytes or kept.footprint.bulk > cap:
                    self.add(kept.kind, orjson.loads(zlib.decompress(kept.compressed)))
        if (self._indent, self._cap) != before:
            note(fitting.what_was_done(self._cap))

    def _summary(self, complete: bool, host_secs: float) -> SummaryRecord:
        return _summary([kept.totals for kept in self._in_order("specializations")], complete, host_secs)

    def _in_order(self, kind: Kind) -> list[_Kept]:
        return sorted(
            (kept for kept in self._kept.values() if kept.kind == kind), key=lambda kept: kept.index
        )


def signed(
    context: ContextRecord, entries: Iterable[tuple[Kind, Entry]], *, complete: bool, host_secs: float
) -> RunRecord:
    """A whole run that holds these very entries. Each replaces any earlier one of its name."""
    latest = {entry["name"]: (kind, entry) for kind, entry in entries}
    lists: dict[Kind, list[Entry]] = {kind: [] for kind in KINDS}
    for kind, entry in sorted(latest.values(), key=lambda pair: pair[1]["index"]):
        lists[kind].append(entry)
    summary = _summary(list(map(_totals, lists["specializations"])), complete, host_secs)
    context = _with_checksum(context, summary, {kind: list(map(digest, lists[kind])) for kind in KINDS})
    return cast(RunRecord, {"context": context} | lists | {"summary": summary})


def assemble(
    context: ContextRecord, entries: Iterable[tuple[Kind, Entry]], *, complete: bool, host_secs: float
) -> RunRecord:
    """A whole run, just as it would be read from its file."""
    record: RunRecord = orjson.loads(dumps(signed(context, entries, complete=complete, host_secs=host_secs)))
    return record


def encode(record: RunRecord, indent: int) -> Iterator[bytes]:
    """A run's file, a piece at a time."""
    entries = [(kind, entry) for kind in KINDS for entry in record[kind]]
    sizes = [fitting.size_of(_nested(text_of(entry), indent, 2)) for _, entry in entries]
    if not fitting.fits([fitting.size_of(dumps(record["context"], indent)), *sizes]):
        document, summary = Document(indent), record["summary"]
        for kind, entry in entries:
            document.add(kind, orjson.loads(text_of(entry)))
        host_secs = summary["elapsed_secs"]["host"]
        return document.encode(record["context"], complete=summary["complete"], host_secs=host_secs)
    texts = {kind: (_nested(text_of(entry), indent, 2) for entry in record[kind]) for kind in KINDS}
    return _pieces(record["context"], texts, record["summary"], indent)


def _totals(result: Any) -> _Totals:
    return result["noise_timeout"], result["elapsed_secs"]["gpu"]


def _summary(results: Sequence[_Totals], complete: bool, host_secs: float) -> SummaryRecord:
    gpu_secs = [secs for _, secs in results if secs is not None]
    return {
        "complete": complete,
        "noise_timeouts": sum(timed_out for timed_out, _ in results),
        "elapsed_secs": {"host": host_secs, "gpu": sum(gpu_secs) if gpu_secs else None},
    }


def _with_checksum(
    context: ContextRecord, summary: SummaryRecord, digests: Mapping[Kind, Sequence[bytes]]
) -> ContextRecord:
    return context | {"adaptbench": context["adaptbench"] | {"checksum": combine(context, summary, digests)}}


def _pieces(
    context: ContextRecord, texts: Mapping[Kind, Iterable[bytes]], summary: SummaryRecord, indent: int
) -> Iterator[bytes]:
    colon = b": " if indent else b":"
    outer, inner = _newline(indent, 1), _newline(indent, 2)
    yield b"{" + outer + b'"context"' + colon + _nested(dumps(context), indent, 1)
    for kind, entries in texts.items():
        yield b"," + outer + dumps(kind) + colon + b"["
        comma = b""
        for text in entries:
            yield comma + inner + text
            comma = b","
        yield (outer if comma else b"") + b"]"
    yield b"," + outer + b'"summary"' + colon + _nested(dumps(summary), indent, 1)
    yield _newline(indent, 0) + b"}\n"


def _nested(text: bytes, indent: int, depth: int) -> bytes:
    return indented(text, indent).replace(b"\n", _newline(indent, depth))


def _newline(indent: int, depth: int) -> bytes:
    return b"\n" + b" " * (indent * depth) if indent else b""
