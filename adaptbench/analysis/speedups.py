"""A run's speed-ups over its baselines, with their intervals."""

from typing import Any

from adaptbench.analysis.change import estimate_change
from adaptbench.analysis.uncertainty import estimate_of
from adaptbench.record.result import ResultView
from adaptbench.record.rows import rows
from adaptbench.record.run import RunView


def speedup_ci95(run: RunView, result: ResultView | str) -> tuple[float, float] | None:
    result, baseline = run.with_baseline(result)
    return speedup_interval(result, baseline) if baseline and baseline.name != result.name else None


def speedup_interval(result: ResultView, baseline: ResultView) -> tuple[float, float] | None:
    """The 95% interval of the baseline's time over the result's."""
    own = estimate_of(result, result.statistic, baseline)
    return estimate_change(own, estimate_of(baseline, baseline.statistic, result), device=result.device).ci95


def run_rows(run: RunView) -> list[dict[str, Any]]:
    return rows(list(run), lambda result: (run.speedup(result), speedup_ci95(run, result)))
