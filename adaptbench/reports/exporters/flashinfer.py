"""FlashInfer Trace: a line for each candidate on each workload."""

import re
from typing import Any

from adaptbench.errors import UsageError
from adaptbench.record.io.encode import dumps
from adaptbench.record.judged import REFERENCE, details
from adaptbench.record.run import RunView

# It has no status for bad conduct, and a wrong candidate must not read as one that merely crashed.
_STATUSES = {
    "shape": "INCORRECT_SHAPE",
    "dtype": "INCORRECT_DTYPE",
    "values": "INCORRECT_NUMERICAL",
    "conduct": "INCORRECT_NUMERICAL",
    "build": "COMPILE_ERROR",
    "timeout": "TIMEOUT",
    "crash": "RUNTIME_ERROR",
}
_LARGEST = re.compile(r"The largest error is (\d+(?:\.\d+)?(?:e[-+]\d+)?)")


def export(run: RunView) -> bytes:
    problem = run.context.get("problem")
    if problem is None or problem["format"] != "trace":
        raise UsageError("Trace lines come from adaptbench judge, on a problem with a definition in JSON.")
    context, found = run.context, list[tuple[Any, dict[str, Any]]]()
    for result in run:
        is_whole = all(warning.code != "unfinished" for warning in result.warnings)
        if is_whole and result.meta["candidate"] != REFERENCE and (speedup := run.speedup(result)):
            milliseconds = 1e3 * result.seconds
            evaluation = {
                "status": "PASSED",
                "log": "\n".join(map(str, result.warnings)),
                "correctness": _correctness(
                    result.record.get("reference_error"), result.record.get("relative_error")
                ),
                "performance": {
                    "latency_ms": milliseconds,
                    "reference_latency_ms": milliseconds * speedup,
                    "speedup_factor": speedup,
                },
            }
            found.append((result.record, evaluation))
    for failure in (failure for failure in run.failures if "fault" in failure):
        evaluation = {
            "status": _STATUSES[failure["fault"]],
            "log": details(failure["error"], failure["traceback"]),
        }
        if evaluation["status"] == "INCORRECT_NUMERICAL":
            largest = _LARGEST.search(failure["error"])
            evaluation["correctness"] = _correctness(float(largest[1]) if largest else None, None)
        found.append((failure, evaluation))
    hardware = context["gpus"][0]["name"] if context["gpus"] else context["environment"]["cpu"] or "CPU"
    shared = {
        "environment": {"hardware": hardware, "libs": context["environment"]["packages"]},
        "timestamp": context["general"]["date"],
    }
    lines = [
        {
            "definition": problem["name"],
            "solution": problem["solutions"].get(entry["meta"]["candidate"], entry["meta"]["candidate"]),
            "workload": problem["workloads"][entry["meta"]["workload"]],
            "evaluation": evaluation | shared,
        }
        for entry, evaluation in sorted(found, key=lambda pair: pair[0]["index"])
    ]
    return b"".join(dumps(line) + b"\n" for line in lines)


def _correctness(largest: float | None, relative: float | None) -> dict[str, Any]:
    """What is not known is left out. Our relative error is a root mean square, where its own is a maximum."""
    known = {} if largest is None else {"max_absolute_error": largest}
    return known | ({} if relative is None else {"extra": {"rms_relative_error": relative}})
