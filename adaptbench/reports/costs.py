"""Which of a call's other costs a table of results shows, and in what words."""

import math
from collections.abc import Collection, Iterable, Sequence

from adaptbench.record.costs import COSTS, Cost, format_cost, notable, remarks
from adaptbench.record.likeness import obstacles
from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView
from adaptbench.units import format_ratio, format_time

LOOP_SPEEDUP = "loop speed-up"
MEANINGS: dict[Cost, str] = {
    "loop_secs": "one call's share of a plain loop, with the host's time to launch it",
    "host_secs": "the host's time to launch one call",
    "writeback_secs": "what a later kernel pays for the writes left in the L2, on top of the time",
    "peak_memory_bytes": "the most that a call holds above what was held before it",
    "first_call_secs": "with any compilation",
}


def against_baseline(run: RunView, result: ResultView) -> dict[Cost, str]:
    baseline = _baseline(run, result)
    return remarks(baseline, result) if baseline else {}


def telling(run: RunView, results: Iterable[ResultView]) -> list[Cost]:
    """The costs that change the story of any of the results, alone or against its baseline."""
    found = {cost for result in results for cost in (*notable(result), *against_baseline(run, result))}
    return [cost for cost in COSTS if cost in found]


def other_answers(run: RunView, results: Iterable[ResultView]) -> list[str]:
    """Where a program would see another speed-up or time than the table's, the furthest off first."""
    found: list[tuple[float, str]] = []
    for result in filter(lambda result: result.seconds, results):
        secs, extra_secs = result.seconds, result.writeback_seconds or 0.0
        if (baseline := _baseline(run, result)) and (speedup := run.speedup(result)):
            said = remarks(baseline, result)
            with_writeback = (baseline.seconds + (baseline.writeback_seconds or 0.0)) / (secs + extra_secs)
            others: dict[Cost, float | None] = {
                "loop_secs": loop_speedup(run, result),
                "writeback_secs": with_writeback,
            }
            own = [(other / speedup, said[cost]) for cost, other in others.items() if other and cost in said]
        elif result.record["baseline"] != result.name:
            launch_secs = result.loop_seconds or result.host_seconds or 0.0
            launching = launch_secs / secs, f"the host holds a loop to {format_time(launch_secs)} a call"
            writing = 1 + extra_secs / secs, f"a later kernel pays {format_time(extra_secs)} for its writes"
            own = [writing if cost == "writeback_secs" else launching for cost in notable(result)]
        else:
            continue
        if own:
            factors, texts = zip(*own, strict=True)
            found.append((max(abs(math.log(each)) for each in factors), f"{result.name}: {'; '.join(texts)}"))
    return [text for _, text in sorted(found, key=lambda pair: -pair[0])]


def cost_columns(
    run: RunView, results: Sequence[ResultView], costs: Collection[Cost]
) -> list[tuple[str, list[str]]]:
    columns = []
    for cost in costs:
        columns.append((COSTS[cost], [cost_text(result, cost) for result in results]))
        if cost == "loop_secs" and any(cost in against_baseline(run, result) for result in results):
            ratios = (loop_speedup(run, result) for result in results)
            columns.append((LOOP_SPEEDUP, ["" if ratio is None else format_ratio(ratio) for ratio in ratios]))
    return [(heading, cells) for heading, cells in columns if any(cells)]


def cost_text(result: ResultView, cost: Cost) -> str:
    value = result.record[cost]
    return format_cost(cost, value) if isinstance(value, int | float) else ""


def key_lines(costs: Iterable[Cost]) -> list[str]:
    return [f"{COSTS[cost]}: {MEANINGS[cost]}" for cost in costs]


def loop_speedup(run: RunView, result: ResultView) -> float | None:
    baseline = _baseline(run, result)
    if baseline and baseline.loop_seconds and result.loop_seconds:
        return baseline.loop_seconds / result.loop_seconds
    return None


def _baseline(run: RunView, result: ResultView) -> ResultView | None:
    baseline = run.baseline_of(result)
    if baseline is None or baseline.name == result.name or obstacles(baseline.record, result.record):
        return None
    return baseline
