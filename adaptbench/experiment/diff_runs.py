"""From a diff's rows to its two runs, and to the comparison that `compare`'s outputs show."""

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adaptbench.analysis.comparison import Comparison, Pair, compare_runs, notes_on_intervals
from adaptbench.experiment.clock_watch import ClockWatch
from adaptbench.experiment.entries import add_code, context_of, entry_of
from adaptbench.experiment.row import BASE, NEW, Row
from adaptbench.record.context_model import GpuRecord
from adaptbench.record.io.document import assemble
from adaptbench.record.model import Kind
from adaptbench.record.run import RunView
from adaptbench.settings import Settings
from adaptbench.sources.inventory import Inventory

if TYPE_CHECKING:
    from adaptbench.backends.cuda.monitor.clock_lock import ClockLock


class RunBuilder:
    """Each side's run is an ordinary one. `inventories` and `trees` have the base's first."""

    def __init__(
        self,
        settings: Settings,
        inventories: Sequence[Inventory],
        gpus: list[GpuRecord],
        trees: Sequence[Path],
    ) -> None:
        self._settings, self._began = settings, time.monotonic()
        self._watches: list[ClockWatch] = []
        self._contexts = [
            context_of(settings, inventory, gpus, tree)
            for inventory, tree in zip(inventories, trees, strict=True)
        ]

    def watch(self, lock: "ClockLock") -> None:
        self._watches = [ClockWatch(lock, context) for context in self._contexts]

    def runs(self, rows: Sequence[Row]) -> list[RunView]:
        runs, rows = [], [row for row in rows if not row.is_left_out]
        for side in (BASE, NEW):
            context, entries = self._contexts[side], list(self._entries(rows, side))
            context["general"]["specialization_count"] = count = sum(side in row.sides for row in rows)
            secs = time.monotonic() - self._began
            runs.append(RunView(assemble(context, entries, complete=len(entries) == count, host_secs=secs)))
        return runs

    def finish_incomparable(self, rows: Sequence[Row]) -> None:
        """More rounds could not give these a verdict."""
        names = {pair.name for pair in compare_runs(*self.runs(rows)).pairs if pair.differences}
        for row in rows:
            row.is_comparable = row.name not in names

    def _entries(self, rows: Sequence[Row], side: int) -> Iterator[tuple[Kind, Any]]:
        for row in rows:
            if (outcome := row.outcome(side)) is None:
                continue
            kind, made = entry_of(row.sides[side].case, outcome, self._settings)
            add_code(self._contexts[side], outcome)
            if kind == "specializations":
                made["settings"].pop("shard", None)  # The base is given none.
                if self._watches:
                    self._watches[side].judge(made)
            yield kind, made


def compare_rows(
    runs: Sequence[RunView], rows: Sequence[Row], threshold_percent: float, force: bool, notes: list[str]
) -> Comparison:
    """What `compare` would say of the runs, but with the figures and verdicts of the paired rounds."""
    unpaired = compare_runs(*runs, threshold_percent=threshold_percent, force=force)
    by_name = {row.name: row for row in rows}

    def paired(pair: Pair) -> Pair:
        row = by_name[pair.name]
        return replace(pair, **vars(row.change()), assumed=False) if pair.verdict and row.has_pairs else pair

    pairs = list(map(paired, unpaired.pairs))
    ratios = [pair.ratio for pair in pairs if pair.verdict and pair.ratio]
    mean = statistics.geometric_mean(ratios) if ratios else None
    once = [row.name for row in rows if row.once and row.is_paired]
    notes = notes + [
        f"{name} failed when run again in one process, so each process ran it once." for name in once
    ]
    outdated = notes_on_intervals(unpaired.pairs)  # The paired ones replace those.
    notes += [note for note in unpaired.notes if note not in outdated]
    unchanged = [row.name for row in rows if row.is_left_out]
    return replace(unpaired, pairs=pairs, geometric_mean=mean, notes=notes, unchanged=unchanged)
