"""What a run of `adaptbench judge` says of each candidate, over all the workloads."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import mul
from statistics import fmean
from typing import Literal

from adaptbench.analysis.change import DEFAULT_THRESHOLD_PERCENT, Interval
from adaptbench.analysis.speedups import speedup_interval
from adaptbench.record.judged import IN_A_TEST, REFERENCE, WRONG, calls_in, details, over_workloads
from adaptbench.record.likeness import obstacles
from adaptbench.record.model import FailureRecord
from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView

Status = Literal["ok", "wrong", "failed", "unfinished"]
Calls = Sequence[int | None]  # of each workload

_ORDER = ("ok", "unfinished", "wrong", "failed")
# The line of a build's log that says what is wrong, as nvcc, g++ and Triton word it.
_COMPILERS_ERROR = re.compile(r"^(?:\S*/)?(\S+: (?:fatal )?error\b.*)", re.MULTILINE)


@dataclass(frozen=True)
class Judgement:
    """One candidate's. Over several workloads, a time or a speed-up is their geometric mean.

    For a problem that was captured from a model, they are those of all its calls in one step.
    """

    name: str
    status: Status
    reason: str | None = None  # in one line: why it is not ok, or has no speed-up
    details: str | None = field(default=None, repr=False)  # all of that, such as a compiler's log
    speedup: float | None = None  # the reference's time over its own
    ci95: Interval | None = None  # of that
    seconds: float | None = None
    saved_secs: float | None = None  # in one step of the model, for a captured problem
    relative_error: float | None = None  # the largest
    own_kernels_percent: float | None = None  # of its GPU time
    is_tied: bool = field(default=False, repr=False)  # with the fastest of those that were judged with it
    results: Sequence[ResultView] = field(default=(), repr=False)  # one for each workload


def judgements(run: RunView) -> list[Judgement]:
    """The reference's among them, and the best first."""
    results: dict[str, list[ResultView]] = defaultdict(list)
    for result in run:
        results[result.meta["candidate"]].append(result)
    found = {name: _timed(run, name, own) for name, own in results.items()}
    for failure in sorted(run.failures, key=lambda failure: "fault" in failure):
        found[failure["meta"]["candidate"]] = _failed(failure, len(run.context["problem"]["workloads"]))
    ordered = sorted(found.values(), key=lambda each: (_ORDER.index(each.status), -(each.speedup or 0)))
    best = next((each for each in ordered if each.speedup and each.name != REFERENCE), None)
    return [replace(each, is_tied=_is_tied(each, best, run)) if best else each for each in ordered]


def _timed(run: RunView, name: str, results: list[ResultView]) -> Judgement:
    is_cut_short = any(warning.code == "unfinished" for result in results for warning in result.warnings)
    if len(results) < len(run.context["problem"]["workloads"]) or (is_cut_short and name != REFERENCE):
        return Judgement(name, "unfinished", "The run ended before it was judged.", results=results)
    shares = [result.record.get("recorded", {}).get("own_kernels_percent") for result in results]
    calls = _calls(run, results)
    timed = Judgement(
        name,
        "ok",
        seconds=_time([result.seconds for result in results], calls),
        relative_error=max(result.record.get("relative_error") or 0.0 for result in results),
        own_kernels_percent=None if None in shares else fmean(float(share or 0) for share in shares),
        results=results,
    )
    baselines = [base for result in results if (base := run.baseline_of(result))]
    if all(map(run.speedup, results)) and timed.seconds:
        base_secs = _time([base.seconds for base in baselines], calls) or 0.0
        timed = replace(timed, speedup=base_secs / timed.seconds)
        if name == REFERENCE:
            return timed
        saved_secs = None if None in calls else base_secs - (timed.seconds or 0.0)
        return replace(timed, ci95=_interval(results, baselines, calls), saved_secs=saved_secs)
    why = next(
        filter(None, (obstacles(b.record, r.record) for b, r in zip(baselines, results, strict=False))), None
    )
    return replace(timed, reason=f"It has no speed-up ({why or 'a time is zero or missing'}).")


def _failed(failure: FailureRecord, workloads: int) -> Judgement:
    error, meta, fault = failure["error"], failure["meta"], failure.get("fault")
    whole = details(error, failure["traceback"])
    lines = [line.strip() for line in error.splitlines() if line.strip(" ^")] or [""]
    reason = lines[0]
    if fault == "build":
        # Python and Triton show the source first, and say what is wrong last.
        shows_source = len(lines) > 1 and re.match(r'File "|triton\.', lines[0])
        reason = (
            found[1] if (found := _COMPILERS_ERROR.search(whole)) else lines[-1] if shows_source else reason
        )
    elif fault in WRONG and workloads > 1 and not reason.startswith(IN_A_TEST):
        reason = f"At {meta['workload']}: {reason}"
    return Judgement(meta["candidate"], "wrong" if fault in WRONG else "failed", reason, whole)


def _calls(run: RunView, results: Sequence[ResultView]) -> Calls:
    known = calls_in(run.context["problem"])
    return [known.get(result.meta.get("workload", "")) for result in results]


def _time(secs: Sequence[float | None], calls: Calls) -> float | None:
    return over_workloads(list(filter(None, secs)), calls) if all(secs) else None


def _interval(results: Sequence[ResultView], others: Sequence[ResultView], calls: Calls) -> Interval | None:
    """Of the others' time over theirs. Workloads share processes, so their errors may all add up."""
    intervals = [speedup_interval(*pair) for pair in zip(results, others, strict=True)]
    own = [result.seconds or 0.0 for result in results]
    if None in intervals:
        return None
    low, high = (
        over_workloads(list(map(mul, ends, own)), calls) / over_workloads(own, calls) if all(ends) else 0.0
        for ends in zip(*filter(None, intervals), strict=True)
    )
    return low, high


def _is_tied(each: Judgement, best: Judgement, run: RunView) -> bool:
    if each is best or not each.speedup or not best.speedup:
        return False
    calls = _calls(run, each.results)
    if interval := _interval(each.results, best.results, calls):
        may_be_as_fast = interval[0] <= 1 <= interval[1]
    else:  # The times are too noisy for one.
        shortest = _time([result.record["time_secs"]["min"] for result in each.results], calls) or 0.0
        may_be_as_fast = shortest <= (best.seconds or 0.0)
    return may_be_as_fast or 100 * abs(best.speedup / each.speedup - 1) <= DEFAULT_THRESHOLD_PERCENT
