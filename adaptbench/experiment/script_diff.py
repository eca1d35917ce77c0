"""A diff of a script. The two sides run it whole, in turns."""

import re
from contextlib import ExitStack
from pathlib import Path

from adaptbench.errors import UsageError
from adaptbench.experiment.diff import DiffSession, Loaded
from adaptbench.experiment.events import Note
from adaptbench.settings import DECLARATIONS
from adaptbench.sources.inventory import Inventory
from adaptbench.sources.revision.rehearsal import Rehearsal
from adaptbench.sources.revision.side import Side
from adaptbench.sources.revision.startup.sitecustomize import LOG_VARIABLE
from adaptbench.sources.scripts.naming import Namer
from adaptbench.sources.scripts.process import Order, Place, Script, Timed, no_timer
from adaptbench.sources.scripts.worker import ScriptWorker
from adaptbench.workers.jobs import LoadedCode

_NOT_FOR_A_SCRIPT = {"tag", "axis", "shard", "size", "seed", "nvcc_flags", "include_dir"}


class ScriptDiff(DiffSession):
    _one_round = True

    def _import_ahead(self, root: Path) -> None:
        """A script's process does all its imports itself."""

    def _load(self, resources: ExitStack) -> Loaded:
        """A first run on each side finds its calls, and is its rehearsal."""
        flags = [DECLARATIONS[name].flag for name in _NOT_FOR_A_SCRIPT & self._request.flags.keys()]
        for flag in flags + ["--changed-only"] * self._options.changed_only:
            raise UsageError(f"{flag} does not go with a script. Put the script's own flags after --.")
        namer = Namer()
        workers, runs, rehearsals = zip(*(self._rehearsed(side, namer) for side in self._sides), strict=True)
        calls = [list(namer.named(run)) for run in runs]
        self._provenance.verify_rehearsals(*rehearsals)
        for side, worker, own in zip(self._sides, workers, calls, strict=True):
            if worker.error or not own:
                raise UsageError(f"In {side.title}: {worker.error or no_timer(self._files[0])}")
        script, wanted = Script(self._files[0]), self._request.settings.filter or ""
        cases = [[t.case(script, n) for n, t in enumerate(own) if re.search(wanted, t.name)] for own in calls]
        if not any(cases):
            raise UsageError(f"--filter {wanted!r} matches no call. One is {calls[-1][0].name!r}.")
        inventories = [Inventory(own, {}, LoadedCode()) for own in cases]
        return Loaded(workers, inventories, cases, max((timed.visible for timed in calls[-1]), key=len), [])

    def _rehearsed(self, side: Side, namer: Namer) -> tuple[ScriptWorker, list[Timed], Rehearsal]:
        request, trees = self._request, self._trees
        self._show(0, Note(f"Running the script in {side.title}."))
        file = trees.in_base(self._files[0]) if side.tree == trees.base else self._files[0].absolute()
        order = Order([str(file), *request.option_args], request.config, request.flags)
        place = Place(side.variables() | dict(self._variables), side.folder)
        worker = ScriptWorker(order, place, trees.scratch / "printed", namer, self._stop)
        (log := trees.scratch / "used").write_bytes(b"")
        calls = worker.run_whole(extras=False, variables={LOG_VARIABLE: str(log)})
        namer.learn(calls)
        return worker, calls, Rehearsal.read(log, [worker.error])
