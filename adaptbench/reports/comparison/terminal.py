"""A comparison as the terminal's table."""

from collections.abc import Iterator

from adaptbench.analysis.comparison import Comparison, Pair
from adaptbench.reports.comparison import words
from adaptbench.reports.terminal.grid import Grid
from adaptbench.reports.terminal.screen import Line, Screen

_STYLES = {"slower": "bold red", "faster": "bold green", "inconclusive": "yellow", words.NO_VERDICT: "dim"}


def lines(comparison: Comparison, screen: Screen) -> Iterator[Line]:
    for heading, pairs in words.sections(comparison).items():
        yield from screen.paragraph(_arrows(heading, screen), "bold", hang=2)
        yield from _table(pairs, screen)
        yield []
    changed = {"What changed": words.what_changed(comparison)}
    for title, items in (_regressions(comparison) | changed | words.lists(comparison)).items():
        if items:
            yield from screen.paragraph(
                title, "bold red" if title in ("Slower", "Newly failed", "Could not tell") else "bold"
            )
            for item in items:
                yield from screen.paragraph(_arrows(item, screen), indent=2, hang=2)
            yield []
    if comparison.pairs:
        yield from screen.paragraph(words.key(comparison), "dim")
    yield from screen.paragraph(words.totals(comparison), "bold")


def _regressions(comparison: Comparison) -> dict[str, list[str]]:
    """Said again under a table that has scrolled away."""
    if len(comparison.pairs) <= words.ROWS_AT_A_GLANCE:
        return {}
    slower = words.judged(comparison.pairs, "slower")
    return {"Slower": [f"{pair.name}: {' → '.join(words.figures(pair)[:2])}" for pair in slower]}


def _table(pairs: list[Pair], screen: Screen) -> Iterator[Line]:
    rows = [[*words.figures(pair), pair.verdict or words.NO_VERDICT, words.ruled_out(pair)] for pair in pairs]
    headings = (*words.FIGURES, "verdict", words.RULED_OUT)
    columns = [
        (heading, list(cells))
        for heading, cells in zip(headings, zip(*rows, strict=True), strict=True)
        if any(cells)
    ]
    # The grid marks a row that has warnings, which here may be either side's.
    results = [pair.new if pair.new.warnings else pair.base for pair in pairs]
    for line in Grid(results, columns, screen, details=False).lines():
        yield line[:1] + [(text, _STYLES.get(text.strip(), style)) for text, style in line[1:]]


def _arrows(text: str, screen: Screen) -> str:
    return text if screen.encoding.lower().startswith("utf") else text.replace("→", "->")
