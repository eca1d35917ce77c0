"""Lines of styled text, fitted to a terminal's width and encoding.

Rich's own tables take seconds for thousands of rows, and cut cells short, so lines are laid out here.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from adaptbench.errors import UsageError
from adaptbench.text import plain

Line = list[tuple[str, str]]  # text and its style

_ASCII = {"µ": "u", "±": "+-", "×": "x", "°": "", "–": "-", "—": "-", "…": "...", "≥": ">=", "─": "-"}
_WORD = re.compile(r" *[^ ]+| +$")


@dataclass(frozen=True)
class Screen:
    width: int = 80
    encoding: str = "utf-8"
    interactive: bool = False  # read by a person, and not searched by a program

    @classmethod
    def of(cls, console: Console) -> "Screen":
        return cls(max(20, console.width), console.encoding, console.is_terminal)

    def name(self, text: str) -> str:
        """A user's text. What the encoding lacks is escaped, so different names stay different."""
        return plain(text).encode(self.encoding, "backslashreplace").decode(self.encoding)

    def words(self, text: str) -> str:
        """Our own text, with 'us' for 'µs' where the encoding has no µ."""
        return self.name(text.translate(_stand_ins(self.encoding)))

    def cut(self, text: str, room: int) -> str:
        """It ends in dots if it is longer than the room."""
        dots = self.words("…")
        return text if cell_len(text) <= room else set_cell_size(text, room - len(dots)) + dots

    def paragraph(self, text: str, style: str = "", indent: int = 0, hang: int = 0) -> Iterator[Line]:
        """`text` broken at spaces, and within a word only if that is longer than a line."""
        line, margin = "", indent
        for word in _WORD.findall(self.words(text)):
            if line and margin + cell_len(line + word) > self.width:
                yield [(" " * margin + line, style)]
                line, word, margin = "", word.removeprefix(" "), indent + hang
            line += word
            if margin + cell_len(line) > self.width:
                *full, line = chop_cells(line, self.width - indent - hang)
                for part in full:
                    yield [(" " * margin + part, style)]
                    margin = indent + hang
        yield [(" " * margin + line, style)]


@cache
def _stand_ins(encoding: str) -> dict[int, str]:
    return {ord(sign): text for sign, text in _ASCII.items() if not sign.encode(encoding, "ignore")}


def padded(text: str, width: int, *, right: bool = False) -> str:
    spaces = " " * (width - cell_len(text))
    return spaces + text if right else text + spaces


def as_text(lines: Iterable[Line]) -> list[str]:
    return ["".join(text for text, _ in line).rstrip() for line in lines]


def print_lines(console: Console, lines: Iterable[Line]) -> None:
    segments = []
    for line in lines:
        segments += [Segment(text, Style.parse(style) if style else None) for text, style in line]
        segments.append(Segment.line())
    try:
        console.print(Segments(segments), end="", crop=False)
    except OSError as error:
        if not (console.stderr or isinstance(error, BrokenPipeError)):
            raise UsageError(f"Cannot write standard output: {error.strerror}.") from None
