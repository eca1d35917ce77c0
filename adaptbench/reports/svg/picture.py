"""A run's sweeps, one under another, with what a reader must know of their figures."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from adaptbench.analysis.searches import is_search, searches_in
from adaptbench.errors import UsageError
from adaptbench.record.result import ResultView
from adaptbench.record.rows import axis_text, lookup
from adaptbench.record.run import RunView
from adaptbench.reports.html.searches import best_of_each
from adaptbench.reports.html.sweeps import sweeps
from adaptbench.reports.svg import chart, scales
from adaptbench.reports.svg.canvas import LEFT, LINE_HEIGHT, RIGHT, Canvas
from adaptbench.reports.svg.chart import Axis, Point
from adaptbench.reports.terminal import describe
from adaptbench.reports.terminal.columns import sections
from adaptbench.text import counted, some
from adaptbench.units import format_rate, format_time

_MOST_LINES = len(chart.MARKERS)  # in one chart
_MOST_CHARTS = 24  # about 10,000 pixels; viewers refuse to draw much more
_FARTHEST_END = 2  # times its figure. One wild interval must not flatten every line, so an arrow ends it.
_TITLES = {"bytes_per_second": "Bandwidth", "flops_per_second": "Compute", "items_per_second": "Items"}

_Sweep = dict[str, Any]


def render(run: RunView) -> bytes:
    picks = best_of_each(searches_in(run)) if is_search(run) else None
    found = sweeps(run, picks) or sweeps(run, picks, single_values=True)
    if not found:
        why = "no result of this run has one" if picks is None else "no shape with a pick has one"
        raise UsageError(f"An SVG shows times over a numeric axis, and {why}. Write an .html report instead.")
    charts = [
        (n, first) for n, one in enumerate(found) for first in range(0, len(one["series"]), _MOST_LINES)
    ]
    # Every sweep gets one chart before any gets a second.
    kept = sorted(sorted(charts, key=lambda pair: pair[1])[:_MOST_CHARTS])

    canvas = Canvas()
    drawn = [result for number, first in kept for result in _section(canvas, run, found[number], first)]
    canvas.y += LINE_HEIGHT / 2
    if picks is not None:
        canvas.paragraph("Each point is the best configuration of its shape.")
    if len(kept) < len(charts):
        canvas.paragraph(f"These are {len(kept)} of {len(charts):,} charts. An .html report has them all.")
    swept = {run[at].name for one in found for line in one["series"] for at in line["results"]}
    unswept = [r.name for r in run if r.name not in swept and (picks is None or r.name in picks)]
    for note in _notes(run, drawn, unswept):
        canvas.paragraph(note)
    return canvas.finished(some(list(dict.fromkeys(map(_title, found)))))


def _title(sweep: _Sweep) -> str:
    return f"{sweep['benchmark']} over {sweep['axis']}"


def _section(canvas: Canvas, run: RunView, sweep: _Sweep, first: int) -> list[ResultView]:
    """Draw the lines from `first` on, and return their results. The axes are those of the whole sweep."""
    series, shown = sweep["series"], slice(first, first + _MOST_LINES)
    lines = [[(x, run[at]) for x, at in zip(one["x"], one["results"], strict=True)] for one in series]
    everything = [result for line in lines for _, result in line]
    labels = [one["label"] or sweep["benchmark"] for one in series[shown]]
    label_of = {r: label for label, line in zip(labels, lines[shown], strict=True) for _, r in line}

    canvas.y += LINE_HEIGHT
    part = f", lines {first + 1} to {first + len(labels)} of {len(series)}" * (len(series) > _MOST_LINES)
    canvas.paragraph(_title(sweep) + part, is_title=True)
    methods = sections(run, list(label_of))
    if len(methods) > 1:
        canvas.paragraph("The methods differ, so these times are not all comparable.")
    for method, results in methods.items():
        users = some(list(dict.fromkeys(label_of[result] for result in results)))
        canvas.paragraph(method + f" ({users})" * (len(methods) > 1))
    if fixed := _fixed(everything, sweep["axis"]):
        canvas.paragraph(fixed)
    if sweep["along"]:
        canvas.paragraph(f"Also changing along each line: {', '.join(sweep['along'])}.")

    x = Axis(sweep["axis"], scales.swept(x for line in lines for x, _ in line))
    figures = ["seconds", *_main_rate(everything)]
    width = (RIGHT - LEFT) / len(figures)
    for column, figure in enumerate(figures):
        points = [[point for x, result in line if (point := _point(x, result, figure))] for line in lines]
        y = _axis(figure, [point for line in points for point in line])
        chart.draw(canvas, LEFT + column * width, LEFT + (column + 1) * width, x, y, points[shown])
    canvas.y += chart.HEIGHT
    chart.legend(canvas, labels)
    return list(label_of)


def _fixed(results: Sequence[ResultView], swept: str) -> str:
    """The axes that have one value throughout, which no label names."""
    return ", ".join(
        f"{axis}: {axis_text(value)}"
        for axis, value in sorted(results[0].meta.items())
        if axis not in ("algo", swept) and all(r.record["meta"].get(axis) == value for r in results)
    )


def _main_rate(results: Sequence[ResultView]) -> list[str]:
    """As in the table: bandwidth if the memory binds them all; failing that FLOPs, bytes or items."""
    bounds = {lookup(result.record, "ceiling", "bound") for result in results} - {None}
    keys = ("bytes_per_second" if bounds == {"memory"} else "flops_per_second", *describe.RATES)
    return [key for key in keys if any(getattr(result, key) for result in results)][:1]


def _point(x: float, result: ResultView, figure: str) -> Point | None:
    value, ends = getattr(result, figure), result.ci95
    if value is None:
        return None
    if ends and figure != "seconds":
        high, low = (value * result.seconds / end if end > 0 else math.inf for end in ends)
        ends = low, high
    return Point(x, value, ends, bool(result.warnings))


def _axis(figure: str, points: Sequence[Point]) -> Axis:
    values = [point.y for point in points]
    values += [
        min(max(end, p.y / _FARTHEST_END), p.y * _FARTHEST_END) for p in points for end in p.ci95 or ()
    ]
    if figure == "seconds":
        return Axis("Time of a call", scales.measured(values, format_time, may_be_log=True))
    format = partial(format_rate, unit=describe.RATES[figure])
    return Axis(_TITLES[figure], scales.measured(values, format, may_be_log=False))


def _notes(run: RunView, drawn: Sequence[ResultView], unswept: list[str]) -> Iterator[str]:
    """A picture travels without its run, so it says what is doubtful and what is missing."""
    if any(result.ci95 for result in drawn):
        yield "Bars are 95% intervals, and an arrow marks one that goes on. A marker hides a narrow one."
    if codes := sorted({warning.code for result in drawn for warning in result.warnings}):
        yield f"A hollow marker has a warning: {', '.join(codes)}."
    yield from describe.conditions(run)
    if unswept:
        yield f"Not drawn, for want of a numeric axis that varies: {some(unswept)}. An .html report has them."
    for fate, entries in (("Failed", run.failures), ("Skipped", run.skipped)):
        if entries:
            yield f"{fate}: {counted(len(entries), 'specialization')}."
    if not run.complete:
        yield "The run is incomplete."
    if run.edited:
        yield "The file was edited after the run."
