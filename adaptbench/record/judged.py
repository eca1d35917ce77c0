"""The words by which a run of `adaptbench judge` is read."""

from collections.abc import Sequence
from statistics import geometric_mean
from typing import cast

from adaptbench.record.context_model import ProblemRecord

_LEAST_SECS = 1e-12  # for a mean of logarithms
REFERENCE = "reference"  # the candidate that is the problem's own
IN_A_TEST = "In the test"  # how an error begins that a workload has shown which is not timed
WRONG = ("shape", "dtype", "values", "conduct")  # the faults of a candidate that runs, but is not right


def details(error: str, traceback: str | None) -> str:
    """All that is known of a failure. A traceback ends with its error."""
    return traceback if traceback and error in traceback else f"{error}\n{traceback or ''}".strip()


def over_workloads(secs: Sequence[float], calls: Sequence[int | None]) -> float:
    """Their time in one step of a model, if they were captured from one; else their geometric mean."""
    if None in calls:
        return geometric_mean(max(each, _LEAST_SECS) for each in secs)
    return sum(each * (count or 0) for each, count in zip(secs, calls, strict=True))


def calls_in(problem: ProblemRecord) -> dict[str, int]:
    """By a workload's label. It is empty unless all have them."""
    calls = {
        label: given.get("calls") for label, given in problem["workloads"].items() if isinstance(given, dict)
    }
    is_captured = problem["format"] == "trace" and all(isinstance(count, int) for count in calls.values())
    return cast(dict[str, int], calls) if is_captured else {}
