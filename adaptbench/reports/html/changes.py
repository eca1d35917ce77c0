"""The comparison and the history. Every verdict comes from `compare_runs`, so they agree with `compare`."""

import math
from collections.abc import Sequence
from typing import Any

from adaptbench.analysis.change import ERROR_RATE, LEAST_GPU_SECS, allowed_difference
from adaptbench.analysis.comparison import Comparison, Pair, compare_runs
from adaptbench.record.run import RunView
from adaptbench.reports.comparison.words import other_costs, ruled_out
from adaptbench.reports.html import lists
from adaptbench.text import counted

_VERDICT_ORDER = ("slower", "faster", "inconclusive", None, "same")
# How far back a step looks, past runs that lack the specialization or are not comparable.
_MOST_RUNS_BACK = 10


def comparison(base: RunView, new: RunView, threshold_percent: float) -> dict[str, Any]:
    compared = compare_runs(base, new, threshold_percent=threshold_percent, force=False)
    pairs = sorted(compared.pairs, key=_worst_first)
    return {
        "threshold_percent": threshold_percent,
        "least_gpu_secs": LEAST_GPU_SECS,
        "significance_percent": 100 * ERROR_RATE,
        "refusal": _refusal(compared),
        "differences": list(dict.fromkeys(text for pair in pairs for text in pair.differences)),
        "notes": lists.sentences(compared.notes),
        "rows": [_row(pair, threshold_percent) for pair in pairs],
        "unpaired": {
            "newly failed": [entry["name"] for entry in compared.newly_failed],
            "newly skipped": [entry["name"] for entry in compared.newly_skipped],
            "added": compared.added,
            "removed": compared.removed,
        },
    }


def _worst_first(pair: Pair) -> tuple[int, float]:
    """By verdict, then the largest slowdown first; among the faster, the largest gain."""
    ratio = math.inf if pair.ratio is None else pair.ratio
    return _VERDICT_ORDER.index(pair.verdict), {"faster": ratio, None: 0.0}.get(pair.verdict, -ratio)


def _refusal(compared: Comparison) -> str | None:
    if not compared.pairs:
        return "The runs have no measured specialization in common, so there is no verdict."
    unjudged = sum(pair.verdict is None for pair in compared.pairs)
    if unjudged == len(compared.pairs):
        return "The runs are not comparable, so there is no verdict. They differ in:"
    if unjudged:
        return f"No verdict on {counted(unjudged, 'specialization')}, not comparable between the runs in:"
    return None


def _row(pair: Pair, threshold_percent: float) -> dict[str, Any]:
    row = {
        "name": pair.name,
        "device": pair.new.device if pair.new.device == pair.base.device else None,
        "base": pair.base_secs,
        "new": pair.new_secs,
        "differences": "; ".join(pair.differences) or None,
        "ruled_out": ruled_out(pair) or None,
        "ruled_out_percent": pair.ruled_out_percent,
        "assumed": pair.assumed or None,
        "why": _why(pair, threshold_percent),
        "changes": lists.changes(pair.changes),
        "other_costs": list(other_costs(pair).values()) or None,
    }
    return row | ({"ratio": pair.ratio, "ci95": pair.ci95, "verdict": pair.verdict} if pair.verdict else {})


def _why(pair: Pair, threshold_percent: float) -> str | None:
    """The reason for a verdict that the row's change and interval would not lead a reader to expect."""
    base_secs = pair.base_secs or LEAST_GPU_SECS
    allowed = allowed_difference(threshold_percent, base_secs, pair.base.device) / base_secs
    limit = f"{LEAST_GPU_SECS * 1e6:g} µs" if allowed > threshold_percent / 100 else None
    if pair.verdict == "same":
        return "one measurement" if pair.base == pair.new else limit and f"within {limit}"
    if pair.verdict != "inconclusive":
        return None
    if pair.ratio is None or abs(pair.ratio - 1) > allowed:
        return "may be chance"
    return f"may exceed {limit or f'{threshold_percent:g}%'}"


def history(runs: Sequence[RunView], threshold_percent: float) -> dict[str, Any]:
    """A series for each specialization that two runs or more measured, the worst regression first."""
    series: dict[str, dict[str, Any]] = {}
    for at, run in enumerate(runs):
        for result in run:
            if result.name not in series:
                blank = {
                    "seconds": [None] * len(runs),
                    "ci95": [None] * len(runs),
                    "steps": [],
                    "unjoined": [],
                }
                series[result.name] = {"name": result.name, **blank}
            line = series[result.name]
            line["seconds"][at], line["ci95"][at] = result.seconds, result.ci95
            line["device"] = result.device

    breaks = []
    for at in range(1, len(runs)):
        differences = _mark_steps(runs, at, series, threshold_percent)
        if differences:
            breaks.append({"run": at, "differences": differences})
    lines = [line for line in series.values() if len(runs) - line["seconds"].count(None) > 1]
    return {"series": sorted(lines, key=_largest_steps, reverse=True), "breaks": breaks}


def _mark_steps(
    runs: Sequence[RunView], at: int, series: dict[str, dict[str, Any]], threshold_percent: float
) -> list[str]:
    """Judge each result of one run against its latest comparable one. Return why any lines break there."""
    unjudged = {result.name for result in runs[at]}
    unseen = set(unjudged)
    differences: dict[str, None] = {}
    for earlier in reversed(runs[max(0, at - _MOST_RUNS_BACK) : at]):
        if not any(name in earlier for name in unjudged):
            continue
        for pair in compare_runs(earlier, runs[at], threshold_percent=threshold_percent, force=False).pairs:
            line = series[pair.name]
            if pair.name in unseen and pair.verdict is None:
                line["unjoined"].append(at)
                differences |= dict.fromkeys(pair.differences)
            unseen.discard(pair.name)
            if pair.name in unjudged and pair.verdict is not None:
                unjudged.remove(pair.name)
                if pair.verdict in ("faster", "slower"):
                    step = {"run": at, "verdict": pair.verdict, "ratio": pair.ratio}
                    line["steps"].append(step | {"changes": lists.changes(pair.changes)})
    return list(differences)


def _largest_steps(line: dict[str, Any]) -> tuple[float, float]:
    """The largest step up, then the largest down."""
    ratios = [1.0, *(math.inf if step["ratio"] is None else step["ratio"] for step in line["steps"])]
    return max(ratios), -min(ratios)
