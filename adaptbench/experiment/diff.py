"""One diff from start to end."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from adaptbench.analysis.comparison import Comparison
from adaptbench.errors import OUT_OF_MEMORY, UsageError
from adaptbench.experiment.control import Control
from adaptbench.experiment.diff_runs import RunBuilder, compare_rows
from adaptbench.experiment.events import (
    Began,
    Event,
    Finished,
    Note,
    PassEnded,
    Printed,
    SlotListener,
    Started,
    ignore,
)
from adaptbench.experiment.loop import run_experiment
from adaptbench.experiment.paired import PairedPolicy
from adaptbench.experiment.row import BASE, MOST_PASSES, NEW
from adaptbench.record.context_model import GpuRecord
from adaptbench.record.run import RunView
from adaptbench.sources.inventory import Inventory, needed_gpus
from adaptbench.sources.preload import frameworks_imported_first
from adaptbench.sources.request import Request
from adaptbench.sources.revision import git
from adaptbench.sources.revision.environment import server_variables
from adaptbench.sources.revision.kept import KeptBuild
from adaptbench.sources.revision.loading import Loader, benchmark_files, for_rounds
from adaptbench.sources.revision.needs_gpu import require_gpu
from adaptbench.sources.revision.places import place_for
from adaptbench.sources.revision.provenance import Provenance
from adaptbench.sources.revision.rehearsal import Rehearser
from adaptbench.sources.revision.side import Side
from adaptbench.sources.revision.trees import Trees, check_shared
from adaptbench.sources.scratch import scratch_folder
from adaptbench.sources.scripts.worker import ScriptWorker
from adaptbench.text import counted
from adaptbench.workers.forked import ForkedWorker
from adaptbench.workers.gpus import chosen_gpus, variables_for_first
from adaptbench.workers.jobs import Case
from adaptbench.workers.threads import side_by_side


@dataclass(frozen=True)
class DiffOptions:
    ref: str
    threshold_percent: float
    time_limit_secs: float | None = None
    build: str | None = None
    share: Sequence[Path] = ()
    same_benchmarks: bool = False
    changed_only: bool = False
    force: bool = False

    def find_revision(self) -> tuple[Path, str]:
        """The repository's root, and the commit."""
        for name in git.LOCATION_VARIABLES:  # for the builds, the benchmarks and the runs' contexts too
            os.environ.pop(name, None)
        root = git.find_root(Path.cwd())
        commit = git.find_commit(root, self.ref)
        check_shared(self.share, root)
        return root, commit


@dataclass(frozen=True)
class Diff:
    runs: list[RunView]  # the base's, and the working tree's
    comparison: Comparison
    interrupted: bool


@dataclass(frozen=True)
class Loaded:
    """Each list but the last two has the base's first."""

    workers: Sequence[ForkedWorker | ScriptWorker]
    inventories: list[Inventory]
    cases: list[list[Case]]
    visible: list[GpuRecord]
    notes: list[str]
    rehearse: Callable[[], None] | None = None


