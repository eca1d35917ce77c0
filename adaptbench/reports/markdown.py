"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from adaptbench.text import plain

# An underscore between letters or digits is not emphasis. The last two stop links and emoji.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[\w+-]+:)|(?<=www)\.", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_BLOCK_START = re.compile(r"^(\d*)([-+#=]|(?<=\d)[.)])")
# GitHub finds mentions and issue numbers after rendering, so only an unseen character stops those.
_MENTION = re.compile(r"[@#](?=\w)")


def escape(text: str) -> str:
    """`text` on one line, for a table's cell or a list's item."""
    text = _MARKUP.sub(r"\\\g<0>", plain(text).strip()).translate(_ENTITIES)
    return _BLOCK_START.sub(r"\1\\\2", _MENTION.sub("\\g<0>\u2060", text))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, figures: Iterable[str]) -> str:
    """The cells are Markdown already. The columns named in `figures` go to the right; empty ones go."""
    rows, figures = list(rows), set(figures)
    kept = [place for place in range(len(headings)) if any(row[place] for row in rows)]
    rule = ["---:" if heading in figures else "---" for heading in headings]
    lines = [headings, rule, *rows] if rows else []
    return "\n".join(f"| {' | '.join(line[place] for place in kept)} |" for line in lines)


def bullets(title: str, items: Iterable[str]) -> str:
    """A titled list of plain texts, or nothing if there are none."""
    lines = [f"- {escape(item)}" for item in items]
    return "\n".join([f"**{title}**", "", *lines]) if lines else ""


def page(*blocks: str) -> bytes:
    return ("\n\n".join(filter(None, blocks)) + "\n").encode()
