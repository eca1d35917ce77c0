"""github-action-benchmark's `customSmallerIsBetter`."""

from typing import Any

from adaptbench.analysis.estimate import reach
from adaptbench.errors import UsageError
from adaptbench.record.io.encode import dumps
from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView
from adaptbench.reports.exporters.labels import label, nanoseconds


def export(run: RunView) -> bytes:
    if not run:
        raise UsageError("The run has no measured result, and github-action-benchmark refuses an empty list.")
    return dumps([_row(result) for result in run], 2) + b"\n"


def _row(result: ResultView) -> dict[str, Any]:
    # Always one unit: the action compares values between commits and ignores their units.
    row = {"name": result.name, "value": nanoseconds(result.seconds), "unit": "ns", "extra": label(result)}
    if result.ci95:
        row["range"] = f"± {reach(result.seconds, result.ci95) * 1e9:.3f}".rstrip("0").rstrip(".")
    return row
