"""A run that `judge` saved, as a row for each candidate."""

from typing import Any

from adaptbench.analysis.judgements import judgements
from adaptbench.record.judged import REFERENCE, calls_in
from adaptbench.record.run import RunView

_SHOWN = (
    *("name", "status", "reason", "speedup", "ci95", "seconds"),
    *("saved_secs", "relative_error", "own_kernels_percent", "is_tied"),
)


def candidates(run: RunView) -> dict[str, Any] | None:
    if not (problem := run.context.get("problem")):
        return None
    return {
        "problem": problem["name"],
        "workloads": len(problem["workloads"]),
        "calls": sum(calls_in(problem).values()),
        "rows": [
            {key: getattr(each, key) for key in _SHOWN} | {"is_reference": each.name == REFERENCE}
            for each in judgements(run)
        ],
    }
