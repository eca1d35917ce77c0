"""A run's results while it runs: on disk at once, never half written, at linear cost."""

import time
from collections.abc import Callable
from contextlib import ExitStack

from adaptbench.experiment.history import is_unfinished
from adaptbench.experiment.journal import Journal, RoundMark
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
    """No earlier file is replaced until `start`. One that is `held` touches none until `release`.

    `context` may be changed at any time after `start`.
    """

    context: ContextRecord

    def __init__(
        self,
        outputs: Outputs,
        indent: int,
        as_csv: Callable[[RunView], bytes] | None = None,
        *,
        held: bool = False,
    ) -> None:
        self.started = False
        self._outputs, self._document = outputs, Document(indent)
        self._as_csv = as_csv
        self.finished: set[str] = set()  # the names whose entries have all their rounds
        self._complete = False
        self._is_saved = True
        self._next_rewrite = 0.0
        self._saved_context = b""
        self._is_held = held
        self._journal = Journal(outputs.json.file) if outputs.json.file and not held else None
        self._locks = ExitStack()
        if not held:
            self._locks.enter_context(outputs.json.locked())

    def __len__(self) -> int:
        return len(self._document)

    def keep(self, kind: Kind, entry: Entry) -> None:
        """Take an entry over from an earlier run, before `start`."""
        self._document.add(kind, entry)
        (self.finished.discard if is_unfinished(entry) else self.finished.add)(entry["name"])

    def start(self, context: ContextRecord, earlier_secs: float = 0.0) -> None:
        self.context = context
        self._began = time.monotonic() - earlier_secs
        self._rewrite(final=False)
        self.started = True

    def add(self, kind: Kind, entry: Entry) -> None:
        """When this returns, the entry is in the journal. `save_if_due` takes it to the file."""
        self.keep(kind, entry)
        self._append(kind, entry)
        self._is_saved = False

    def add_round(self, entry: Entry, mark: RoundMark) -> None:
        """One round, as if it were the whole result. When this returns, a kill cannot lose it."""
        self._append("specializations", entry, mark)

    def save_if_due(self) -> None:
        """Call it between rounds. Results finish in bursts, and each burst then costs one rewriting."""
        small = len(self) <= _SMALL_COUNT and self._document.bytes_added <= _SMALL_BYTES
        if not self._is_saved and (small or time.monotonic() >= self._next_rewrite):
            self._rewrite(final=False)

    def finish(self, *, complete: bool) -> None:
        self._complete = complete
        self._rewrite(final=True)

    def release(self) -> None:
        if self._is_held:
            self._is_held = False
            self._rewrite(final=True)

    def close(self) -> None:
        self._locks.close()

    def run(self) -> RunView:
        """The run so far, without its raw samples and timelines."""
        outline = self._document.outline(self.context, complete=self._complete, host_secs=self._secs())
        return RunView(outline, mixed_code(self.context, "This run"))

    def _append(self, kind: Kind, entry: Entry, mark: RoundMark | None = None) -> None:
        if self._journal is not None:
            context = dumps(self.context)
            changed = self.context if context != self._saved_context else None
            self._journal.append(
                self.context["adaptbench"]["run_id"], kind, entry, self._secs(), changed, mark
            )
            self._saved_context = context

    def _rewrite(self, *, final: bool) -> None:
        if self._is_held:
            return
        began = time.monotonic()
        json, csv = self._outputs.json, self._outputs.csv
        if self._is_due(json, final):
            json.write(self._document.encode(self.context, complete=self._complete, host_secs=self._secs()))
            if self._journal is not None:
                self._journal.drop_finished()
        if csv is not None and self._as_csv is not None and self._is_due(csv, final):
            csv.write(self._as_csv(self.run()))
        self._is_saved = True
        self._next_rewrite = began + (time.monotonic() - began) / _REWRITE_SHARE

    def _is_due(self, output: Output, final: bool) -> bool:
        return final or output.file is not None  # A stream is written once.

    def _secs(self) -> float:
        return time.monotonic() - self._began
