"""The one loop. It carries out a policy's steps, and alone deals with workers, time limits and interrupts."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace as replace_field
from functools import partial

from msgspec.structs import replace

from adaptbench.engine.protocols import WallClock
from adaptbench.errors import AdaptbenchError
from adaptbench.experiment.events import Emit, Finished, Note, RoundEnded, Started, ignore
from adaptbench.experiment.history import History, Rounds, marked_unfinished
from adaptbench.experiment.policy import Compile, EndProcesses, Finish, NewProcesses, Policy, Step, Take
from adaptbench.text import counted
from adaptbench.workers.jobs import Case, Failed, Job, Measured, Outcome, Worker
from adaptbench.workers.threads import side_by_side

# A benchmark that hangs the second time must not hold the run up for the whole default limit.
_LATER_ROUND_FACTOR, _LEAST_LATER_ROUND_SECS = 10, 60.0


def run_experiment(
    policy: Policy,
    groups: Iterable[list[Case]],
    workers: Sequence[Worker],
    emit: Emit = ignore,
    *,
    stop: threading.Event | None = None,
    clock: Callable[[], float] | None = None,
) -> None:
    """If it is cut short, what has had a round is finished with the warning `unfinished`.

    `stop` is the event that ends the workers' waits, where several of them start side by side.
    """
    history = History(clock or WallClock().now)
    loop = _Loop(workers, history, emit, stop or threading.Event())
    try:
        for step in policy.steps(iter(groups), history):
            loop.carry_out(step)
    except (KeyboardInterrupt, AdaptbenchError):
        for rounds in history.open:
            if rounds.measured[0].body is not None:
                so_far = rounds.pooled()
                emit(Finished(rounds.case, replace(so_far, body=marked_unfinished(so_far.body))))
        raise


def _with_checks(job: Job, rounds: Rounds) -> Job:
    """What a case's first round of a kind has found out about its code, the later ones need not."""
    if not (earlier := rounds.of_kind(job.kind)):
        return replace(job, depth="brief" if job.kind == "screening" else "full")
    restore = bool(earlier[0].body is None or earlier[0].body["method"]["restored"])
    return replace(
        job, depth="none", settings=replace_field(job.settings, restore=restore and job.settings.restore)
    )


class _Loop:
    def __init__(
        self, workers: Sequence[Worker], history: History, emit: Emit, stop: threading.Event
    ) -> None:
        self._workers, self._history, self._emit, self._stop = workers, history, emit, stop
        self._failed_bands: dict[tuple[float | None, ...], Failed] = {}
        self._noted: set[str] = set()

    def carry_out(self, step: Step) -> None:
        match step:
            case Take(rounds, job, stage):
                self._take(rounds, job, stage)
            case NewProcesses(for_rounds):
                began = self._history.now()
                side_by_side([partial(self._replace_process, rounds) for rounds in for_rounds], self._stop)
                self._history.start_secs = self._history.now() - began
            case EndProcesses(workers):
                side_by_side([self._workers[worker].end_processes for worker in workers], self._stop)
            case Compile(cases, secs, noun):
                self._emit(Started(cases[0], f"compiling {counted(len(cases), noun)} side by side"))
                self._workers[0].compile(secs, cases[0].settings)
            case Finish(rounds, outcome):
                self._emit(Finished(rounds.case, outcome))
                self._history.open.pop(rounds, None)
            case _:
                self._emit(step)

    def _replace_process(self, rounds: Rounds) -> None:
        """Forks share their template's addresses and hash seed, which can make host code faster or slower."""
        worker = self._workers[rounds.worker]
        worker.restart(new_python=rounds.case.device == "cpu")
        worker.prepare(rounds.case)

    def _take(self, rounds: Rounds, job: Job, stage: str) -> None:
        case, s = rounds.case, job.settings
        self._emit(Started(case, stage))
        if rounds.measured and "timeout_secs" not in s.given:
            secs = max(_LEAST_LATER_ROUND_SECS, round(_LATER_ROUND_FACTOR * rounds.measured[0].secs))
            job = replace(job, settings=replace_field(s, timeout_secs=min(secs, s.timeout_secs)))
        if (launches := 2 * rounds.cycle_calls) > s.min_launches:  # or it could miss the heavy calls
            job = replace(job, settings=replace_field(job.settings, min_launches=launches))
        rounds.latest = outcome = self._run(self._workers[rounds.worker], _with_checks(job, rounds))
        if outcome.left_behind and not outcome.is_replaceable:
            self._note_left_behind(case, " and ".join(outcome.left_behind))
        if isinstance(outcome, Measured):
            rounds.measured.append(outcome)
            rounds.kinds.append(job.kind)
            self._history.open[rounds] = None
            self._emit(RoundEnded(case, job.kind, len(rounds.measured) - 1, outcome))

    def _run(self, worker: Worker, job: Job) -> Outcome:
        """Each further try at a band that was not reached would wait for it in vain."""
        s = job.settings
        band = (s.min_gpu_temp, s.max_gpu_temp, s.max_warming_secs, s.max_cooling_secs)
        if job.case.device == "gpu" and band in self._failed_bands:
            return self._failed_bands[band]
        outcome = worker.run(job, self._emit)
        if isinstance(outcome, Failed) and outcome.band_failed:
            error = f"{outcome.error} Not tried again after {job.case.name}."
            self._failed_bands[band] = Failed(error, band_failed=True)
        return outcome

    def _note_left_behind(self, case: Case, what: str) -> None:
        if what not in self._noted:
            self._noted.add(what)
            cure = "Undo that, or drop --in-process." if case.settings.in_process else "Undo that."
            self._emit(Note(f"{case.name} left {what}, which may change later figures. {cure}"))
