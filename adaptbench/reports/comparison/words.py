"""What the terminal and Markdown both say about a comparison."""

import math
from collections import Counter
from collections.abc import Sequence

from adaptbench.analysis.changes import SAME_CODE
from adaptbench.analysis.comparison import Comparison, Pair
from adaptbench.record.costs import Cost, remarks
from adaptbench.text import some
from adaptbench.units import format_percent_up, format_time

FIGURES = ("base", "new", "ratio", "95% CI")
RULED_OUT = "ruled out"
NO_VERDICT = "no verdict"
NEWLY_FAILED = "Newly failed"
ROWS_AT_A_GLANCE = 20

_VERDICTS = ("slower", "faster", "same", "inconclusive")
_SECTIONS = {
    "gpu": "GPU time",
    "cpu": "Host time, by the CPU's clock",
    None: "Manually timed",
}


def sections(comparison: Comparison) -> dict[str, list[Pair]]:
    """The pairs under a heading that says what was timed, and what keeps them from being comparable."""
    groups: dict[str, list[Pair]] = {}
    for pair in comparison.pairs:
        heading = _SECTIONS[pair.new.device] if pair.base.device == pair.new.device else "Unlike clocks"
        if pair.differences:
            state = "compared by force" if pair.verdict else "not comparable"
            heading += f", {state} ({'; '.join(pair.differences)})"
        groups.setdefault(heading, []).append(pair)
    return groups


def figures(pair: Pair) -> list[str]:
    interval = "–".join(map(_ratio, pair.ci95)) if pair.ci95 else ""
    ratio = "" if pair.ratio is None else _ratio(pair.ratio)
    return [format_time(pair.base_secs), format_time(pair.new_secs), ratio, interval]


def ruled_out(pair: Pair) -> str:
    """'>2.6%': how large a change an undecided pair has ruled out."""
    if (percent := pair.ruled_out_percent) is None:
        return "nothing" if pair.verdict == "inconclusive" else ""
    return f">{format_percent_up(percent)}"


def other_costs(pair: Pair) -> dict[Cost, str]:
    """What the ratio hides. It bears on no verdict."""
    return remarks(pair.base, pair.new) if pair.verdict else {}


def judged(pairs: Sequence[Pair], verdict: str) -> list[Pair]:
    """Those with this verdict. Of the slower and the faster, the largest change comes first."""
    sign = {"slower": -1, "faster": 1}.get(verdict, 0)
    found = (pair for pair in pairs if pair.verdict == verdict)
    return sorted(found, key=lambda pair: sign and sign * (math.inf if pair.ratio is None else pair.ratio))


def what_changed(comparison: Comparison) -> list[str]:
    found = [pair for verdict in _VERDICTS for pair in judged(comparison.pairs, verdict)]
    lines = [f"{pair.name} ({pair.verdict}): {text}" for pair in found if (text := "; ".join(pair.changes))]
    if alike := [pair for pair in found if pair.code_changed is False and not pair.changes]:
        whose = (
            "All"
            if len(alike) == len(found)
            else "The rest"
            if len(alike) + len(lines) == len(found)
            else None
        )
        lines.append(f"{whose or some([pair.name for pair in alike])}: {SAME_CODE}")
    return lines


def lists(comparison: Comparison) -> dict[str, list[str]]:
    costs = ((pair.name, "; ".join(other_costs(pair).values())) for pair in comparison.pairs)
    return {
        "Other costs, new against base": [f"{name}: {text}" for name, text in costs if text],
        NEWLY_FAILED: [f"{entry['name']}: {entry['error']}" for entry in comparison.newly_failed],
        "Newly skipped": [f"{entry['name']}: {entry['reason']}" for entry in comparison.newly_skipped],
        "Added": comparison.added,
        "Removed": comparison.removed,
        f"Not measured, with {SAME_CODE}": [some(comparison.unchanged)] if comparison.unchanged else [],
        "Notes": comparison.notes,
        "Could not tell": comparison.doubts,
    }


def totals(comparison: Comparison) -> str:
    """'1 slower, 8 same, 1 newly failed.' Where nothing has changed, it says so."""
    verdicts = Counter(pair.verdict for pair in comparison.pairs)
    counts = {verdict: count for verdict, count in verdicts.items() if verdict}
    ordered = sorted(counts.items(), key=lambda item: _VERDICTS.index(item[0]))
    others = {
        "not comparable": verdicts[None],
        "newly failed": len(comparison.newly_failed),
        "newly skipped": len(comparison.newly_skipped),
        "added": len(comparison.added),
        "removed": len(comparison.removed),
        "not measured": len(comparison.unchanged),
    }
    parts = [f"{count:,} {what}" for what, count in [*ordered, *others.items()] if count]
    return f"{', '.join(parts) or 'Nothing to compare'}. {_conclusion(comparison)}".strip()


def _conclusion(comparison: Comparison) -> str:
    if comparison.regressed:
        return ""
    if comparison.doubts:
        return "Could not tell whether there is a regression."
    if (
        comparison.unchanged
        or not comparison.comparable
        or any(pair.verdict == "faster" for pair in comparison.pairs)
    ):
        return ""
    if (percent := comparison.ruled_out_percent) is not None:
        return f"No change found: one of over {format_percent_up(percent)} is ruled out."
    return "No change found" + (
        "." if all(p.verdict == "same" for p in comparison.pairs) else ", but none is ruled out."
    )


def key(comparison: Comparison) -> str:
    text = f"Ratio: new time over base. Threshold: {comparison.threshold_percent:g}%."
    if comparison.geometric_mean is not None:
        text += f" Geometric mean: {_ratio(comparison.geometric_mean)}."
    return text


def _ratio(ratio: float) -> str:
    if 0.01 <= ratio < 9.9995:
        return f"{ratio:.3f}"
    return f"{ratio:.0f}" if 1e3 <= ratio < 1e6 else f"{ratio:.4g}"
