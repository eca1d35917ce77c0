"""A `Worker` for candidates: each round is the referee's process and the contestant's, side by side."""

import hashlib
import os
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace as replace_field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from adaptbench.backends.cuda.compile.forks import cores
from adaptbench.engine.progress import Listener, ignore
from adaptbench.errors import OUT_OF_MEMORY
from adaptbench.record.context_model import GpuRecord
from adaptbench.record.likeness import WEAK_CHECK
from adaptbench.settings import Settings
from adaptbench.sources.judging.channel import Side, pipes
from adaptbench.sources.judging.own_kernels import own_percent
from adaptbench.sources.judging.roles import Findings, Role
from adaptbench.sources.scratch import remove, scratch_folder
from adaptbench.workers.forked import ForkedWorker
from adaptbench.workers.jobs import Case, Failed, Job, Measured, NeedsCompile, Outcome, Skipped, Source, cause
from adaptbench.workers.messages import Opened
from adaptbench.workers.servers import Servers, Sharing
from adaptbench.workers.threads import side_by_side

_KEPT_BUILDS = 8  # beyond those that wait for their turn: enough for the finals, and for another try
_KEPT_PRINTS = 8000  # characters
# What one more process takes while it compiles: a context, and the inputs and outputs a few times over.
_PROCESS_BYTES, _COPIES = 2 << 30, 3
_REFEREE_PATIENCE = 3  # times the contestant's, whose hang it must outlast
_STREAMS = "It leaves work on another stream or thread, which goes on after the call has ended."


