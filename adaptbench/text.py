"""Users' text, made safe to show."""

import re

# Controls, line separators, the marks that reorder text, and lone surrogates.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """`text` on one line, with its control characters as Python's escapes."""
    return _UNSEEN.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def plain_lines(text: str) -> list[str]:
    """The lines of `text`, each made plain."""
    return [plain(line.removesuffix("\r").expandtabs(4)) for line in text.rstrip("\r\n").split("\n")]


def counted(count: int, noun: str) -> str:
    """'1 warning', '2 warnings'."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def some(names: list[str], most: int = 3) -> str:
    return "; ".join(names[:most]) + (f"; and {len(names) - most:,} more" if len(names) > most else "")
