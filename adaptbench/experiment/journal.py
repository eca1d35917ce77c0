"""The file beside a running run's results that holds what they lack so far: results, and rounds.

Rewriting a large results file after every specialization would cost quadratic time, while appending a line
here costs the same every time. A line is a CRC, a space and a JSON object, so a torn one is known as such.
"""

import os
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypedDict

import msgspec

from adaptbench.errors import UsageError
from adaptbench.experiment.history import marked_unfinished, pool
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.entry import entries_of
from adaptbench.record.io.checksum import checksum
from adaptbench.record.io.document import signed
from adaptbench.record.io.encode import dumps
from adaptbench.record.io.history import journal_path
from adaptbench.record.io.output import written_beside
from adaptbench.record.io.upgrade import upgrade
from adaptbench.record.model import Entry, Kind, ResultRecord, RunRecord
from adaptbench.workers.jobs import RoundKind


class RoundMark(TypedDict):
    kind: RoundKind
    number: int
    process: int


class Journal:
    """The writer's end."""

    def __init__(self, results: Path) -> None:
        self.path = journal_path(results)
        self._lines = 0
        self._open: Counter[str] = Counter()  # the rounds of those that are not finished

    def append(
        self,
        run_id: str,
        kind: Kind,
        entry: Entry,
        host_secs: float,
        context: ContextRecord | None,
        round: RoundMark | None = None,
    ) -> None:
        """Add a finished specialization or one round of it, and the run's context if that has changed."""
        record = {"run_id": run_id, "kind": kind, "entry": entry, "host_secs": host_secs}
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
        with self._writing(), open(os.open(self.path, flags, 0o666), "wb") as journal:
            journal.write(_line(record | {"context": context, "round": round}))
        self._lines += 1
        if round is None:
            del self._open[entry["name"]]
        else:
            self._open[entry["name"]] += 1

    def drop_finished(self) -> None:
        """Call it once the results file has them. Waiting until they are half keeps the cost linear."""
        if not self._open:
            with suppress(OSError):
                self.path.unlink()
        elif self._lines > 2 * self._open.total():
            rounds = (record for record in _read(self.path) if record["entry"]["name"] in self._open)
            with (
                self._writing(),
                written_beside(self.path, (_line(r | {"context": None}) for r in rounds)) as shorter,
            ):
                os.replace(shorter, self.path)
        else:
            return
        self._lines = self._open.total()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(f"Cannot write {self.path}: {error.strerror}.") from None


def _line(record: dict[str, Any]) -> bytes:
    text = dumps(record)
    return b"%08x %s\n" % (zlib.crc32(text), text)


def recover(path: str | os.PathLike[str], document: RunRecord) -> RunRecord:
    """The unfinished run in `path`, with what its journal adds. An edited file's checksum stays wrong."""
    run_id = document["context"]["adaptbench"]["run_id"]
    records = [record for record in _read(journal_path(path)) if record["run_id"] == run_id]
    if not records:
        return document
    context = next((r["context"] for r in reversed(records) if r["context"]), document["context"])
    entries = [*entries_of(document), *_entries(records)]
    recovered = signed(context, entries, complete=False, host_secs=records[-1]["host_secs"])
    if checksum(document) != (stated := document["context"]["adaptbench"]["checksum"]):
        recovered["context"]["adaptbench"]["checksum"] = stated
    return document | recovered


def _entries(records: list[dict[str, Any]]) -> Iterator[tuple[Kind, Entry]]:
    """The finished ones, and then what the rounds of each of the others add up to."""
    unfinished: dict[str, list[dict[str, Any]]] = {}
    for record in records:
        name, mark = record["entry"]["name"], record.get("round")
        if mark is None or mark["number"] == 0:  # It may have begun again, on another machine.
            unfinished.pop(name, None)
        if mark is None:
            yield record["kind"], record["entry"]
        else:
            unfinished.setdefault(name, []).append(record)
    for rounds in unfinished.values():
        kinds, processes = ([record["round"][key] for record in rounds] for key in ("kind", "process"))
        yield (
            "specializations",
            marked_unfinished(pool(kinds, [record["entry"] for record in rounds], processes)),
        )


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
