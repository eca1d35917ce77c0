"""`adaptbench script`: its runs, and their calls as one ordinary run of ours."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path

from adaptbench.experiment.entries import add_code, context_of, entry_of, repository_of
from adaptbench.experiment.history import Rounds
from adaptbench.record.context_model import GpuRecord
from adaptbench.record.io.document import assemble
from adaptbench.record.run import RunView
from adaptbench.sources.inventory import Inventory
from adaptbench.sources.request import Request
from adaptbench.sources.scripts.naming import Namer
from adaptbench.sources.scripts.process import Order, Place, Script, Timed, run_script
from adaptbench.workers import gpus
from adaptbench.workers.jobs import Failed, LoadedCode, Measured


class ScriptSession:
    def __init__(self, request: Request, words: Sequence[str], stdout: int | None) -> None:
        self._settings = request.settings
        self._order, self._script = Order(words, request.config, request.flags), Script(Path(words[0]))
        chosen = gpus.chosen_gpus(self._settings)[:1]
        self._place = Place(gpus.variables_for_first(chosen), stdout=stdout)
        self._runs: list[list[Timed]] = []
        self._began = time.monotonic()

    def run(self) -> int:
        """Returns the script's exit code. It is not run again after a failure."""
        for _ in range(self._settings.repeat or 1):
            self._runs.append([])
            if code := run_script(self._order, self._place, self._runs[-1].append, threading.Event()):
                return code
        return 0

    def record(self, *, complete: bool) -> RunView | None:
        """None if it has called no timer."""
        if not (all_rounds := self._rounds()):
            return None
        planned = Inventory([rounds.case for rounds in all_rounds], {}, LoadedCode())
        context = context_of(self._settings, planned, self._used_gpus(), repository_of([self._script.path]))
        entries = []
        for rounds in all_rounds:
            outcome = rounds.latest if isinstance(rounds.latest, Failed) else rounds.pooled()
            add_code(context, outcome)
            entries.append(entry_of(rounds.case, outcome, self._settings))
        return RunView(
            assemble(context, entries, complete=complete, host_secs=time.monotonic() - self._began)
        )

    def _rounds(self) -> list[Rounds]:
        namer, by_name = Namer(), dict[str, Rounds]()
        for run in self._runs:
            namer.learn(run)
        for timed in (timed for run in self._runs for timed in namer.named(run)):
            rounds = by_name.setdefault(timed.name, Rounds(timed.case(self._script, len(by_name))))
            if not isinstance(rounds.latest, Failed):  # A failure in any run fails the case.
                rounds.latest = timed.outcome
            if isinstance(timed.outcome, Measured):
                rounds.measured.append(timed.outcome)
                rounds.kinds.append("whole")
        return list(by_name.values())

    def _used_gpus(self) -> list[GpuRecord]:
        calls = [timed for run in self._runs for timed in run]
        used = {t.outcome.body["gpu"]["uuid"] for t in calls if isinstance(t.outcome, Measured)}
        return list({gpu["uuid"]: gpu for t in calls for gpu in t.visible if gpu["uuid"] in used}.values())
