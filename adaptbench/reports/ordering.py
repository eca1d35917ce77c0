"""--sort: a run's results in the order of one column."""

from collections.abc import Mapping

from adaptbench.analysis.speedups import run_rows
from adaptbench.errors import UsageError, did_you_mean
from adaptbench.record.likeness import is_doubtful
from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView

# The table's headings, as columns of Run.rows().
_HEADINGS = {
    "time": "seconds",
    "speed-up": "speedup",
    "bandwidth": "bytes_per_second",
    "compute": "flops_per_second",
    "items": "items_per_second",
    "ceiling": "ceiling_percent",
    "noise": "noise_percent",
    "energy": "joules_per_call",
    "error": "relative_error",
}
_MORE_IS_BETTER = ("speedup", "bytes_per_second", "flops_per_second", "items_per_second", "ceiling_percent")


def ordered(run: RunView, key: str | None, speedups: Mapping[str, float] | None = None) -> list[ResultView]:
    """The best or the least first, or with a minus before the key last. Results that lack it come after.

    `speedups`, by name, stand in for those over the run's own baselines.
    """
    if key is None or not run:
        return list(run)
    rows, name = run_rows(run), key.removeprefix("-")
    column = name if name in rows[0] else _HEADINGS.get(name, name)
    if column not in rows[0] and name not in _HEADINGS:
        hint = did_you_mean(name, [*_HEADINGS, *rows[0]]) or f" Try {', '.join(_HEADINGS)} or an axis."
        raise UsageError(f"--sort: there is no column {name!r}.{hint}")
    values = {row["name"]: row[column] for row in rows if row.get(column) is not None}
    if column == "speedup" and speedups is not None:
        values = dict(speedups)
    if not values:
        raise UsageError(f"--sort: no result of this run has a value for {name}.")
    reverse = (column in _MORE_IS_BETTER) != key.startswith("-")
    names = sorted(values, key=values.__getitem__, reverse=reverse)
    results = [*(run[name] for name in names), *(result for result in run if result.name not in values)]
    if column in ("seconds", *_MORE_IS_BETTER) and not key.startswith("-"):
        last = ranked_last(run)
        results.sort(key=lambda result: result.name in last)
    return results


def ranked_last(run: RunView) -> set[str]:
    """The names of those that must not stand above a checked result, however quick they are."""
    if not any(result.record["checked"] for result in run):
        return set()
    return {result.name for result in run if is_doubtful(result.record)}
