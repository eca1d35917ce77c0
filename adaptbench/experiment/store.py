"""A run's results while it runs: on disk at once, never half written, at linear cost."""

import time
from contextlib import ExitStack

from adaptbench.experiment.journal import Journal
from adaptbench.experiment.outputs import Outputs
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.io.document import Document
from adaptbench.record.io.encode import dumps
from adaptbench.record.io.output import Output
from adaptbench.record.model import Entry, Kind
from adaptbench.record.run import RunView
from adaptbench.record.sources import mixed_code

# A small run's files are rewritten after every specialization. A larger one's are rewritten whenever that
# keeps rewriting under a share of the time, and the journal holds the rest.
_SMALL_COUNT = 100
_SMALL_BYTES = 8 << 20
_REWRITE_SHARE = 0.05


class Store:
    """No earlier file is replaced until `start`.

    `context` may be changed at any time after `start`.
    """

    context: ContextRecord

    def __init__(self, outputs: Outputs, indent: int) -> None:
        self.started = False
        self._outputs, self._document = outputs, Document(indent)
        self._complete = False
        self._next_rewrite = 0.0
        self._saved_context = b""
        self._journal = Journal(outputs.json.file) if outputs.json.file else None
        self._locks = ExitStack()
        self._locks.enter_context(outputs.json.locked())

    def __len__(self) -> int:
        return len(self._document)

    def keep(self, kind: Kind, entry: Entry) -> None:
        """Take an entry over from an earlier run, before `start`."""
        self._document.add(kind, entry)

    def start(self, context: ContextRecord, earlier_secs: float = 0.0) -> None:
        self.context = context
        self._began = time.monotonic() - earlier_secs
        self._rewrite(final=False)
        self.started = True

    def add(self, kind: Kind, entry: Entry) -> None:
        """When this returns, the entry is on disk."""
        self.keep(kind, entry)
        if self._journal is not None:
            context = dumps(self.context)
            changed = self.context if context != self._saved_context else None
            self._journal.append(self.context["adaptbench"]["run_id"], kind, entry, self._secs(), changed)
            self._saved_context = context
        small = len(self) <= _SMALL_COUNT and self._document.bytes_added <= _SMALL_BYTES
        if small or time.monotonic() >= self._next_rewrite:
            self._rewrite(final=False)

    def finish(self, *, complete: bool) -> None:
        self._complete = complete
        self._rewrite(final=True)

    def close(self) -> None:
        self._locks.close()

    def run(self) -> RunView:
        """The run so far, without its raw samples and timelines."""
        outline = self._document.outline(self.context, complete=self._complete, host_secs=self._secs())
        return RunView(outline, mixed_code(self.context, "This run"))

    def _rewrite(self, *, final: bool) -> None:
        began = time.monotonic()
        json, csv = self._outputs.json, self._outputs.csv
        if self._is_due(json, final):
            json.write(self._document.encode(self.context, complete=self._complete, host_secs=self._secs()))
        if csv is not None and self._is_due(csv, final):
            from adaptbench.reports.exporters.csv import export

            csv.write(export(self.run()))
        self._next_rewrite = began + (time.monotonic() - began) / _REWRITE_SHARE

    def _is_due(self, output: Output, final: bool) -> bool:
        return final or output.file is not None  # A stream is written once.

    def _secs(self) -> float:
        return time.monotonic() - self._began
