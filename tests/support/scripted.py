"""A worker whose rounds are made up by the test, in virtual time."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass

from msgspec.structs import replace

from adaptbench.analysis.uncertainty import assumed_spread
from adaptbench.experiment.events import Finished, Note
from adaptbench.experiment.loop import run_experiment
from adaptbench.settings import resolve
from adaptbench.workers.jobs import Case, Job, Measured
from tests.support import records

US = 1e-6
_BODIES = {device: records.body(device=device, samples=5) for device in ("gpu", "cpu")}
_PIDS = itertools.count(1)


def case(name="call", index=0, device="gpu", source="bench.py", meta=None, tags=(), **settings):
    return Case(source, index, name, {"algo": name, **(meta or {})}, device, resolve(settings), tags)


def cases(*names, **how):
    return [case(name, index, **how) for index, name in enumerate(names)]


@dataclass
class Turn:
    """What a script knows of the round that it makes up."""

    job: Job
    process: int  # counted from 0 in this worker
    number: int  # of this case's rounds
    here: int  # of its rounds in this process
    now: float

    @property
    def name(self):
        return self.job.case.name


def measured(
    time_secs, device="gpu", *, secs=0.012, set_up_secs=0.0, own=0.001, calls=None, changes=None, **outcome
):
    """A round that read `time_secs`, within the share `own` by its own samples."""
    body = records.patched(_BODIES[device], changes) if changes else _BODIES[device]
    counts = body["calls"] | (calls or {})
    assumed = assumed_spread(time_secs, device, body["method"], counts["kernels_per_call"])
    margin = 1.96 * ((own * time_secs) ** 2 + assumed**2) ** 0.5
    times = dict.fromkeys(("median", "mean", "q1", "q3", "min", "max"), time_secs)
    body = body | {
        "time_secs": times
        | {"ci95": [max(time_secs - margin, 0), time_secs + margin], "process_spread": assumed},
        "calls": counts,
        "elapsed_secs": body["elapsed_secs"] | {"host": secs},
        "first_call_secs": 0.0,
    }
    return Measured(time_secs, body, secs=secs + set_up_secs, **outcome)


class Clock:
    def __init__(self):
        self.secs = 0.0

    def __call__(self):
        return self.secs


class ScriptedWorker:
    """`script(turn)` gives a time, or a whole outcome."""

    def __init__(self, script, clock=None, start_secs=0.3, is_replaceable=True):
        self.script, self.clock, self.start_secs = script, clock or Clock(), start_secs
        self.is_replaceable = is_replaceable
        self.turns, self.restarts, self.compiled = [], [], []
        self._process, self._pid = -1, None
        self._numbers, self._here = Counter(), Counter()

    def prepare(self, case):
        if self._pid is None:
            self._process, self._pid = self._process + 1, next(_PIDS)
            self._here.clear()
            self.clock.secs += self.start_secs

    def run(self, job, listener):
        self.prepare(job.case)
        name = job.case.name
        turn = Turn(job, self._process, self._numbers[name], self._here[name], self.clock.secs)
        self.turns.append(turn)
        self._numbers[name] += 1
        self._here[name] += 1
        outcome = self.script(turn)
        if isinstance(outcome, int | float):
            outcome = measured(outcome, job.case.device)
        self.clock.secs += outcome.secs
        outcome = replace(outcome, process=self._pid, is_replaceable=self.is_replaceable)
        if outcome.needs_restart:
            self._pid = None
        return outcome

    def compile(self, secs, settings):
        self.compiled.append(secs)

    def restart(self, *, new_python=False):
        self.restarts.append(new_python)
        self._pid = None

    def end_processes(self):
        self._pid = None

    def rounds_by_process(self, name):
        return list(Counter(turn.process for turn in self.turns if turn.name == name).values())


class Heard:
    """An `Emit` that keeps all."""

    def __init__(self):
        self.events, self.outcomes = [], {}

    def __call__(self, event):
        self.events.append(event)
        if isinstance(event, Finished):
            self.outcomes[event.case.name] = event.outcome

    def body(self, name="call"):
        return self.outcomes[name].body

    @property
    def notes(self):
        return [event.text for event in self.events if isinstance(event, Note)]


def run(policy, groups, *workers):
    heard = Heard()
    run_experiment(policy, groups, workers, heard, clock=workers[0].clock)
    return heard


def varying(rng, secs, *, between=0.0, within=0.0):
    """A script whose processes and rounds scatter normally, by these shares."""
    shifts = defaultdict(lambda: rng.gauss(0, between))
    return lambda turn: secs * (1 + shifts[turn.name, turn.process] + rng.gauss(0, within))
