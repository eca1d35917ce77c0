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


class _Shortened(str):
    whole: list[str] | None = None


def shortened(text: str, whole: list[str] | None) -> str:
    """`text`, which names only some of `whole`. The page has room for the rest, and asks `whole_of`."""
    marked = _Shortened(text)
    marked.whole = whole
    return marked


def whole_of(text: str) -> list[str] | None:
    return text.whole if isinstance(text, _Shortened) else None


def around(before: str, text: str, after: str = "") -> str:
    """The three joined. An f-string would forget what `text` leaves out."""
    return shortened(before + text + after, whole_of(text))


def some(names: list[str], most: int = 3) -> str:
    """'a; b; c; and 2 more'. A specialization's name has commas of its own."""
    if len(names) <= most:
        return "; ".join(names)
    return shortened("; ".join([*names[:most], f"and {len(names) - most:,} more"]), names)
