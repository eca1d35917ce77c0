"""A `Worker` for one side of a diff of a script. Each run of the script gives every case one round."""

import threading
from dataclasses import replace
from pathlib import Path

from adaptbench.engine.progress import Listener
from adaptbench.settings import Settings
from adaptbench.sources.scripts.naming import Namer
from adaptbench.sources.scripts.process import Order, Place, Timed, run_script
from adaptbench.workers.jobs import Case, Failed, Job, Outcome, Skipped

_KEPT_LINES = 20  # of what it has printed, for an error


class ScriptWorker:
    def __init__(self, order: Order, place: Place, log: Path, namer: Namer, stop: threading.Event) -> None:
        self._order, self._place, self._log, self._namer, self._stop = order, place, log, namer, stop
        self._unused: dict[str, Timed] = {}
        self._used: set[str] | None = None  # None until it has run
        self.error = ""  # of the latest run

    def run_whole(self, *, extras: bool, variables: dict[str, str] | None = None) -> list[Timed]:
        found: list[Timed] = []
        with open(self._log, "wb") as log:
            place = replace(self._place, stdout=log.fileno(), stderr=log.fileno())
            place = replace(place, variables={**place.variables, **(variables or {})})
            code = run_script(replace(self._order, extras=extras), place, found.append, self._stop)
        lines = self._log.read_text("utf-8", "backslashreplace").splitlines()[-_KEPT_LINES:] if code else []
        self.error = "\n".join((f"The script exited with {code}.", *lines)) * bool(code)
        return found

    def run(self, job: Job, listener: Listener) -> Outcome:
        name = job.case.name
        if self._used is None or name in self._used:
            calls = self._namer.named(self.run_whole(extras=job.extras))
            self._unused, self._used = {timed.name: timed for timed in calls}, set()
        self._used.add(name)
        if name not in self._unused:
            return (
                Failed(self.error)
                if self.error
                else Skipped("The script did not make this call again under this name.")
            )
        return self._unused.pop(name).outcome

    def restart(self, *, new_python: bool = False) -> None:
        self._used = None

    def prepare(self, case: Case) -> None:
        """It would run beside the other side."""

    def compile(self, secs: float, settings: Settings) -> None:
        """Nothing is deferred."""

    def end_processes(self) -> None:
        """None outlasts a run."""

    def close(self) -> None:
        """Nor does anything else."""
