"""From verdicts to targets and tables. It needs no GPU."""

from collections import Counter
from collections.abc import Mapping
from statistics import median

from benchmarks.fresh import Row
from benchmarks.output import Target, at_least, at_most, print_table, shown

ENOUGH_PAIRS = 1000
Sections = Mapping[str, list[Row]]


def slowdowns(calibration: list[Row], percent: float, least_secs: float, single: bool) -> dict[str, float]:
    """By case, the extra work that gives nearest to `percent` more time. One with none near is left out."""
    chosen = {}
    for row in calibration:
        work, time = min(row["time_percents"], key=lambda step: abs(step[1] - percent))
        if 0.85 <= time / percent <= 1.25 and row["secs"] >= least_secs and (row["single"] or not single):
            chosen[row["case"]] = work
    return chosen


def _count(rows: list[Row], *verdicts: str) -> int:
    return sum(row["verdict"] in verdicts for row in rows)


def _half_width(rows: list[Row]) -> float | None:
    """The median. A row with no interval counts as the widest."""
    widths = [(row["ci95"][1] - row["ci95"][0]) / 2 if row["ci95"] else float("inf") for row in rows]
    return median(widths) if widths else None


def _wall_secs(runs: list[Row], checkout: str) -> float | None:
    times = [row["wall_secs"] for row in runs if row["checkout"] == checkout]
    return median(times) if times else None


def _precision_targets(name: str, runs: list[Row], share: float, most_secs: float) -> list[Target]:
    results = [result for row in runs for result in row.get("results", ())]
    wide = [result for result in results if not result["is_within"]]
    flagged = sum(result["is_flagged"] for result in wide)
    other = shown(_wall_secs(runs, "other"), "(the other checkout: {:.1f} s)").strip("-")
    return [
        at_least(f"{name}: intervals within it", len(results) - len(wide), len(results), share),
        Target(
            f"{name}: the others flagged",
            f"{flagged} of {len(wide)}",
            "all",
            flagged == len(wide) if results else None,
        ),
        at_most(f"{name}: wall time", _wall_secs(runs, "ours"), most_secs, "{:.1f} s", other),
    ]


def _plain_targets(sections: Sections) -> list[Target]:
    pairs, steady = sections.get("pairs", []), sections.get("steady", [])
    intervals = [row["ci95"] for row in pairs if row["ci95"]]
    held = sum(low <= 1 <= high for low, high in intervals)
    ruling_out = sum(low >= 0.95 and high <= 1.05 for low, high in intervals)
    false, judged = _count(pairs, "faster", "slower"), sum(row["verdict"] is not None for row in pairs)
    few = 1000 * false <= judged if judged >= ENOUGH_PAIRS else None
    other = _wall_secs(steady, "other")
    return [
        *_precision_targets("a tolerance of 2%", sections.get("runs", []), 0.95, 12),
        *_precision_targets("a tolerance of 1%", sections.get("runs-1", []), 0.9, 30),
        at_most("three steady kernels: wall time", _wall_secs(steady, "ours"), other or 4.8, "{:.1f} s"),
        at_least("plain runs: rows that rule out 5%", ruling_out, len(pairs), 0.95),
        at_least("plain runs: intervals that hold 1", held, len(pairs), 0.93),
        Target(
            "plain runs: false verdicts", f"{false} of {judged}", f"≤ 0.1% of {ENOUGH_PAIRS} or more", few
        ),
    ]


def targets(sections: Sections) -> list[Target]:
    def rows(*names: str, changed: bool) -> list[Row]:
        return [
            row for name in names for row in sections.get(name, []) if bool(row["work_percent"]) == changed
        ]

    unchanged = rows("diff-0", "diff-2", changed=False)
    two, one = rows("diff-2", changed=True), rows("diff-1", changed=True)
    longest = max((row["wall_secs"] for row in unchanged + two), default=None)
    twins, close = rows("ranking", changed=False), rows("ranking", changed=True)
    soon = [row for row in close if row["wall_secs"] <= 1]
    return [
        *_plain_targets(sections),
        at_most("diff: wall time", longest, 25, "{:.1f} s"),
        at_least("diff: unchanged cases called same", _count(unchanged, "same"), len(unchanged), 0.9),
        at_least("diff: 2% caught, from 5 µs", _count(two, "slower"), len(two), 0.95),
        at_least("diff at 0.5%: 1% caught, single kernels from 10 µs", _count(one, "slower"), len(one), 0.95),
        at_least(
            "ab.compare, inputs=: no false verdict", _count(twins, "same", "inconclusive"), len(twins), 1
        ),
        at_least("ab.compare: 1% more work found within a second", _count(soon, "slower"), len(close), 1),
    ]


def _cell(rows: list[Row]) -> str:
    if not rows:
        return ""
    counts = Counter(str(row["verdict"])[:6] for row in rows).most_common()
    tally = ", ".join(f"{count} {word}" if len(rows) > 1 else word for word, count in counts)
    ratios = [row["ratio"] - 1 for row in rows if row["ratio"]]
    work = f"[{rows[0]['work_percent']:g}%] " if rows[0].get("work_percent") else ""
    return f"{work}{shown(max(ratios, key=abs, default=None), '{:+.1%}')} ±{_half_width(rows):.1%} {tally}"


def print_verdicts(sections: Sections) -> None:
    for names in (["pairs", "ranking"], ["diff-0", "diff-2", "diff-1"]):
        columns = {name: sections[name] for name in names if sections.get(name)}
        table = [["case", "µs", *columns]]
        for case in dict.fromkeys(row["case"] for rows in columns.values() for row in rows):
            cells = [[row for row in rows if row["case"] == case] for rows in columns.values()]
            times = [row["base_secs"] * 1e6 for rows in cells for row in rows if "base_secs" in row]
            table.append([case, shown(median(times) if times else None, "{:.1f}"), *map(_cell, cells)])
        if columns:
            print("A cell: [the extra work], the largest change, the median interval, the verdicts.")
            print_table(table, left=len(table[0]))
