"""The one place where a results file is put together, summed up and signed."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import orjson

from adaptbench.record.context_model import ContextRecord
from adaptbench.record.io.checksum import combine, digest
from adaptbench.record.io.encode import dumps
from adaptbench.record.model import KINDS, Entry, Kind, RunRecord, SummaryRecord

# No table or CSV shows these, and they are most of an entry.
_BULK = ("raw_samples_secs", "batches", "timeline")


@dataclass(frozen=True, slots=True)
class _Kept:
    """An entry as bytes, which take a tenth of the memory of its Python objects."""

    kind: Kind
    index: int
    compressed: bytes  # as it stands in the file
    brief: bytes  # without the bulk
    digest: bytes
    noise_timeout: bool
    gpu_secs: float | None


class Document:
    """A run's entries. Each is encoded once, however often the file is written."""

    def __init__(self, indent: int = 0) -> None:
        self.bytes_added = 0
        self._indent = indent
        self._kept: dict[str, _Kept] = {}

    def __len__(self) -> int:
        return len(self._kept)

    def add(self, kind: Kind, entry: Entry) -> None:
        """It replaces any earlier entry of its name."""
        text = self._nested(entry, 2)
        self.bytes_added += len(text)
        brief: dict[str, Any] = {key: value for key, value in entry.items() if key not in _BULK}
        measured = kind == "specializations"
        self._kept[entry["name"]] = _Kept(
            kind,
            entry["index"],
            zlib.compress(text, 1),
            bytes(memoryview(dumps(brief))),  # A copy: orjson's own buffer may be many times its content.
            digest(entry),
            measured and brief["noise_timeout"],
            brief["elapsed_secs"]["gpu"] if measured else None,
        )

    def encode(self, context: ContextRecord, *, complete: bool, host_secs: float) -> Iterator[bytes]:
        """The same bytes as `dumps` would give for the whole document, a piece at a time."""
        ordered = {kind: self._in_order(kind) for kind in KINDS}
        summary = self._summary(complete, host_secs)
        digests = {kind: [kept.digest for kept in entries] for kind, entries in ordered.items()}
        signed = context["adaptbench"] | {"checksum": combine(context, summary, digests)}
        colon = b": " if self._indent else b":"
        line = self._newline

        yield b"{" + line(1) + b'"context"' + colon + self._nested({**context, "adaptbench": signed}, 1)
        for kind, entries in ordered.items():
            yield b"," + line(1) + dumps(kind) + colon + b"["
            for position, kept in enumerate(entries):
                yield (b"," if position else b"") + line(2) + zlib.decompress(kept.compressed)
            yield (line(1) if entries else b"") + b"]"
        yield b"," + line(1) + b'"summary"' + colon + self._nested(summary, 1) + line(0) + b"}\n"

    def outline(self, context: ContextRecord, *, complete: bool, host_secs: float) -> RunRecord:
        """Enough for a table: unsigned, and without the raw samples and timelines."""
        entries = {kind: [orjson.loads(kept.brief) for kept in self._in_order(kind)] for kind in KINDS}
        for entry in entries["specializations"]:
            entry |= {"raw_samples_secs": [], "timeline": None}
        return cast(RunRecord, {"context": context, "summary": self._summary(complete, host_secs)} | entries)

    def _summary(self, complete: bool, host_secs: float) -> SummaryRecord:
        results = self._in_order("specializations")
        gpu_secs = [kept.gpu_secs for kept in results if kept.gpu_secs is not None]
        return {
            "complete": complete,
            "noise_timeouts": sum(kept.noise_timeout for kept in results),
            "elapsed_secs": {"host": host_secs, "gpu": sum(gpu_secs) if gpu_secs else None},
        }

    def _in_order(self, kind: Kind) -> list[_Kept]:
        return sorted(
            (kept for kept in self._kept.values() if kept.kind == kind), key=lambda kept: kept.index
        )

    def _nested(self, value: object, depth: int) -> bytes:
        return dumps(value, self._indent).replace(b"\n", self._newline(depth))

    def _newline(self, depth: int) -> bytes:
        return b"\n" + b" " * (self._indent * depth) if self._indent else b""


def assemble(
    context: ContextRecord, entries: Iterable[tuple[Kind, Entry]], *, complete: bool, host_secs: float
) -> RunRecord:
    """A whole run, just as it would be read from its file."""
    document = Document()
    for kind, entry in entries:
        document.add(kind, entry)
    record: RunRecord = orjson.loads(
        b"".join(document.encode(context, complete=complete, host_secs=host_secs))
    )
    return record
