"""The file beside a running run's results that holds what they lack so far.

Rewriting a large results file after every specialization would cost quadratic time, while appending a line
here costs the same every time. A line is a CRC, a space and a JSON object, so a torn one is known as such.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from adaptbench.errors import UsageError
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.entry import entries_of
from adaptbench.record.io.checksum import checksum
from adaptbench.record.io.document import signed
from adaptbench.record.io.encode import dumps
from adaptbench.record.io.history import journal_path
from adaptbench.record.model import Entry, Kind, RunRecord


class Journal:
    """The writer's end. Each write of the results removes the file, so it is never held open."""

    def __init__(self, results: Path) -> None:
        self.path = journal_path(results)

    def append(
        self, run_id: str, kind: Kind, entry: Entry, host_secs: float, context: ContextRecord | None
    ) -> None:
        """Add one finished specialization, and the run's context if that has changed."""
        text = dumps(
            {"run_id": run_id, "kind": kind, "entry": entry, "host_secs": host_secs, "context": context}
        )
        try:
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
            with open(os.open(self.path, flags, 0o666), "wb") as journal:
                journal.write(b"%08x %s\n" % (zlib.crc32(text), text))
        except OSError as error:
            raise UsageError(f"Cannot write {self.path}: {error.strerror}.") from None


def recover(path: str | os.PathLike[str], document: RunRecord) -> RunRecord:
    """The unfinished run in `path`, with what its journal adds. An edited file's checksum stays wrong."""
    run_id = document["context"]["adaptbench"]["run_id"]
    records = [record for record in _read(journal_path(path)) if record["run_id"] == run_id]
    if not records:
        return document
    context = next((r["context"] for r in reversed(records) if r["context"]), document["context"])
    entries = [*entries_of(document), *((record["kind"], record["entry"]) for record in records)]
    recovered = signed(context, entries, complete=False, host_secs=records[-1]["host_secs"])
    if checksum(document) != (stated := document["context"]["adaptbench"]["checksum"]):
        recovered["context"]["adaptbench"]["checksum"] = stated
    return document | recovered


def _read(journal: Path) -> Iterator[dict[str, Any]]:
    if not os.path.isfile(journal):
        return
    with suppress(OSError), open(journal, "rb") as lines:
        for line in lines:
            crc, _, text = line.rstrip(b"\n").partition(b" ")
            if text and crc == b"%08x" % zlib.crc32(text):
                yield msgspec.json.decode(text)
