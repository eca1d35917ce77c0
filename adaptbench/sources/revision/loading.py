"""Getting both sides to the point where they have imported the benchmarks."""

import os
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from adaptbench.errors import UsageError
from adaptbench.sources.inventory import Inventory, take_inventory
from adaptbench.sources.request import Request
from adaptbench.sources.revision.moved import find_formers
from adaptbench.sources.revision.provenance import Provenance
from adaptbench.sources.revision.side import Side
from adaptbench.sources.revision.trees import Trees
from adaptbench.suite.discovery import files_in
from adaptbench.workers.forked import ForkedWorker
from adaptbench.workers.servers import Servers
from adaptbench.workers.threads import side_by_side

# Many short rounds see the two sides at nearly the same moments, which no long and quiet one can.
_NO_WAIT = {"noise_tolerance_percent": 1000.0}
_NOT_FOR_DIFF = ("dry", "in_process", "isolate", "profile", "repeat", "resume")


def for_rounds(request: Request) -> Request:
    """The request, with no wait for low noise unless the user has asked for one."""
    if not request.paths:
        raise UsageError(
            "Name the benchmarks, as in adaptbench diff main benchmarks/, or set paths in [tool.adaptbench]."
        )
    config = {name: value for name, value in request.config.items() if name not in _NOT_FOR_DIFF}
    chosen = _NO_WAIT.keys() & request.settings.given
    return replace(request, config=config if chosen else config | _NO_WAIT)


def benchmark_files(request: Request) -> list[Path]:
    return [file for path in request.paths for file in files_in(path)]


@dataclass
class Loader:
    """`resources` closes the workers."""

    trees: Trees
    base: Side
    new: Side
    provenance: Provenance
    variables: Mapping[str, str]
    write: Callable[[str], None]
    stop: threading.Event
    servers: Servers
    resources: ExitStack
    same_benchmarks: bool
    _formers: set[Path] = field(default_factory=set)  # the base's files that stand for renamed ones

    def load(self, request: Request) -> tuple[list[ForkedWorker], list[Inventory], list[str]]:
        """Each side's worker and inventory, the base's first, and notes on what the base had to leave out."""
        for file in benchmark_files(request):
            if file.suffix == ".so" and (
                self.trees.name_of(file) is None or not self.trees.in_base(file).exists()
            ):
                raise UsageError(
                    f"The revision has no {file} of its own. Give --build a command that builds it inside "
                    'each tree, such as --build "cmake -B build && cmake --build build".'
                )
        notes = [] if self.same_benchmarks else self._give_back_moved(request)
        workers = [self._worker(self.base), self._worker(self.new)]
        base, new = side_by_side(
            [partial(_tried, workers[0], self._for_base(request)), partial(_tried, workers[1], request)],
            self.stop,
        )
        if isinstance(new, UsageError):
            raise new
        if isinstance(base, UsageError):
            for worker in workers:
                worker.close()
            self.provenance.require_built(self.new.loaded(), str(base))  # the likeliest cause
            workers[1] = self._worker(self.new)
        while isinstance(base, UsageError):
            workers[0].close()
            more = self._give_back_unimportable(request)
            if not (more and self._for_base(request).paths):
                raise UsageError(f"In {self.base.title}: {base}{self._hint(request)}")
            notes += more
            self.base.loaded().clear()  # Those loads measured nothing.
            workers[0] = self._worker(self.base)
            base = _tried(workers[0], self._for_base(request))
        return workers, [self._asked_for(request, base, new), new], notes

    def _worker(self, side: Side) -> ForkedWorker:
        worker = side.worker(self.write, self.variables, self.stop, self.servers)
        return self.resources.enter_context(closing(worker))

    def _for_base(self, request: Request) -> Request:
        """A shard is the working tree's to deal, since one more benchmark would shift every share."""
        paths = [path for path in map(self.trees.in_base, request.paths) if _has_files(path)]
        paths += sorted(self._formers)
        headers = tuple(str(self.trees.in_base(folder)) for folder in request.settings.include_dir)
        own = {"include_dir": tuple(filter(os.path.isdir, headers))} if headers else {}
        if nvcc_flags := request.settings.nvcc_flags:
            own["nvcc_flags"] = tuple(map(self.base.moved, nvcc_flags))
        return replace(request, paths=paths, flags={**request.flags, "shard": None, **own})

    def _give_back_moved(self, request: Request) -> list[str]:
        """A file that was renamed or split off may hold the code under test, so the base must run its own."""
        with closing(self._worker(self.base)) as base, closing(self._worker(self.new)) as new:
            formers = find_formers(
                self.trees, (base, self._for_base(request).settings), (new, request.settings)
            )
        for side in (self.base, self.new):
            side.loaded().clear()  # Those loads measured nothing.
        notes = []
        for name, files in formers.items():
            self.trees.give_back(name)
            self._formers |= {self.trees.base / file for file in files}
            notes.append(
                f"For {name}, the revision ran its own {' and '.join(files)}."
                if files
                else f"{name} holds code of the revision's {self.trees.origins[name]}, so it counts as added."
            )
        if notes and not self._for_base(request).paths:
            raise UsageError(f"{notes[0]} To run it on both sides all the same, add --same-benchmarks.")
        return notes

    def _asked_for(self, request: Request, base: Inventory, new: Inventory) -> Inventory:
        """Without the other benchmarks of a former file that lies outside the named paths."""
        named = set(map(self.trees.in_base, request.paths))
        outside = {file for file in self._formers if named.isdisjoint(file.parents) and file not in named}
        wanted = {case.meta["algo"] for case in new.cases}
        cases = [
            c
            for c in base.cases
            if c.meta["algo"] in wanted or getattr(c.source, "path", None) not in outside
        ]
        return replace(base, cases=cases)

    def _give_back_unimportable(self, request: Request) -> list[str]:
        """A new benchmark of a new function has nothing to be compared with, and must not stop the rest."""
        notes, base = [], self._for_base(request).settings
        flags = {"nvcc_flags": base.nvcc_flags, "include_dir": base.include_dir}
        with closing(self._worker(self.base)) as worker:
            for name in sorted(self.trees.new_benchmarks & self.trees.borrowed):
                try:
                    take_inventory(worker, Request([self.trees.base / name], {}, flags, {}, []))
                except UsageError as error:
                    if "has no benchmarks" in str(error):  # a helper, which the others may need
                        continue
                    self.trees.give_back(name)
                    cause = str(error).strip().splitlines()[-1]
                    notes.append(f"The revision's code cannot run {name}, so it counts as added: {cause}")
        return notes

    def _hint(self, request: Request) -> str:
        names = set(map(self.trees.name_of, benchmark_files(request)))
        if (names & self.trees.changed) - self.trees.borrowed - self.trees.new_benchmarks:
            return "\nTo run the working tree's benchmark files on both sides, add --same-benchmarks."
        return "\nIf it needs a file that git ignores, make that with --build or lend it with --share."


def _tried(worker: ForkedWorker, request: Request) -> Inventory | UsageError:
    try:
        return take_inventory(worker, request)
    except UsageError as error:
        return error


def _has_files(path: Path) -> bool:
    try:
        return bool(files_in(path))
    except UsageError:
        return False
