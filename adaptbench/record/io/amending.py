"""Changes to a run that has been read, whose results may be abridged."""

from collections.abc import Mapping
from typing import Any, cast

import msgspec

from adaptbench.record.io.abridged import Abridged, text_of
from adaptbench.record.io.checksum import checksum, digest
from adaptbench.record.io.encode import dumps
from adaptbench.record.model import KINDS, RunRecord
from adaptbench.record.redaction import redacted_context, redacted_texts
from adaptbench.record.run import RunView


def amended(entry: Any, changes: Mapping[str, Any]) -> Any:
    """A copy with other values for these keys."""
    if not isinstance(entry, Abridged) or entry.text is None:
        return {**entry, **changes}
    whole = msgspec.json.decode(text_of(entry)) | changes
    # A copy: orjson's own buffer may be many times its content.
    return Abridged(whole, digest(whole), msgspec.Raw(bytes(memoryview(dumps(whole)))))


def redacted_record(run: RunView) -> RunRecord:
    """Earlier releases recorded secrets and home folders, and nothing made from such a file may hold them."""
    record: dict[str, Any] = {**run.record, "context": redacted_context(run.context)}
    changed = record["context"] != run.context
    for kind in KINDS:
        record[kind] = list(record[kind])
        for at, entry in enumerate(record[kind]):
            if changes := redacted_texts(entry):
                record[kind][at], changed = amended(entry, changes), True
    if changed and run.source == "adaptbench":
        # The file's own hashes would let a guess at a secret be checked cheaply.
        record.pop("text_sha256", None)
        record["context"]["adaptbench"]["checksum"] = "" if run.edited else checksum(record)
    return cast(RunRecord, record)
