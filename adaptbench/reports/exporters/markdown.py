"""A run as a Markdown table, with its warnings and failures."""

import re
from collections.abc import Iterator

from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView
from adaptbench.reports import captures, costs, extras, markdown, pivot
from adaptbench.reports.terminal import describe
from adaptbench.units import format_percent, format_ratio, format_time

_FIGURES = ("time", "95% CI", "noise", "bandwidth", "FLOPs", "items", "ceiling", "speed-up", "95% CI")


def export(run: RunView) -> bytes:
    methods: dict[str, list[ResultView]] = {}
    for result in run:
        methods.setdefault(f"{describe.method(result)}. Times are {result.statistic}s.", []).append(result)
    tables = [f"{markdown.escape(method)}\n\n{_table(run, results)}" for method, results in methods.items()]
    return markdown.page(
        "" if run.complete else "**The run is incomplete.**",
        *(tables or ["No result was measured."]),
        *(block for result in run for block in _captured(result)),
        *map(markdown.escape, pivot.mean_speedups(run, run)),
        *map(markdown.escape, describe.conditions(run)),
        markdown.bullets(
            "Warnings",
            [*map(str, run.warnings), *(f"{r.name}: {warning}" for r in run for warning in r.warnings)],
        ),
        markdown.bullets("Failed", (f"{entry['name']}: {entry['error']}" for entry in run.failures)),
        markdown.bullets("Skipped", (f"{entry['name']}: {entry['reason']}" for entry in run.skipped)),
    )


def _table(run: RunView, results: list[ResultView]) -> str:
    extra = [
        *costs.cost_columns(run, results, costs.telling(run, results)),
        *((heading, list(map(_as_text, cells))) for heading, cells in extras.own_columns(results)),
        *extras.counter_columns(results),
    ]
    headings = (*_FIGURES, *(markdown.escape(heading) for heading, _ in extra))
    rows = (
        [*_row(run, result), *cells]
        for result, *cells in zip(results, *(cells for _, cells in extra), strict=True)
    )
    return markdown.table(("name", *headings), rows, figures=headings)


def _captured(result: ResultView) -> Iterator[str]:
    if found := result.record.get("capture"):
        yield markdown.escape(f"{result.name}: {captures.verdict(found, result.device)}")
        for title, rows in captures.tables(found).items():
            cells = ([markdown.escape(captures.row_name(row)), *captures.row_figures(row)] for row in rows)
            yield markdown.table((title, *captures.FIGURES), cells, figures=captures.FIGURES)


def _as_text(cell: str) -> str:
    return cell if re.fullmatch(r"-?\d[-+.\de]*", cell) else markdown.escape(cell)


def _row(run: RunView, result: ResultView) -> list[str]:
    speedup = run.speedup(result)
    return [
        markdown.escape(result.name),
        format_time(result.seconds),
        describe.interval(result),
        describe.noise(result),
        *(describe.rate(result, f"{kind}_per_second") for kind in ("bytes", "flops", "items")),
        _ceiling(result),
        "" if speedup is None else format_ratio(speedup),
        describe.speedup_interval(run, result),
    ]


def _ceiling(result: ResultView) -> str:
    """'94% of memory (measured)'."""
    ceiling = result.record["ceiling"]
    if not ceiling:
        return ""
    limit = ceiling[ceiling["bound"]]
    source = f" ({limit['source']})" if limit else ""
    return f"{format_percent(ceiling['percent'])} of {ceiling['bound']}{source}"
