"""The file beside a running run's results that holds what they lack so far.

Rewriting a large results file after every specialization would cost quadratic time, while appending a line
here costs the same every time. A line is a CRC, a space and a JSON object, so a torn one is known as such.
"""

import fcntl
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
from adaptbench.record.io.guard import busy, journal_path
from adaptbench.record.io.upgrade import upgrade
from adaptbench.record.model import Entry, Kind, ResultRecord, RunRecord


class Journal:
    """The writer's end. It also keeps a second run from writing the same results."""

    def __init__(self, results: Path) -> None:
        self.path = journal_path(results)
        try:
            self._descriptor = os.open(
                self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o666
            )
        except OSError as error:
            raise self._refusal(error) from None
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._descriptor)
            raise busy(results) from None
        except OSError:
            pass  # Some cluster file systems have no locks.

    def append(
        self, run_id: str, kind: Kind, entry: Entry, host_secs: float, context: ContextRecord | None
    ) -> None:
        """Add one finished specialization, and the run's context if that has changed."""
        text = dumps(
            {"run_id": run_id, "kind": kind, "entry": entry, "host_secs": host_secs, "context": context}
        )
        line = memoryview(b"%08x %s\n" % (zlib.crc32(text), text))
        try:
            while line:
                line = line[os.write(self._descriptor, line) :]
        except OSError as error:
            raise self._refusal(error) from None

    def clear(self) -> None:
        """Call this once the results file holds everything."""
        try:
            os.ftruncate(self._descriptor, 0)
        except OSError as error:
            raise self._refusal(error) from None

    def close(self) -> None:
        """Remove the journal, unless it holds something."""
        with suppress(OSError):
            if os.fstat(self._descriptor).st_size == 0:
                self.path.unlink()
        with suppress(OSError):
            os.close(self._descriptor)

    def _refusal(self, error: OSError) -> UsageError:
        return UsageError(f"Cannot write {self.path}: {error.strerror}.")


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
                record = msgspec.json.decode(text)
                upgrade(record["context"], ContextRecord)
                if record["kind"] == "specializations":
                    upgrade(record["entry"], ResultRecord)
                yield record
