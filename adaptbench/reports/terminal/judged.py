"""A judged run as the terminal's table: one row a candidate, the best first."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from adaptbench.analysis.judgements import Judgement, judgements
from adaptbench.record.judged import REFERENCE, calls_in
from adaptbench.record.run import RunView
from adaptbench.reports.terminal import notes
from adaptbench.reports.terminal.grid import GAP
from adaptbench.reports.terminal.screen import Line, Screen, padded
from adaptbench.text import counted, some
from adaptbench.units import format_percent, format_ratio, format_time

_STYLES = {"ok": "green", "wrong": "bold red", "failed": "yellow", "unfinished": "dim"}
_FIGURES = ("speed-up", "95% CI", "time", "saves", "error", "own kernels", "")
_LEAST_REASON = 30  # cells, however long the names are
_LEFT_OUT = ((), ("error",), ("error", "95% CI"))  # for lack of room; `tied` says what the intervals mean


def lines(run: RunView, screen: Screen, file: str | None = None) -> Iterator[Line]:
    problem, found = run.context["problem"], judgements(run)
    gpus, count = run.context["gpus"], len(problem["workloads"])
    over = f", the geometric mean of {count:,} workloads" * (count > 1)
    if calls := sum(calls_in(problem).values()):
        over = f", for its {counted(calls, 'call')} in one step"
    yield from screen.paragraph(
        f"{problem['name']} on {gpus[0]['name'] if gpus else 'the host'}{over}", "bold"
    )
    yield from _table(found, screen)
    yield []
    doubts: dict[str, list[str]] = {}
    for each in found:
        for warning in {w.code: w for result in each.results for w in result.warnings}.values():
            text = warning.message if warning.code == "weak_check" else f"Warning {warning.code}"
            doubts.setdefault(text, []).append(each.name)
    for text, names in doubts.items():
        yield from screen.paragraph(
            f"{text}: {some(names)}." if text.startswith("Warning") else text, "yellow"
        )
    if run.failures:
        offers = {"--flat": "each failure in full"}
        yield from screen.paragraph(notes.where_the_rest_is(file or notes.saved_file(run), offers), "dim")
    if (candidates := [each for each in found if each.name != REFERENCE]) or run.complete:
        yield from screen.paragraph(_totals(candidates), "bold")


def _table(found: Sequence[Judgement], screen: Screen) -> Iterator[Line]:
    names = [screen.name(each.name) for each in found]
    cells = [[screen.words(cell) for cell in _cells(each)] for each in found]
    widths = [max(map(cell_len, column)) for column in zip(_FIGURES, *cells, strict=True)]
    filled = [place for place in range(len(_FIGURES)) if any(row[place] for row in cells)]
    status_width = max(map(len, ["status", *(each.status for each in found)]))
    beside_status = screen.width - status_width - len(GAP)

    def name_room(places: list[int]) -> int:
        if not screen.interactive:  # Each row of a log stays whole, so that it can be searched for.
            return sys.maxsize
        return beside_status - max(sum(widths[place] + len(GAP) for place in places), _LEAST_REASON)

    choices = ([place for place in filled if _FIGURES[place] not in left_out] for left_out in _LEFT_OUT)
    shown = min(choices, key=lambda places: sum(cell_len(name) > name_room(places) for name in names))
    name_width = max(
        len("candidate"), *(n for n in map(cell_len, ["", *names]) if n <= max(name_room(shown), 0))
    )

    def figures(row: Sequence[str]) -> str:
        return GAP.join(padded(row[place], widths[place], right=True) for place in shown).rstrip()

    headings = padded("candidate", name_width), padded("status", status_width), figures(_FIGURES)
    yield [(GAP.join(headings), "bold")]
    room = max(beside_status - name_width - len(GAP), 1 + len(screen.words("…")))
    for name, each, row in zip(names, found, cells, strict=True):
        rest = figures(row) if each.reason is None else screen.words(each.reason)
        if each.reason and screen.interactive:
            rest = screen.cut(rest, room)
        if cell_len(name) > name_width:
            yield from screen.paragraph(name, hang=2)
            name = ""
        status = padded(each.status, status_width), _STYLES[each.status]
        yield [(padded(name, name_width) + GAP, "dim" * (each.name == REFERENCE)), status, (GAP + rest, "")]
    if missing := [_FIGURES[place] for place in filled if place not in shown]:
        yield from screen.paragraph(f"No room for {' and '.join(missing)}: widen the terminal.", "dim")


def _cells(each: Judgement) -> list[str]:
    if each.reason or each.speedup is None or each.seconds is None:
        return [""] * len(_FIGURES)
    error, own = each.relative_error, each.own_kernels_percent
    return [
        format_ratio(each.speedup),
        "–".join(format_ratio(end).removesuffix("×") for end in each.ci95 or ()),
        format_time(each.seconds),
        "" if each.saved_secs is None else "-" * (each.saved_secs < 0) + format_time(abs(each.saved_secs)),
        "" if each.name == REFERENCE else f"{error:.0e}" if error else "0",
        "" if own is None else format_percent(own) if own else "0%",
        "tied" * each.is_tied,
    ]


def _totals(candidates: list[Judgement]) -> str:
    if not candidates:
        return "There are no candidates, so only the reference was timed."
    counts, best = Counter(each.status for each in candidates), candidates[0]
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    text = f"{counted(len(candidates), 'candidate')}: {tally}."
    if best.speedup:
        tied = [each.name for each in candidates if each.is_tied]
        text += f" The fastest is {best.name}" + (f", tied with {some(tied)}." if tied else ".")
    return text