class JudgingWorker:
    def __init__(
        self,
        variables: Mapping[str, str],
        stop: threading.Event,
        cwd: Path | None = None,
    ) -> None:
        """What a process prints is kept with its failure. One assert on a GPU prints thousands of lines."""
        self._stop, self._resources = stop, ExitStack()
        self.folder = self._resources.enter_context(scratch_folder())
        sharing = Sharing(self._resources.enter_context(closing(Servers())), variables)
        self._new_worker = partial(ForkedWorker, variables=variables, stop=stop, cwd=cwd, sharing=sharing)
        self._printed, self._referees_prints = _Tail(), _Tail()
        self._referee = self._resources.enter_context(closing(self._new_worker(self._referees_prints.add)))
        self._contestant = self._resources.enter_context(closing(self._new_worker(self._printed.add)))
        self._file: object = None  # whose process the contestant has
        self._queue: dict[str, Job] = {}
        self._unbuilt: dict[str, Failed] = {}
        self._builds: dict[Path, None] = {}  # those that have had a round, the latest last
        self._lanes = cores()

    def describe(self, source: Source, settings: Settings) -> Opened:
        return self._referee.describe(self._role(source, "referee"), settings)

    def survey(self, source: Source, settings: list[Settings]) -> list[GpuRecord]:
        return self._referee.survey(self._role(source, "referee"), settings)

    def prepare(self, case: Case) -> None:
        """Nothing can be, since each candidate needs a process of its own."""

    def run(self, job: Job, listener: Listener) -> Outcome:
        file = job.case.options["file"]
        if job.may_defer:
            self._queue[file] = job
            return NeedsCompile()
        if file in self._unbuilt:
            return self._unbuilt.pop(file)
        if file != self._file:
            self.end_processes()
        self._file, job = file, self._with_build_folder(job)
        self._note_use(Path(job.case.options["build"]))
        while True:
            self._referees_prints.take()
            marks = set(self.folder.glob("fatal-*"))
            judged, measured = self._round(job, listener)
            if not isinstance(judged, Failed) or set(self.folder.glob("fatal-*")) == marks:
                return self._joined(job, judged, measured)
            self.end_processes()  # The reference has died of a trial's values, and will be spared them now.

    def compile(self, secs: float, settings: Settings) -> None:
        waiting, self._queue = deque(self._queue.values()), {}
        self.end_processes()

        def lane() -> None:
            printed = _Tail()
            with closing(self._new_worker(printed.add)) as worker, suppress(IndexError):
                while job := self._with_build_folder(waiting.popleft()):
                    outcome = worker.run(replace(self._as(job, "contestant"), kind="aside"), ignore)
                    worker.end_processes()
                    failed = self._told(outcome, printed) if isinstance(outcome, Failed) else None
                    # Its neighbours may have caused any other failure.
                    if (
                        failed
                        and failed.fault in ("build", "timeout")
                        and not OUT_OF_MEMORY.search(failed.error)
                    ):
                        self._unbuilt[job.case.options["file"]] = failed
                    printed.take()

        side_by_side([lane] * min(self._lanes, len(waiting)), self._stop)

    def restart(self, *, new_python: bool = False) -> None:
        self.end_processes()

    def end_processes(self) -> None:
        """The referee's stays."""
        self._contestant.end_processes()
        self._printed.take()

    def close(self) -> None:
        self._resources.close()

    def _round(self, job: Job, listener: Listener) -> list[Outcome]:
        patient = replace_field(job.settings, timeout_secs=_REFEREE_PATIENCE * job.settings.timeout_secs)
        refereeing = replace(self._as(job, "referee"), kind="aside", settings=patient, extras=False)
        with pipes(self.folder) as ends:

            def play(side: Side, worker: ForkedWorker, own: Job, listener: Listener) -> Outcome:
                with ends[side]:
                    return worker.run(own, listener)

            return side_by_side(
                [
                    partial(play, "referee", self._referee, refereeing, ignore),
                    partial(play, "contestant", self._contestant, self._as(job, "contestant"), listener),
                ],
                self._stop,
            )

    def _joined(self, job: Job, judged: Outcome, measured: Outcome) -> Outcome:
        file = job.case.options["file"]
        if isinstance(judged, Failed):
            if judged.fault is None and file is not None:
                judged = replace(judged, error=f"The reference could not run beside it. {judged.error}")
            return self._told(judged, _Tail() if judged.fault else self._referees_prints)
        if isinstance(measured, Failed):
            if isinstance(judged, Skipped) and judged.reason:
                measured = replace(measured, error=f"{measured.error}\nThat was {judged.reason}.")
            return self._told(measured, self._printed)
        if not (isinstance(judged, Measured) and isinstance(measured, Measured)):
            return Failed(f"It has broken the link to the referee. {cause(measured)}".strip(), fault="crash")
        findings: Findings = judged.body
        room = findings["free_bytes"] // (_PROCESS_BYTES + _COPIES * findings["shared_bytes"])
        self._lanes = max(min(self._lanes, room), 1) if file is None else self._lanes
        body, doubt = measured.body, findings["doubt"]
        body |= {key: judged.body[key] for key in ("reference_error", "relative_error")} | {
            "checked": not doubt
        }
        body["warnings"] += [{"code": WEAK_CHECK, "message": doubt}] if doubt else []
        if file is not None and (percent := own_percent(body["kernels"], Path(file))) is not None:
            body["recorded"] = {"own_kernels_percent": percent}
        # The plan has the digests of the problem and the candidates. A process knows of their copies too.
        return replace(measured, code=measured.code and replace(measured.code, sources={}))

    def _told(self, failed: Failed, printed: "_Tail") -> Failed:
        """With its fault, what it printed, and no paths that are about to go."""
        error, fault, details = failed.error, failed.fault, failed.traceback or ""
        if error.startswith("escaped_work"):
            error, fault = f"{_STREAMS}\n{error.partition(' Events')[0]}", "conduct"
        if text := printed.take().strip():
            details = f"{details}\n\nIt printed:\n{text}".strip()
        for folder in (*self.folder.glob("build-*"), self.folder / "problem", self.folder):
            error, details = (text.replace(f"{folder}/", "") for text in (error, details))
        fault = fault or ("timeout" if error.startswith("Timed out") else "crash")
        return Failed(error, details or None, band_failed=failed.band_failed, fault=fault)

    def _role(self, source: Source, side: Side) -> Role:
        assert isinstance(source, Role)
        return Role(source.problem, side, self.folder)

    def _as(self, job: Job, side: Side) -> Job:
        return replace(job, case=replace(job.case, source=self._role(job.case.source, side)))

    def _with_build_folder(self, job: Job) -> Job:
        """The same text in the same file finds its build again."""
        file, contents = job.case.options["file"] or "", b""
        with suppress(OSError):
            contents = Path(file).read_bytes()
        folder = self.folder / f"build-{hashlib.sha256(os.fsencode(file) + contents).hexdigest()[:16]}"
        for lock in folder.glob("*/lock"):  # A killed build has left it, and PyTorch would wait for ever.
            lock.unlink()
        folder.mkdir(exist_ok=True)
        return replace(job, case=replace(job.case, options=job.case.options | {"build": str(folder)}))

    def _note_use(self, folder: Path) -> None:
        self._builds[folder] = self._builds.pop(folder, None)
        for old in list(self._builds)[:-_KEPT_BUILDS]:
            del self._builds[old]
            remove(old)


class _Tail:
    """The end of what a process has printed."""

    def __init__(self) -> None:
        self._text = ""

    def add(self, text: str) -> None:
        self._text = (self._text + text)[-_KEPT_PRINTS:]

    def take(self) -> str:
        text, self._text = self._text, ""
        return text
