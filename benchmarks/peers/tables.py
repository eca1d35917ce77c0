"""The readings and the scores as text."""

from collections import Counter
from statistics import median

from benchmarks.output import print_table, shown
from benchmarks.peers.summary import Readings
from benchmarks.peers.tools import CAPPED, SET_TITLES, TOOLS


def print_readings(readings: Readings) -> None:
    names = readings.workloads()
    tools = [tool for tool in TOOLS if readings.score(tool)]
    tools.sort(key=lambda tool: not TOOLS[tool].cold)
    headings = [TOOLS[tool].heading if TOOLS[tool].cold else f"{TOOLS[tool].heading}*" for tool in tools]
    rows = [["µs (* hot cache)", *headings, "our range", "our ms"]]
    for name in names:
        walls = [row["wall_secs"] * 1e3 for row in readings.rows("adaptbench", name)]
        times = [readings.secs(tool, name) for tool in tools] + [readings.range_secs("adaptbench", name)]
        cells = ["-" if secs is None else f"{secs * 1e6:.2f}" for secs in times]
        rows.append([name, *cells, shown(median(walls) if walls else None, "{:.0f}")])
    print_table(rows)


def print_scores(readings: Readings, cap_secs: float) -> None:
    for home, title in SET_TITLES.items():
        rows = [[title, "mean error", "spread", "processes", "wall time"]]
        for tool, about in TOOLS.items():
            if about.process != "reference" and (score := readings.score(tool, home)):
                label = about.label + ("" if score.complete else " (incomplete)")
                wall = f"{'≥ ' if score.capped else ''}{score.wall_secs:.2f} s"
                error, spread = shown(score.error, "{:.1%}"), shown(score.spread, "{:.1%}")
                rows.append([label, error, spread, str(score.processes), wall])
        if len(rows) > 1:
            print_table(rows)
    for tool, own_limit in CAPPED.items():
        if (score := readings.score(tool)) and score.capped:
            print(f"{TOOLS[tool].label} was held to {cap_secs:g} s a workload, in place of {own_limit}.")


def print_warnings(readings: Readings) -> None:
    for tool in TOOLS:
        seen = Counter(
            f"{warning['code']} on {name}"
            for name in readings.workloads()
            for row in readings.rows(tool, name)
            for warning in row.get("warnings", ())
        )
        if seen:
            print(f"Warnings of {tool}: " + "; ".join(f"{what} ×{count}" for what, count in seen.items()))
    print()
