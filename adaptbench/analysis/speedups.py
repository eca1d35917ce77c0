"""A run's speed-ups over its baselines, with their intervals."""

from typing import Any

from adaptbench.analysis.change import DEFAULT_THRESHOLD_PERCENT, Change, estimate_change
from adaptbench.analysis.uncertainty import estimate_of, own_statistic
from adaptbench.record.likeness import obstacles
from adaptbench.record.result import ResultView
from adaptbench.record.rows import rows
from adaptbench.record.run import RunView


def speedup_ci95(run: RunView, result: ResultView | str) -> tuple[float, float] | None:
    result, baseline = run.with_baseline(result)
    return speedup_interval(result, baseline) if baseline and baseline.name != result.name else None


def speedup_interval(result: ResultView, baseline: ResultView) -> tuple[float, float] | None:
    """The 95% interval of the baseline's time over the result's."""
    return change_between(result, baseline).ci95


def change_between(
    base: ResultView, new: ResultView, threshold_percent: float = DEFAULT_THRESHOLD_PERCENT
) -> Change:
    """From the two results alone, as between two runs."""
    sides = estimate_of(base, own_statistic(base), new), estimate_of(new, own_statistic(new), base)
    return estimate_change(*sides, device=base.device, threshold_percent=threshold_percent)


def withheld(run: RunView) -> dict[str, str]:
    """By name: why a result whose baseline was measured has no speed-up over it."""
    pairs = ((result, run.baseline_of(result)) for result in run)
    return {r.name: why for r, base in pairs if base and (why := obstacles(base.record, r.record))}


def run_rows(run: RunView) -> list[dict[str, Any]]:
    made = rows(list(run), lambda result: (run.speedup(result), speedup_ci95(run, result)))
    reasons = withheld(run)
    return [row | {"speedup_withheld": reasons.get(row["name"])} for row in made] if reasons else made
