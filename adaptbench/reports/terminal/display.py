"""How a Result and a Run look at the prompt and in a notebook."""

import shutil
import sys
from collections.abc import Iterator
from html import escape

from adaptbench.record.costs import COSTS, average_words
from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView
from adaptbench.reports import costs, extras, pivot
from adaptbench.reports.terminal import describe, kernels, notes
from adaptbench.reports.terminal.columns import columns, gpu_numbers, sections
from adaptbench.reports.terminal.screen import Screen, as_text
from adaptbench.reports.terminal.table import run_lines
from adaptbench.text import plain
from adaptbench.units import format_percent, format_time

_MOST_ROWS = 60
_MOST_LINES = 200
_MOST_KERNELS = 5


def result_text(result: ResultView) -> str:
    screen = _screen()
    lines = list(screen.paragraph(f"{screen.name(result.name)}: {_headline(result)}", hang=4))
    for detail in _details(result):
        lines += screen.paragraph(detail, indent=2, hang=2)
    return "\n".join(as_text(lines))


def result_html(result: ResultView) -> str:
    details = "".join(f"<br><small>{_html(detail)}</small>" for detail in _details(result))
    return _block(f"{_html(result.name)}: <b>{_html(_headline(result))}</b>{details}")


def run_text(run: RunView) -> str:
    lines = as_text(run_lines(run, _screen(), _MOST_ROWS))
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 5 : -4] = ["..."]
    return "\n".join(lines).strip("\n")


def run_html(run: RunView) -> str:
    shown = run[:_MOST_ROWS]
    gpus = gpu_numbers(run)
    parts = []
    for heading, results in sections(run, shown).items():
        table = [("", [result.name for result in results]), *columns(run, results, gpus, all_rates=True)]
        table += costs.cost_columns(run, results, costs.telling(run, results))
        table += [*extras.own_columns(results), *extras.counter_columns(results)]
        head = "".join(f"<th>{_html(title)}</th>" for title, _ in table)
        body = "".join(
            f'<tr><td style="text-align:left">{_html(name)}</td>'
            + "".join(f'<td style="text-align:right">{_html(cell)}</td>' for cell in cells)
            + "</tr>"
            for name, *cells in zip(*(cells for _, cells in table), strict=True)
        )
        parts.append(
            f"<p><b>{_html(heading)}</b></p><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        )
    remarks = [
        f"… and {len(run) - len(shown):,} more." if len(shown) < len(run) else "",
        *pivot.mean_speedups(run, shown),
        *describe.ceilings(shown),
        *extras.key_lines(shown),
        *costs.key_lines(costs.telling(run, shown)),
        *describe.conditions(run),
        *(f"warning {w.code}: {result.name}: {w.message}" for result in shown for w in result.warnings),
        *(f"skipped: {entry['name']}: {entry['reason']}" for entry in run.skipped[:_MOST_ROWS]),
        *(f"failed: {entry['name']}: {entry['error']}" for entry in run.failures[:_MOST_ROWS]),
        *(f"warning {warning}" for warning in run.warnings),
        notes.totals(run),
        notes.incomplete_mark(run),
    ]
    return _block("".join(parts) + f"<p>{'<br>'.join(_html(remark) for remark in remarks if remark)}</p>")


def _screen() -> Screen:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return Screen(max(40, shutil.get_terminal_size().columns), encoding, interactive=True)


def _headline(result: ResultView) -> str:
    mean = "(mean)" if result.statistic == "mean" else ""
    figure = " ".join(filter(None, (format_time(result.seconds), describe.interval(result), mean)))
    noise = describe.noise(result)
    return f"{figure}, noise {noise}" if noise else figure


def _details(result: ResultView) -> Iterator[str]:
    if averaged := average_words(result):
        yield averaged
    if rates := ", ".join(filter(None, (describe.rate(result, key) for key in describe.RATES))):
        yield rates
    if ceiling := result.record["ceiling"]:
        percent = format_percent(ceiling["percent"])
        yield f"{percent} of the {ceiling['bound']} ceiling ({describe.limit(result)})"
    if others := [
        f"{name} {text}" for cost, name in COSTS.items() if (text := costs.cost_text(result, cost))
    ]:
        yield ", ".join(others)
    if energy := describe.energy(result):
        yield energy
    for group in (extras.own_columns([result]), extras.counter_columns([result])):
        if group:
            yield ", ".join(f"{heading} {cell}" for heading, (cell,) in group)
    yield from kernels.in_full(result, kernels.labels([result]), most=_MOST_KERNELS)
    yield "; ".join(filter(None, (describe.method(result), describe.rounds(result))))
    for warning in result.warnings:
        yield f"warning {warning}"


def _html(text: str) -> str:
    return escape(plain(text))


def _block(html: str) -> str:
    # Without these classes, notebooks typeset what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
