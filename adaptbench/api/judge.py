"""`ab.Judge`: one problem, and candidates as they come."""

import hashlib
import os
import threading
import time
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from adaptbench.analysis.judgements import Judgement, judgements
from adaptbench.api.results import Run
from adaptbench.errors import UsageError
from adaptbench.experiment.entries import context_of, entry_of
from adaptbench.experiment.events import Event, Finished
from adaptbench.experiment.judging import JudgingPolicy
from adaptbench.experiment.loop import run_experiment
from adaptbench.record.io.document import assemble
from adaptbench.record.judged import REFERENCE
from adaptbench.record.model import Kind
from adaptbench.settings import DECLARATIONS, FOR_JUDGING, resolve, validate
from adaptbench.sources.inventory import inventory_to_judge, needed_gpus
from adaptbench.sources.judging.plan import Plan
from adaptbench.sources.judging.worker import JudgingWorker
from adaptbench.suite.benchmark import canonical_device
from adaptbench.workers import gpus

_REFERENCE_HOLDS_SECS = 600.0  # Then it is timed again, since a card's state drifts.
_KEPT_TEXTS = 8  # as many as the worker keeps builds of


class Judge:
    """Judges candidates for a problem, and stays warm between them. Use it in a `with`, or close it.

    This is no sandbox: candidates run with your rights. The keywords are the settings of `adaptbench judge`.
    """

    def __init__(self, problem: str | os.PathLike[str], *, device: str = "gpu", **settings: Any) -> None:
        for name in validate(settings):
            if (
                name not in FOR_JUDGING
                or DECLARATIONS[name].group in ("Output", "Cluster")
                or name in ("resume", "lock_clocks")
            ):
                raise UsageError(f"A Judge takes no {name}=.")
        self._settings = resolve(validate(settings))
        self._plan = Plan(_path(problem, "problem"), canonical_device(device), self._settings)
        self._stop, self._lock = threading.Event(), threading.Lock()
        chosen = gpus.chosen_gpus(self._settings)[:1]
        self._worker = JudgingWorker(gpus.variables_for_first(chosen), self._stop)
        self._closing = weakref.finalize(self, self._worker.close)
        self._texts: dict[Path, None] = {}
        try:
            planned = inventory_to_judge(self._worker, self._plan, {}, self._settings)
            visible = needed_gpus(self._worker, planned.cases, self._settings)
            self._context = context_of(self._settings, planned, chosen or visible[:1], None)
            self._time_reference()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End its processes, and remove what it has built."""
        self._closing()

    @property
    def reference(self) -> Judgement:
        """The problem's own time."""
        return self._judgements([])[REFERENCE]

    def submit(self, file: str | os.PathLike[str] | None = None, *, source: str | None = None) -> Judgement:
        """Judge one candidate: a file, or the text of one. Whatever it does, this returns its judgement."""
        if (file is None) == (source is None) or not isinstance(source, str | None):
            raise UsageError("submit takes a candidate's file, or its text as source=.")
        with self._lock:
            if not self._closing.alive:
                raise UsageError("This Judge has been closed.")
            path = _path(file, "candidate") if source is None else self._saved(source)
            if os.path.isdir(path):
                raise UsageError(f"{path} is a folder. Submit its files one by one, or use adaptbench judge.")
            candidates = self._plan.candidates([path])
            if time.monotonic() - self._timed_at > _REFERENCE_HOLDS_SECS:
                self._time_reference()
            return self._judgements(self._measure(dict(candidates), has_finals=False))[next(iter(candidates))]

    def _time_reference(self) -> None:
        self._reference = self._measure({REFERENCE: None}, has_finals=True)
        self._timed_at = time.monotonic()

    def _measure(self, candidates: dict[str, Path | None], *, has_finals: bool) -> list[tuple[Kind, Any]]:
        entries = []

        def keep(event: Event) -> None:
            if isinstance(event, Finished):
                entries.append(entry_of(event.case, event.outcome, self._settings))

        self._stop.clear()  # An interrupt has set it.
        self._worker.end_processes()
        run_experiment(
            JudgingPolicy(has_finals=has_finals), [self._plan.cases(candidates)], [self._worker], keep
        )
        return entries

    def _judgements(self, entries: Iterable[tuple[Kind, Any]]) -> dict[str, Judgement]:
        numbered = [
            (kind, entry | {"index": n}) for n, (kind, entry) in enumerate([*self._reference, *entries])
        ]
        run = Run(assemble(self._context, numbered, complete=True, host_secs=0.0))
        return {each.name: each for each in judgements(run)}

    def _saved(self, source: str) -> Path:
        """Triton reads a kernel from its file. The same text gets the same one, and so finds its build."""
        data = source.encode(errors="backslashreplace")
        is_json = self._plan.problem.format == "trace" and source.lstrip("\ufeff \t\r\n").startswith("{")
        file = (
            self._worker.folder
            / f"candidate_{hashlib.sha256(data).hexdigest()[:8]}.{'json' if is_json else 'py'}"
        )
        file.write_bytes(data)
        self._texts[file] = self._texts.pop(file, None)
        for old in list(self._texts)[:-_KEPT_TEXTS]:
            del self._texts[old]
            old.unlink(missing_ok=True)
        return file


def _path(given: object, what: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"The {what} must be a path, not {type(given).__name__}.")
    if "\n" in os.fsdecode(given):
        raise UsageError(f"The {what} must be a path. A candidate's text goes to submit(source=...).")
    return Path(os.fsdecode(given))
