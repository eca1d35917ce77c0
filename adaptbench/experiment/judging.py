"""The policy of `adaptbench judge` and `ab.Judge`: which candidates are right, and which is the fastest?

The reference goes first, since a broken problem should cost no builds. Then each candidate has one process.
Those that may be the fastest go on to the finals, and take turns with the reference in more processes.
"""

import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from dataclasses import replace as replace_field

from msgspec.structs import replace

from adaptbench.errors import UsageError
from adaptbench.experiment.history import History, Rounds
from adaptbench.experiment.policy import Compile, EndProcesses, Finish, Step, Steps, Take
from adaptbench.grouping import grouped
from adaptbench.record.judged import REFERENCE, WRONG, details, over_workloads
from adaptbench.workers.jobs import Case, Failed, Job, Measured, cause

_BUILT_AT_ONCE = 64  # enough to keep the cores busy, and few enough for the first verdicts to come soon
_MOST_FINALISTS = 4
# Four processes measure a spread. More are spent only while the first two are neither told apart nor precise.
_USUAL_PROCESSES, _MOST_PROCESSES = 4, 8
# Each call waits for the referee, so a round is short: two launch cycles, or this long if it is noisy.
_LEAST_LAUNCHES, _ROUND_SECS = 16, 0.1


@dataclass(eq=False)
class _Candidate:
    workloads: list[Rounds]

    @property
    def name(self) -> str:
        return str(self.workloads[0].case.meta["candidate"])

    @property
    def failure(self) -> Rounds | None:
        return next((rounds for rounds in self.workloads if isinstance(rounds.latest, Failed)), None)

    @property
    def is_precise(self) -> bool:
        (low, high), settings = self.interval(), self.workloads[0].case.settings
        return 100 * (high - low) / (high + low) <= settings.noise_tolerance_percent

    def interval(self) -> tuple[float, float]:
        bounds = [rounds.pooled().body["time_secs"]["ci95"] for rounds in self.workloads]
        calls = [rounds.case.options.get("calls") for rounds in self.workloads]
        low, high = (over_workloads(ends, calls) for ends in zip(*bounds, strict=True))
        return low, high


class JudgingPolicy:
    def __init__(self, *, has_finals: bool = True) -> None:
        self._has_finals = has_finals

    def groups(self, cases: Iterable[Case]) -> list[list[Case]]:
        """A speed-up across GPUs means nothing."""
        return grouped(cases, lambda case: None)

    def steps(self, groups: Iterator[list[Case]], history: History) -> Iterator[Step]:
        for cases in groups:
            everyone = [
                _Candidate(list(map(Rounds, own)))
                for own in grouped(cases, lambda case: case.meta["candidate"])
            ]
            repeat = cases[0].settings.repeat
            reference = [candidate for candidate in everyone if candidate.name == REFERENCE]
            waiting, finalists = everyone[len(reference) :], list[_Candidate]()
            yield from _turns(reference * (repeat or 1))
            while waiting:
                built, waiting = waiting[:_BUILT_AT_ONCE], waiting[_BUILT_AT_ONCE:]
                yield from _build(built)
                for candidate in built:
                    yield from _turns([candidate] * (repeat or 1))
                    finalists = yield from self._keep_finalists([*finalists, candidate], repeat)
            if self._has_finals and not repeat:
                finalists = yield from self._finals(reference, finalists)
            for candidate in (*reference, *finalists):
                yield from _finish(candidate)

    def _keep_finalists(self, candidates: list[_Candidate], repeat: int | None) -> Steps[list[_Candidate]]:
        """Finish the others."""
        intervals = {c: c.interval() for c in candidates if not c.failure and self._has_finals and not repeat}
        best = min((high for _, high in intervals.values()), default=math.inf)
        near = [candidate for candidate, (low, _) in intervals.items() if low <= best]
        finalists = sorted(near, key=lambda candidate: sum(intervals[candidate]))[:_MOST_FINALISTS]
        for candidate in candidates:
            if candidate not in finalists:
                yield from _finish(candidate)
        return finalists

    def _finals(self, reference: list[_Candidate], finalists: list[_Candidate]) -> Steps[list[_Candidate]]:
        for processes in range(1, _MOST_PROCESSES):
            if processes >= _USUAL_PROCESSES:
                finalists, reference = (yield from self._keep_finalists(finalists, None)), []
                if len(finalists) < 2 or all(candidate.is_precise for candidate in finalists):
                    break
            playing = [*reference, *finalists]
            yield from _turns(random.sample(playing, len(playing)))
        return finalists


def _build(candidates: list[_Candidate]) -> Steps[None]:
    """One alone is built as it is judged."""
    if len(candidates) > 1:
        firsts = [candidate.workloads[0] for candidate in candidates]
        for rounds in firsts:
            yield Take(rounds, Job(rounds.case, "short", rounds.case.settings, may_defer=True))
        yield Compile([rounds.case for rounds in firsts], math.inf, "candidate")


def _turns(candidates: list[_Candidate]) -> Steps[None]:
    """Each has a fresh process, and a round of each workload until one fails."""
    for candidate in candidates:
        for rounds in candidate.workloads:
            if not candidate.failure:
                s, number = rounds.case.settings, len(rounds.measured) + 1
                s = replace_field(s.brief(), min_launches=_LEAST_LAUNCHES, noise_timeout_secs=_ROUND_SECS)
                yield Take(rounds, Job(rounds.case, "short", s, extras=number == 1), f"process {number}")
        yield EndProcesses((0,))
        if candidate.name == REFERENCE and (failure := candidate.failure):
            raise UsageError(_broken(failure))


def _finish(candidate: _Candidate) -> Steps[None]:
    """What has failed on one workload has no time on any, or some table would crown it."""
    failure = candidate.failure
    for rounds in candidate.workloads:
        if failure is None:
            yield Finish(rounds, _result(rounds))
        elif rounds is failure and rounds.latest:
            yield Finish(rounds, rounds.latest)
        elif failure.latest:
            where = failure.case.meta["workload"]
            yield Finish(rounds, Failed(f"It is out, by the workload {where}: {cause(failure.latest)}."))


def _result(rounds: Rounds) -> Measured:
    """Whether so short a round was quiet says little. The interval tells."""
    pooled = rounds.pooled()
    warnings = [warning for warning in pooled.body["warnings"] if warning["code"] != "noise_timeout"]
    return replace(pooled, body=pooled.body | {"noise_timeout": False, "warnings": warnings})


def _broken(rounds: Rounds) -> str:
    failed, meta = rounds.latest, rounds.case.meta
    assert isinstance(failed, Failed)
    where = f" on the workload {meta['workload']}" if "workload" in meta else ""
    what = "does not pass as its own candidate" if failed.fault in WRONG else "fails"
    whole = details(failed.error, failed.traceback)
    return f"{meta['algo']} cannot be judged: its reference {what}{where}.\n{whole}"
