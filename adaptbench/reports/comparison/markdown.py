"""A comparison for a pull request: the changes first, and the rest folded away if it is long."""

from adaptbench.analysis.comparison import Comparison, Pair
from adaptbench.reports import markdown
from adaptbench.reports.comparison import words

_CHANGES = ("slower", "faster")


def export(comparison: Comparison) -> bytes:
    blocks = [f"**{words.totals(comparison)}** {words.key(comparison)}"]
    for heading, pairs in words.sections(comparison).items():
        changed = [pair for verdict in _CHANGES for pair in words.judged(pairs, verdict)]
        rest = [pair for pair in pairs if pair.verdict not in _CHANGES]
        blocks.append(markdown.escape(f"{heading}:"))
        if len(rest) <= words.ROWS_AT_A_GLANCE:
            blocks.append(_table(changed + rest))
        else:
            summary = f"<details><summary>{len(rest):,} not found faster or slower</summary>"
            blocks += [_table(changed), summary, _table(rest), "</details>"]
    blocks += [markdown.bullets(title, items) for title, items in words.lists(comparison).items()]
    return markdown.page(*blocks)


def _table(pairs: list[Pair]) -> str:
    rows = [
        [
            markdown.escape(pair.name),
            *words.figures(pair),
            _verdict(pair),
            words.ruled_out(pair),
            markdown.escape("; ".join(pair.changes)),
        ]
        for pair in pairs
    ]
    headings = ("name", *words.FIGURES, "verdict", words.RULED_OUT, "what changed")
    return markdown.table(headings, rows, figures=(*words.FIGURES, words.RULED_OUT))


def _verdict(pair: Pair) -> str:
    return f"**{pair.verdict}**" if pair.verdict in _CHANGES else pair.verdict or words.NO_VERDICT
