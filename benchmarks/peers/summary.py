"""The arithmetic from readings to scores and targets. It needs no GPU.

A reading is one tool's figure for one workload in one process.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, median

from benchmarks.fresh import Row
from benchmarks.output import Target, at_least, at_most
from benchmarks.peers.tools import OTHERS, REFERENCES, SET_TITLES, TOOLS

TARGET_PROCESSES = 5
ERROR_NOISE = 0.003  # allowed between two checkouts, since a mean error is itself a noisy figure


@dataclass(frozen=True)
class Score:
    """One tool on one set of workloads."""

    error: float | None  # the mean of |reading − reference| / reference; None with no reference
    spread: float | None  # the mean of range / median over the processes; None with one process
    wall_secs: float  # the sum, over the workloads, of the median over the processes
    processes: int
    complete: bool  # it has a reading of every workload
    capped: bool


class Readings:
    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows: dict[tuple[str, str], list[Row]] = defaultdict(list)
        self._sets: dict[str, str] = {}
        for row in rows:
            if "set" in row:
                self._sets[row["workload"]] = row["set"]
            if "secs" in row:
                self._rows[row["tool"], row["workload"]].append(row)

    def workloads(self, home: str | None = None) -> list[str]:
        """The workloads of one set, or of all."""
        return [name for name, its_home in self._sets.items() if home in (None, its_home)]

    def rows(self, tool: str, workload: str) -> list[Row]:
        return self._rows.get((tool, workload), [])

    def secs(self, tool: str, workload: str) -> float | None:
        """The median over the processes."""
        rows = self.rows(tool, workload)
        return median(row["secs"] for row in rows) if rows else None

    def range_secs(self, tool: str, workload: str) -> float | None:
        times = [row["secs"] for row in self.rows(tool, workload)]
        return max(times) - min(times) if len(times) > 1 else None

    def score(self, tool: str, home: str | None = None) -> Score | None:
        names = [name for name in self.workloads(home) if self.rows(tool, name)]
        if not names:
            return None
        errors, spreads = [], []
        for name in names:
            # Each process is judged alone: a user gets one reading, and not the median of several.
            if truth := self.secs(REFERENCES[TOOLS[tool].flush], name):
                errors.append(fmean(abs(row["secs"] - truth) / truth for row in self.rows(tool, name)))
            width, middle = self.range_secs(tool, name), self.secs(tool, name)
            if width is not None and middle:
                spreads.append(width / middle)
        return Score(
            error=fmean(errors) if len(errors) == len(names) else None,
            spread=fmean(spreads) if spreads else None,
            wall_secs=sum(median(row["wall_secs"] for row in self.rows(tool, name)) for name in names),
            processes=min(len(self.rows(tool, name)) for name in names),
            complete=names == self.workloads(home),
            capped=any(row.get("capped") for name in names for row in self.rows(tool, name)),
        )


def targets(readings: Readings) -> list[Target]:
    def figure(tool: str, home: str | None, key: str) -> float | None:
        score = readings.score(tool, home)
        return getattr(score, key) if score and score.complete else None

    def against_peers(
        name: str, home: str | None, key: str, divisor: int, form: str, ours: str = "adaptbench"
    ) -> Target:
        peers = [tool for tool, about in TOOLS.items() if about.peer and about.cold]
        known = [(value, tool) for tool in peers if (value := figure(tool, home, key)) is not None]
        best, tool = min(known, default=(None, "the best peer"))
        limit = None if best is None else best / divisor
        return at_most(name, figure(ours, home, key), limit, form, f"({tool} / {divisor})")

    result = [
        at_most("mean error, cold: the ten", figure("adaptbench", "ten", "error"), 0.04, "{:.1%}"),
        against_peers("mean error, cold: library kernels", "library", "error", 6, "{:.1%}"),
    ]
    for home, title in SET_TITLES.items():
        hot, graph = figure("adaptbench-hot", home, "error"), figure("do_bench_cudagraph", home, "error")
        result += [
            at_most(f"mean error, hot: {title}", hot, graph, "{:.1%}", "(do_bench_cudagraph)"),
            at_most(f"mean error, cupti: {title}", figure("adaptbench-cupti", home, "error"), 0.01, "{:.2%}"),
            against_peers(f"wall time: {title}", home, "wall_secs", 2, "{:.3f} s"),
            against_peers(
                f"do_bench's wall time: {title}", home, "wall_secs", 4, "{:.3f} s", "adaptbench-do_bench"
            ),
        ]
        for tool, other in OTHERS.items():
            if (theirs := figure(other, home, "error")) is not None:
                name, why = (
                    f"error of {TOOLS[tool].label}: {title}",
                    f"(other checkout's {theirs:.1%} + noise)",
                )
                result.append(at_most(name, figure(tool, home, "error"), theirs + ERROR_NOISE, "{:.1%}", why))
    return [*result, _steadiness(readings), _coverage(readings), _quietness(readings)]


def _quietness(readings: Readings) -> Target:
    groups = [readings.rows("adaptbench", name) for name in readings.workloads()]
    quiet = [not row.get("warnings") for rows in groups for row in rows] if all(groups) else []
    return at_least("results with no warning", sum(quiet), len(quiet), 1)


def _repeated(readings: Readings, home: str | None) -> list[list[Row]]:
    """Our readings by workload, or none unless every workload met enough processes."""
    groups = [readings.rows("adaptbench", name) for name in readings.workloads(home)]
    return groups if all(len(rows) >= TARGET_PROCESSES for rows in groups) else []


def _steadiness(readings: Readings) -> Target:
    groups = [[row["secs"] for row in rows[:TARGET_PROCESSES]] for rows in _repeated(readings, "ten")]
    steady = sum(max(times) - min(times) <= max(0.2e-6, 0.005 * median(times)) for times in groups)
    return at_least("range of 5 processes ≤ max(0.2 µs, 0.5%): the ten", steady, len(groups), 0.8)


def _coverage(readings: Readings) -> Target:
    held = [
        row["ci95"][0] <= median(each["secs"] for each in rows) <= row["ci95"][1]
        for rows in _repeated(readings, None)
        for row in rows
    ]
    return at_least("95% intervals that hold the processes' median", sum(held), len(held), 0.85)
