"""What follows a script's own output: where our figure differs most from the one that its user knows."""

from collections.abc import Iterator

from adaptbench.record.run import RunView
from adaptbench.reports.terminal import notes
from adaptbench.reports.terminal.screen import Line, Screen
from adaptbench.text import counted
from adaptbench.units import format_time

_MOST_ROWS = 10


def lines(run: RunView, screen: Screen, file: str | None) -> Iterator[Line]:
    yield []
    times = ((result.record["host_secs"] or 0.0, result.seconds or 0.0, result.name) for result in run)
    slow = sorted((row for row in times if row[0] > row[1]), key=lambda row: row[1] / row[0])
    if slow:
        calls = counted(len(slow), "call")
        heading = f"In {calls} the host takes longer than the GPU. The script got the GPU's time."
        yield from screen.paragraph(heading, "bold")
        yield [(f"{'GPU':>10}{'host':>10}", "bold")]
    for host_secs, secs, name in slow[:_MOST_ROWS]:
        figures = "".join(f"{screen.words(format_time(each)):>10}" for each in (secs, host_secs))
        yield from screen.paragraph(f"{figures}  {name}", hang=22)
    if slow[_MOST_ROWS:]:
        yield from screen.paragraph(f"… and {len(slow) - _MOST_ROWS:,} more", "dim")
    yield from notes.lines(run, list(run), screen, brief=file is not None)
    if file:
        offers = {"": "every call", "--costs": "the host's times"}
        yield from screen.paragraph(notes.where_the_rest_is(file, offers), "dim", hang=2)
    yield from screen.paragraph(notes.totals(run))