class DiffSession:
    _one_round = False  # whether that is all that a process can give a case

    def __init__(self, request: Request, options: DiffOptions, show: SlotListener, control: Control) -> None:
        self._request, self._options, self._show = request, options, show
        self._control, self._stop = control, control.stop
        self._policy = PairedPolicy(
            options.threshold_percent,
            options.time_limit_secs,
            changed_only=options.changed_only,
            one_round=self._one_round,
        )

    def run(self) -> Diff:
        """After an interrupt, it returns what the finished rounds have shown."""
        root, commit = self._options.find_revision()
        self._request = for_rounds(self._request)
        self._files = benchmark_files(self._request)
        with self._control.interrupts, ExitStack() as resources:
            chosen = self._choose_gpu(root)
            self._variables = self._control.variables | variables_for_first(chosen)
            self._import_ahead(root)
            self._title = f"{self._options.ref} ({commit[:10]})"
            try:
                self._prepare_trees(root, commit, resources)
            except OSError as error:
                raise UsageError(f"Cannot prepare a copy of the revision: {error}.") from None
            return self._measure(chosen, resources)

    def _choose_gpu(self, root: Path) -> list[GpuRecord]:
        """Before anything is built."""
        chosen = chosen_gpus(self._request.settings)
        if len(chosen) > 1 and "devices" in self._request.flags:
            raise UsageError("Both sides take turns on one GPU, so --devices must be one number.")
        if self._options.build or any(file.suffix == ".cu" for file in self._files):
            require_gpu(self._files, root, self._request.settings)
        return chosen

    def _import_ahead(self, root: Path) -> None:
        if not self._options.build:  # which may install what would be imported
            for modules in dict.fromkeys(frameworks_imported_first(file.resolve()) for file in self._files):
                self._control.servers.start(modules, server_variables(root) | self._variables)

    def _prepare_trees(self, root: Path, commit: str, resources: ExitStack) -> None:
        scratch = resources.enter_context(scratch_folder())
        place = resources.enter_context(place_for(root, scratch))
        kept = resources.enter_context(closing(KeptBuild(place)))
        self._trees = trees = Trees(root, commit, scratch, place)
        self._sides = (
            Side(f"the revision {self._title}", trees.base, trees),
            Side("the working tree", trees.working, trees),
        )
        # A library holds the code under test, so each side must build its own.
        sources = [file for file in self._files if file.suffix != ".so"]
        trees.borrow_benchmarks(sources, replace=self._options.same_benchmarks)
        # The base first, so that whatever a build installs ends up as the working tree's.
        made = kept.build(trees, self._options.build, partial(self._build, self._sides[BASE]))
        # Nobody saves in the revision's copy, so it shows what builds write.
        if self._control.watched is not None:
            self._control.watched.expect_writes(root / name for name in made)
        self._build(self._sides[NEW])
        for path in self._options.share:  # after the build, which would write through the links
            trees.share(path)

    def _build(self, side: Side) -> None:
        if self._options.build:
            self._show(0, Note(f"Building {side.title}."))
            # A save does not change the revision, whose build would have to start from nothing again.
            stop = self._stop if side is self._sides[NEW] else None
            side.build(self._options.build, self._options.share, self._relay, stop)

    def _measure(self, chosen: list[GpuRecord], resources: ExitStack) -> Diff:
        settings, options = self._request.settings, self._options
        self._provenance = Provenance(self._trees, self._files, built=bool(options.build))
        loaded = self._load(resources)
        workers, cases, notes = loaded.workers, loaded.cases, loaded.notes
        gpus = chosen[:1] or loaded.visible[:1]
        self._arch = gpus[0]["arch"] if gpus and any(case.device == "gpu" for case in cases[NEW]) else None
        self._builder = RunBuilder(settings, loaded.inventories, gpus, [side.tree for side in self._sides])
        if settings.lock_clocks is not None and gpus:
            from adaptbench.backends.cuda.monitor.clock_lock import ClockLock

            self._builder.watch(resources.enter_context(ClockLock([gpus[0]["uuid"]], settings.lock_clocks)))
        total = len({case.name for side in cases for case in side})
        count = counted(total, "specialization")
        self._show(0, Note(f"Comparing the working tree with {self._title}: {count}."))
        self._show(0, Began(total))
        if loaded.rehearse:
            loaded.rehearse()
        policy, interrupted = self._policy, False
        try:
            run_experiment(policy, cases, workers, self._hear, stop=self._stop)
        except KeyboardInterrupt:
            if not any(row.has_pairs for row in policy.rows):
                raise
            interrupted = True
            notes.append(f"Interrupted in pass {policy.passes}.")
        side_by_side([worker.close for worker in workers], self._stop)
        self._verify()
        notes = self._provenance.notes(*(side.loaded() for side in self._sides)) + notes
        notes += [f"Built for different architectures: {text}." for text in self._unlike_builds()]
        left = [row.passes for row in policy.rows if not row.is_finished]
        if left and not interrupted:
            more = "--time-limit-secs or " if min(left) < MOST_PASSES else ""
            notes.append(
                f"{len(left):,} undecided after pass {policy.passes}. Raise {more}--threshold-percent."
            )
        runs = self._builder.runs(policy.rows)
        comparison = compare_rows(runs, policy.rows, options.threshold_percent, options.force, notes)
        return Diff(runs, comparison, interrupted)

    def _load(self, resources: ExitStack) -> Loaded:
        settings, options = self._request.settings, self._options
        loader = Loader(
            self._trees,
            *self._sides,
            self._provenance,
            self._variables,
            self._relay,
            self._stop,
            self._control.servers,
            resources,
            options.same_benchmarks,
        )
        workers, inventories, notes = loader.load(self._request)
        cases = [inventory.cases for inventory in inventories]
        names = {case.name for case in cases[NEW]}
        if settings.shard:  # The base is given none.
            cases[BASE] = [case for case in cases[BASE] if case.name in names]
        rehearsers = self._rehearsers(cases, resources)
        starts: list[Callable[[], Any]] = [partial(self._start, workers[s], cases[s]) for s in (BASE, NEW)]
        if has_room := all(workers[s].is_forked(case) for s in (BASE, NEW) for case in cases[s]):
            starts += [rehearser.prepare for rehearser in rehearsers]
        visible = side_by_side(starts, self._stop)
        rehearse = partial(self._rehearse, rehearsers, workers, has_room=has_room) if rehearsers else None
        return Loaded(workers, inventories, cases, visible[NEW] or visible[BASE], notes, rehearse)

    def _start(self, worker: ForkedWorker, cases: list[Case]) -> list[GpuRecord]:
        """Open its first process's context, which must not happen beside a round."""
        gpus = needed_gpus(worker, cases, self._request.settings)
        if cases and worker.is_forked(cases[0]):
            worker.prepare(cases[0])
        return gpus

    def _rehearsers(self, cases: list[list[Case]], resources: ExitStack) -> list[Rehearser]:
        """For the cases that both sides have, unless the trees are alike and whole."""
        common = set.intersection(*({case.name for case in side} for side in cases))
        if not common or not (self._trees.changed or self._trees.unusable):
            return []
        rehearsers = []
        for number, side in enumerate(self._sides):
            worker = side.worker(ignore, self._variables, self._stop, self._control.servers)
            own = [case for case in cases[number] if case.name in common]
            log = self._trees.scratch / f"used-{number}"
            rehearsers.append(Rehearser(resources.enter_context(closing(worker)), own, log))
        return rehearsers

    def _rehearse(self, rehearsers: list[Rehearser], workers: list[ForkedWorker], *, has_room: bool) -> None:
        def begin(case: Case) -> None:
            self._show(0, Started(case, "checking what it reads"))

        turns = [partial(rehearsers[BASE].rehearse, begin), partial(rehearsers[NEW].rehearse, ignore)]
        found = side_by_side(turns, self._stop) if has_room else []
        # For want of memory, one may have stopped short of some files.
        if not found or any(OUT_OF_MEMORY.search(error) for each in found for error in each.errors):
            side_by_side([worker.end_processes for worker in workers], self._stop)
            found = [turn() for turn in turns]
        side_by_side([rehearser.worker.close for rehearser in rehearsers], self._stop)
        self._provenance.verify_rehearsals(*found)

    def _hear(self, event: Event) -> None:
        if isinstance(event, PassEnded):
            self._verify()
            if event.number == 1 and not self._options.force:
                if unlike := self._unlike_builds():
                    raise UsageError(
                        f"The sides were built for different architectures ({unlike[0]}), so they are not "
                        "comparable. Name the architecture in --build, as with "
                        "-DCMAKE_CUDA_ARCHITECTURES=native, or add --force for verdicts all the same."
                    )
                self._builder.finish_incomparable(self._policy.rows)
        if not isinstance(event, Finished):  # One side's, when the diff is cut short. Only rows are shown.
            self._show(0, event)

    def _relay(self, text: str) -> None:
        """What the user's code or build printed. Later passes would repeat it, hundreds of times."""
        if self._policy.passes <= 1:
            self._show(0, Printed(text))

    def _unlike_builds(self) -> list[str]:
        base, new = (side.loaded() for side in self._sides)
        return self._provenance.unlike_builds(base, new, self._arch) if self._arch else []

    def _verify(self) -> None:
        self._provenance.verify(*(side.loaded() for side in self._sides))
