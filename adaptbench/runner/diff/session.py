"""One diff from start to end."""

import os
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from adaptbench.analysis.comparison import Comparison
from adaptbench.analysis.sequential import MOST_PASSES, Family
from adaptbench.errors import UsageError
from adaptbench.record.run import RunView
from adaptbench.runner.diff.case import SIDES, Case, SideName
from adaptbench.runner.diff.outcome import RunBuilder, compare_cases
from adaptbench.runner.diff.progress import DiffProgress
from adaptbench.runner.diff.time_limit import TimeLimit
from adaptbench.runner.diff.turns import Turns, on_both
from adaptbench.sources.revision import git
from adaptbench.sources.revision.loading import Loader, benchmark_files, for_rounds
from adaptbench.sources.revision.provenance import Provenance
from adaptbench.sources.revision.scratch import scratch_folder
from adaptbench.sources.revision.side import Side
from adaptbench.sources.revision.trees import Trees, check_shared
from adaptbench.text import counted
from adaptbench.workers import gpus as placement
from adaptbench.workers.interrupts import Interrupts
from adaptbench.workers.messages import Inventory, Request


@dataclass(frozen=True)
class DiffOptions:
    ref: str
    threshold_percent: float
    time_limit_secs: float | None = None
    build: str | None = None
    share: Sequence[Path] = ()
    same_benchmarks: bool = False
    force: bool = False


@dataclass(frozen=True)
class Diff:
    runs: dict[SideName, RunView]
    comparison: Comparison
    interrupted: bool


class DiffSession:
    def __init__(self, request: Request, options: DiffOptions) -> None:
        self._request, self._options = request, options
        self._progress, self._stop, self._interrupts = DiffProgress(), threading.Event(), Interrupts()

    def run(self) -> Diff:
        """After an interrupt, it returns what the finished rounds have shown."""
        for name in git.LOCATION_VARIABLES:  # for the builds, the benchmarks and the runs' contexts too
            os.environ.pop(name, None)
        root = git.find_root(Path.cwd())
        commit = git.find_commit(root, self._options.ref)
        self._request = for_rounds(self._request)
        self._files = benchmark_files(self._request)
        check_shared(self._options.share, root)
        with self._interrupts, ExitStack() as resources:
            resources.callback(self._progress.clear)
            self._title = f"{self._options.ref} ({commit[:10]})"
            try:
                self._prepare_trees(Trees(root, commit, resources.enter_context(scratch_folder())))
            except OSError as error:
                raise UsageError(f"Cannot prepare a copy of the revision: {error}.") from None
            return self._measure(resources)

    def _prepare_trees(self, trees: Trees) -> None:
        self._trees = trees
        self._sides: dict[SideName, Side] = {
            "base": Side(f"the revision {self._title}", trees.base, trees),
            "new": Side("the working tree", trees.working, trees),
        }
        # A library holds the code under test, so each side must build its own.
        sources = [file for file in self._files if file.suffix != ".so"]
        self._trees.borrow_benchmarks(sources, replace=self._options.same_benchmarks)
        if self._options.build:
            # The base first, so that whatever a build installs ends up as the working tree's.
            for side in self._sides.values():
                self._progress.say(f"Building {side.title}.")
                side.build(self._options.build, self._options.share, self._progress.write)
        for path in self._options.share:  # after the build, which would write through the links
            self._trees.share(path)

    def _measure(self, resources: ExitStack) -> Diff:
        settings, options = self._request.settings, self._options
        chosen = placement.chosen_gpus(settings)
        if len(chosen) > 1 and "devices" in self._request.flags:
            raise UsageError("Both sides take turns on one GPU, so --devices must be one number.")
        variables = placement.variables_for(chosen[0]) if chosen else {}
        self._provenance = Provenance(self._trees, self._files, built=bool(options.build))
        loader = Loader(
            self._trees, self._sides, self._provenance, variables, self._progress.write, self._stop, resources
        )
        workers, inventories, notes = loader.load(self._request)
        visible = on_both(lambda side: workers[side].survey(), self._stop)
        gpus = chosen[:1] or (visible["new"] or visible["base"])[:1]
        builder = RunBuilder(settings, inventories, gpus, {name: s.tree for name, s in self._sides.items()})
        if settings.lock_clocks is not None:
            from adaptbench.backends.cuda.monitor.clock_lock import ClockLock

            builder.watch(resources.enter_context(ClockLock([gpus[0]["uuid"]], settings.lock_clocks)))

        cases = self._cases(inventories)
        self._progress.say(
            f"Comparing the working tree with {self._title}: {counted(len(cases), 'specialization')}."
        )
        turns = Turns(workers, self._progress, self._stop)
        interrupted = False
        try:
            self._take_passes(turns, cases, builder)
        except KeyboardInterrupt:
            if not any(case.evidence.passes for case in cases):
                raise
            interrupted = True
            notes.append(f"Interrupted in pass {turns.passes}.")
        on_both(lambda side: workers[side].close(), self._stop)
        self._verify()
        notes = self._provenance.notes(self._sides["base"].loaded(), self._sides["new"].loaded()) + notes
        left = [c.evidence.passes for c in cases if not c.finished and not c.evidence.decided]
        if left and not interrupted:
            more = "--time-limit-secs or " if min(left) < MOST_PASSES else ""
            notes.append(
                f"{len(left):,} undecided after pass {turns.passes}. Raise {more}--threshold-percent."
            )
        runs = builder.runs(cases, turns.packages)
        comparison = compare_cases(runs, cases, options.threshold_percent, options.force, notes)
        return Diff(runs, comparison, interrupted)

    def _cases(self, inventories: dict[SideName, Inventory]) -> list[Case]:
        items = {side: {item.name: item for item in inventories[side].specializations} for side in SIDES}
        names = items["new"] if self._request.settings.shard else items["new"] | items["base"]
        count = max(len(items["new"].keys() & items["base"].keys()), 1)
        family = Family(count, self._options.threshold_percent)
        return [Case({s: items[s][name] for s in SIDES if name in items[s]}, family) for name in names]

    def _take_passes(self, turns: Turns, cases: list[Case], builder: RunBuilder) -> None:
        limit = TimeLimit(self._options.time_limit_secs, len(cases))
        self._progress.begin(len(cases))
        while cases:
            turns.take_pass(cases, limit.allows)
            self._verify()
            if turns.passes == 1:
                self._progress.mute_users()
                if not self._options.force:
                    builder.finish_incomparable(cases)
            for case in cases:
                if case.finished:
                    self._progress.finish(case)
            cases = [case for case in cases if not case.finished and limit.allows(case)]

    def _verify(self) -> None:
        self._provenance.verify(self._sides["base"].loaded(), self._sides["new"].loaded())
