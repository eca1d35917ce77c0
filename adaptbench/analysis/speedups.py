"""A run's speed-ups over its baselines, with their intervals."""

from typing import Any

from adaptbench.analysis.comparison import speedup_interval
from adaptbench.record.result import ResultView
from adaptbench.record.rows import rows
from adaptbench.record.run import RunView


def speedup_ci95(run: RunView, result: ResultView | str) -> tuple[float, float] | None:
    result, baseline = run.with_baseline(result)
    return speedup_interval(result, baseline) if baseline and baseline.name != result.name else None


def run_rows(run: RunView) -> list[dict[str, Any]]:
    return rows(list(run), lambda result: (run.speedup(result), speedup_ci95(run, result)))
