"""A comparison as the terminal's table."""

from collections.abc import Iterator
from dataclasses import replace

from adaptbench.analysis.comparison import Comparison, Pair
from adaptbench.reports.comparison import words
from adaptbench.reports.terminal import notes
from adaptbench.reports.terminal.grid import Grid
from adaptbench.reports.terminal.screen import Line, Screen, as_text

_STYLES = {"slower": "bold red", "faster": "bold green", "inconclusive": "yellow", words.NO_VERDICT: "dim"}
# For lack of room. A verdict has taken its interval into account, and `ruled out` stands in for the others'.
_LEFT_OUT = ((), ("95% CI",), ("95% CI", words.RULED_OUT))
_FAILURES_IN_FULL = "In full: adaptbench show on the new run, which diff saves with --new-out."


def lines(comparison: Comparison, screen: Screen) -> Iterator[Line]:
    tables: list[Line] = []
    left_out: dict[str, None] = {}
    for heading, pairs in words.sections(comparison).items():
        grid, missing = _table(pairs, screen)
        left_out |= dict.fromkeys(missing)
        tables += screen.paragraph(_arrows(heading, screen), "bold", hang=2)
        for line in grid.lines():
            tables.append(line[:1] + [(text, _STYLES.get(text.strip(), style)) for text, style in line[1:]])
        tables.append([])
    yield from tables
    first = {
        "Slower": _regressions(comparison, tables, screen),
        "What changed": words.what_changed(comparison),
    }
    for title, items in (first | words.lists(comparison)).items():
        if not items:
            continue
        is_bad = title in ("Slower", words.NEWLY_FAILED, "Could not tell")
        yield from screen.paragraph(title, "bold red" if is_bad else "bold")
        if title == words.NEWLY_FAILED:
            yield from _failures(comparison, screen)
        else:
            for item in items:
                yield from screen.paragraph(_arrows(item, screen), indent=2, hang=2)
        yield []
    if left_out:
        text = f"No room for {' and '.join(left_out)}: see --markdown-out -, or widen the terminal."
        yield from screen.paragraph(text, "dim")
    if comparison.pairs:
        yield from screen.paragraph(words.key(comparison), "dim")
    yield from screen.paragraph(words.totals(comparison), "bold")


def _regressions(comparison: Comparison, tables: list[Line], screen: Screen) -> list[str]:
    """Said again under a table that has scrolled away, and where a search of a log would miss the name."""
    slower = words.judged(comparison.pairs, "slower")
    if len(comparison.pairs) <= words.ROWS_AT_A_GLANCE:
        shown = "\n".join(as_text(tables))
        slower = [pair for pair in slower if not (screen.interactive or screen.name(pair.name) in shown)]
    return [f"{pair.name}: {' → '.join(words.figures(pair)[:2])}" for pair in slower]


def _failures(comparison: Comparison, screen: Screen) -> Iterator[Line]:
    brief, full = (list(notes.failure_lines(comparison.newly_failed, screen, brief=b)) for b in (True, False))
    yield from brief[1:]  # The title stands for the empty line.
    if brief != full:
        yield from screen.paragraph(_FAILURES_IN_FULL, "dim")


def _table(pairs: list[Pair], screen: Screen) -> tuple[Grid, list[str]]:
    """The fullest in which each row takes one line, and the headings that it lacks."""
    rows = [[*words.figures(pair), pair.verdict or words.NO_VERDICT, words.ruled_out(pair)] for pair in pairs]
    headings = (*words.FIGURES, "verdict", words.RULED_OUT)
    columns = {
        heading: list(cells)
        for heading, cells in zip(headings, zip(*rows, strict=True), strict=True)
        if any(cells)
    }
    # The grid marks a row that has warnings, which here may be either side's.
    results = [pair.new if pair.new.warnings else pair.base for pair in pairs]
    tables = (
        (
            Grid(results, [column for column in columns.items() if column[0] not in left_out], layout),
            [heading for heading in left_out if heading in columns],
        )
        # Even in a pipe, names are split into their axes before rows are broken.
        for layout in dict.fromkeys((screen, replace(screen, interactive=True)))
        for left_out in _LEFT_OUT
    )
    return min(tables, key=lambda table: table[0].extra_lines())


def _arrows(text: str, screen: Screen) -> str:
    return text if screen.encoding.lower().startswith("utf") else text.replace("→", "->")
