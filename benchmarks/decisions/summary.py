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


def _plain_targets(pairs: list[Row], runs: list[Row]) -> list[Target]:
    held = sum(bool(row["ci95"]) and row["ci95"][0] <= 1 <= row["ci95"][1] for row in pairs)
    false, judged = _count(pairs, "faster", "slower"), sum(row["verdict"] is not None for row in pairs)
    few = 1000 * false <= judged if judged >= ENOUGH_PAIRS else None
    walls = {
        side: [row["wall_secs"] for row in runs if row["checkout"] == side] for side in ("ours", "other")
    }
    ours, other = (median(times) if times else None for times in walls.values())
    return [
        at_most("plain runs: median interval", _half_width(pairs), 0.013, "±{:.2%}"),
        at_least("plain runs: intervals that hold 1", held, len(pairs), 0.9),
        Target(
            "plain runs: false verdicts", f"{false} of {judged}", f"≤ 0.1% of {ENOUGH_PAIRS} or more", few
        ),
        at_most("plain runs: wall time", ours, other and 2 * other, "{:.1f} s", "(2 × the other checkout's)"),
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
        *_plain_targets(sections.get("pairs", []), sections.get("runs", [])),
        at_most("diff: wall time", longest, 60, "{:.1f} s"),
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
