"""A run's results while it runs: on disk at once, never half written, at linear cost."""

import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson

from adaptbench.record.io.checksum import KINDS, combine, digest
from adaptbench.record.io.encode import dumps
from adaptbench.record.io.journal import Journal
from adaptbench.record.run import Run
from adaptbench.record.summary import summarize
from adaptbench.runner.outputs import Outputs

# A small run's files are rewritten after every specialization. A larger one's are rewritten whenever that
# keeps rewriting under a share of the time, and the journal holds the rest.
_SMALL_COUNT = 100
_SMALL_BYTES = 8 << 20
_REWRITE_SHARE = 0.05
# No table or CSV shows these, and they are most of an entry.
_BULK = ("raw_samples_secs", "batches", "timeline")


@dataclass(frozen=True, slots=True)
class _Kept:
    """An entry as bytes, which take a tenth of the memory of its Python objects."""

    compressed: bytes  # as it stands in the file
    brief: bytes  # without the bulk
    digest: bytes
    totals: dict[str, Any]  # what the summary needs


class Store:
    """Nothing on disk changes until `start`. `context` may be changed at any time after it."""

    def __init__(self, outputs: Outputs, indent: int) -> None:
        self.started = False
        self.context: dict[str, Any] = {}
        self._outputs, self._indent = outputs, indent
        self._kept: dict[str, dict[int, _Kept]] = {kind: {} for kind in KINDS}
        self._bytes = 0
        self._complete = False
        self._next_rewrite = 0.0
        self._saved_context = b""
        self._journal = Journal(outputs.json.file) if outputs.json.file else None

    def __len__(self) -> int:
        return sum(map(len, self._kept.values()))

    def keep(self, kind: str, entry: dict[str, Any]) -> None:
        """Take an entry over from an earlier run, before `start`."""
        text = self._nested(entry, 2)
        self._bytes += len(text)
        self._kept[kind][entry["index"]] = _Kept(
            zlib.compress(text, 1),
            # A copy, because orjson's own buffer may be many times its content.
            bytes(memoryview(dumps({key: value for key, value in entry.items() if key not in _BULK}))),
            digest(entry),
            {key: entry.get(key) for key in ("noise_timeout", "elapsed_secs")},
        )

    def start(self, context: dict[str, Any], earlier_secs: float = 0.0) -> None:
        self.context = context
        self._began = time.monotonic() - earlier_secs
        self._rewrite(final=False)
        self.started = True

    def add(self, kind: str, entry: dict[str, Any]) -> None:
        """When this returns, the entry is on disk."""
        self.keep(kind, entry)
        if self._journal is not None:
            context = dumps(self.context)
            changed = self.context if context != self._saved_context else None
            self._journal.append(self.context["adaptbench"]["run_id"], kind, entry, self._secs(), changed)
            self._saved_context = context
        small = len(self) <= _SMALL_COUNT and self._bytes <= _SMALL_BYTES
        if small or time.monotonic() >= self._next_rewrite:
            self._rewrite(final=False)

    def finish(self, *, complete: bool) -> None:
        self._complete = complete
        self._rewrite(final=True)

    def close(self) -> None:
        if self._journal is not None:
            self._journal.close()

    def run(self) -> Run:
        """The run so far, without its raw samples and timelines."""
        entries = {kind: [orjson.loads(kept.brief) for kept in self._in_order(kind)] for kind in KINDS}
        for entry in entries["specializations"]:
            entry |= {"raw_samples_secs": [], "timeline": None}
        return Run({"context": self.context, **entries, "summary": self._summary()})

    def _rewrite(self, *, final: bool) -> None:
        """Streams are written once, at the end."""
        began = time.monotonic()
        json, csv = self._outputs.json, self._outputs.csv
        if final or json.file:
            json.write(self._document())
        if self._journal is not None:
            self._journal.clear()
        if csv is not None and (final or csv.file):
            from adaptbench.reports.exporters.csv import export

            csv.write(export(self.run()))
        self._next_rewrite = began + (time.monotonic() - began) / _REWRITE_SHARE

    def _document(self) -> Iterator[bytes]:
        """The same bytes as `dumps` would give for the whole document, a piece at a time."""
        summary = self._summary()
        ordered = {kind: self._in_order(kind) for kind in KINDS}
        digests = {kind: [kept.digest for kept in entries] for kind, entries in ordered.items()}
        signed = self.context["adaptbench"] | {"checksum": combine(self.context, summary, digests)}
        colon = b": " if self._indent else b":"
        line = self._newline

        yield b"{" + line(1) + b'"context"' + colon + self._nested(self.context | {"adaptbench": signed}, 1)
        for kind, entries in ordered.items():
            yield b"," + line(1) + dumps(kind) + colon + b"["
            for position, kept in enumerate(entries):
                yield (b"," if position else b"") + line(2) + zlib.decompress(kept.compressed)
            yield (line(1) if entries else b"") + b"]"
        yield b"," + line(1) + b'"summary"' + colon + self._nested(summary, 1) + line(0) + b"}\n"

    def _summary(self) -> dict[str, Any]:
        totals = (kept.totals for kept in self._in_order("specializations"))
        return summarize(totals, complete=self._complete, host_secs=self._secs())

    def _in_order(self, kind: str) -> list[_Kept]:
        return [self._kept[kind][index] for index in sorted(self._kept[kind])]

    def _secs(self) -> float:
        return time.monotonic() - self._began

    def _nested(self, value: Any, depth: int) -> bytes:
        return dumps(value, self._indent).replace(b"\n", self._newline(depth))

    def _newline(self, depth: int) -> bytes:
        return b"\n" + b" " * (self._indent * depth) if self._indent else b""
