"""From a diff's cases to its two runs, and to the comparison that `compare`'s outputs show."""

import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adaptbench.analysis.comparison import Comparison, Pair, compare_runs
from adaptbench.experiment.clock_watch import ClockWatch
from adaptbench.experiment.entries import context_of, entry_of
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.io.document import assemble
from adaptbench.record.model import Kind
from adaptbench.record.run import RunView
from adaptbench.record.sources import add_sources
from adaptbench.runner.diff.case import SIDES, Case, SideName
from adaptbench.settings import Settings
from adaptbench.workers.messages import Gpu, Inventory

if TYPE_CHECKING:
    from adaptbench.backends.cuda.monitor.clock_lock import ClockLock

# compare's notes on its own intervals, which the paired ones replace.
_OF_UNPAIRED_RUNS = ("The spread between processes is assumed", "The machine was slower")


class RunBuilder:
    """Each side's run is an ordinary one, with one round from each of its processes."""

    def __init__(
        self,
        settings: Settings,
        inventories: Mapping[SideName, Inventory],
        gpus: list[Gpu],
        trees: Mapping[SideName, Path],
    ) -> None:
        self._settings, self._began = settings, time.monotonic()
        self._watches: dict[SideName, ClockWatch] = {}
        self._contexts: dict[SideName, ContextRecord] = {
            side: context_of(settings, inventory, gpus, trees[side])
            for side, inventory in inventories.items()
        }

    def watch(self, lock: "ClockLock") -> None:
        self._watches = {side: ClockWatch(lock, context) for side, context in self._contexts.items()}

    def runs(
        self, cases: Sequence[Case], packages: Mapping[SideName, dict[str, str]]
    ) -> dict[SideName, RunView]:
        runs = {}
        for side in SIDES:
            context, entries = self._contexts[side], list(self._entries(cases, side))
            context["environment"]["packages"] |= packages.get(side, {})
            context["general"]["specialization_count"] = count = sum(side in case.items for case in cases)
            secs = time.monotonic() - self._began
            runs[side] = RunView(assemble(context, entries, complete=len(entries) == count, host_secs=secs))
        return runs

    def finish_incomparable(self, cases: Sequence[Case]) -> None:
        """More rounds could not give these a verdict."""
        runs = self.runs(cases, {})
        names = {pair.name for pair in compare_runs(runs["base"], runs["new"]).pairs if pair.differences}
        for case in cases:
            case.finished |= case.name in names

    def _entries(self, cases: Sequence[Case], side: SideName) -> Iterator[tuple[Kind, Any]]:
        for case in cases:
            if (attempt := case.outcome(side)) is None:
                continue
            kind, made = entry_of(case.items[side], attempt, self._settings)
            if kind == "specializations":
                made["settings"].pop("shard", None)  # The base is given none.
                add_sources(self._contexts[side], attempt.sources)
                if side in self._watches:
                    self._watches[side].judge(made)
            yield kind, made


def compare_cases(
    runs: Mapping[SideName, RunView],
    cases: Sequence[Case],
    threshold_percent: float,
    force: bool,
    notes: list[str],
) -> Comparison:
    """What `compare` would say of the runs, but with the figures and verdicts of the paired rounds."""
    unpaired = compare_runs(runs["base"], runs["new"], threshold_percent=threshold_percent, force=force)
    by_name = {case.name: case for case in cases}

    def paired(pair: Pair) -> Pair:
        return (
            replace(pair, **vars(by_name[pair.name].evidence.change()), assumed=False)
            if pair.verdict
            else pair
        )

    pairs = list(map(paired, unpaired.pairs))
    ratios = [pair.ratio for pair in pairs if pair.verdict and pair.ratio]
    mean = statistics.geometric_mean(ratios) if ratios else None
    once = [case.name for case in cases if case.once and case.paired]
    notes = notes + [
        f"{name} failed when run again in one process, so each process ran it once." for name in once
    ]
    notes += [note for note in unpaired.notes if not note.startswith(_OF_UNPAIRED_RUNS)]
    return replace(unpaired, pairs=pairs, geometric_mean=mean, notes=notes)
