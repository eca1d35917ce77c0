"""A comparison for a program."""

from adaptbench.analysis.comparison import Comparison
from adaptbench.record.io.encode import dumps
from adaptbench.reports.comparison.words import other_costs


def export(comparison: Comparison) -> bytes:
    document = {
        "comparisons": [
            {
                "name": pair.name,
                "verdict": pair.verdict,
                "ratio": pair.ratio,
                "ci95": pair.ci95,
                "ruled_out_percent": pair.ruled_out_percent,
                "assumed": pair.assumed,
                "base_secs": pair.base_secs,
                "new_secs": pair.new_secs,
                "statistic": pair.statistic,
                "device": pair.new.device,
                "differences": pair.differences,
                "changes": pair.changes,
                "code_changed": pair.code_changed,
                "other_costs": {
                    cost: {
                        "base": pair.base.record.get(cost),
                        "new": pair.new.record.get(cost),
                        "remark": remark,
                    }
                    for cost, remark in other_costs(pair).items()
                },
            }
            for pair in comparison.pairs
        ],
        "geometric_mean": comparison.geometric_mean,
        "ruled_out_percent": comparison.ruled_out_percent,
        "could_not_tell": comparison.doubts,
        "threshold_percent": comparison.threshold_percent,
        "added": comparison.added,
        "removed": comparison.removed,
        "not_measured": comparison.unchanged,
        "newly_failed": [{"name": e["name"], "error": e["error"]} for e in comparison.newly_failed],
        "newly_skipped": [{"name": e["name"], "reason": e["reason"]} for e in comparison.newly_skipped],
        "notes": comparison.notes,
    }
    return dumps(document, 2) + b"\n"
