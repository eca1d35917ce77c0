"""Which of a call's other costs a table of results shows, and in what words."""

from collections.abc import Collection, Iterable, Sequence

from adaptbench.record.costs import COSTS, Cost, format_cost, notable, remarks
from adaptbench.record.likeness import obstacles
from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView
from adaptbench.units import format_ratio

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


def concerned(run: RunView, results: Sequence[ResultView]) -> list[ResultView]:
    """The results whose story changes, with the baselines that they are held against."""
    names = {result.name for result in results if telling(run, [result])}
    baselines = {result.record["baseline"] for result in results if against_baseline(run, result)}
    return [result for result in results if result.name in names or result.name in baselines]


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
