"""SVG elements in the page's colours, and text that fits its room."""

import html
import re
from pathlib import Path

from rich.cells import cell_len

from adaptbench.text import plain

WIDTH = 880  # as wide as a README or a pull request shows it
LEFT, RIGHT = 20, WIDTH - 20
FONT_SIZE = 12
LINE_HEIGHT = 17

_MOST_CHARACTERS = 400  # of one text, which is then about three lines
_THEME = (Path(__file__).parent.parent / "html" / "styles" / "theme.css").read_text("utf-8")
_LIGHT, _DARK = (dict(re.findall(r"--([\w-]+): (#\w+)", part)) for part in _THEME.split('data-theme="dark"'))


class Canvas:
    """Filled from the top down: `y` is where the free room starts."""

    def __init__(self) -> None:
        self.y: float = 0
        self._elements: list[str] = []

    def add(self, tag: str, content: str = "", **attributes: float | str) -> None:
        """`fill` and `stroke` take a colour's name in the theme."""
        written = ""
        for name, value in attributes.items():
            if name in ("fill", "stroke"):
                value = _LIGHT.get(str(value), value)
            written += f' {name.replace("_", "-")}="{value if isinstance(value, str) else round(value, 1)}"'
        self._elements.append(f"<{tag}{written}>{_escaped(content)}</{tag}>")

    def text(self, x: float, y: float, text: str, fill: str = "muted", **attributes: float | str) -> None:
        self.add("text", text, x=x, y=y, fill=fill, **attributes)

    def paragraph(self, text: str, *, is_title: bool = False) -> None:
        size, weight, fill = (15, "bold", "text") if is_title else (FONT_SIZE, "normal", "muted")
        for line in wrapped(text, RIGHT - LEFT, size + is_title):  # Bold is about a size wider.
            self.y += LINE_HEIGHT + size - FONT_SIZE
            self.text(LEFT, self.y, line, fill, font_size=size, font_weight=weight)

    def finished(self, title: str) -> bytes:
        """It has its own background, since a viewer may not say, or not know, that its page is dark."""
        height = round(self.y + LEFT)
        dark = "".join(
            f'.adaptbench [{paint}="{light}"]{{{paint}:{dark}}}'
            for light, dark in {_LIGHT[name]: _DARK[name] for name in _LIGHT}.items()
            for paint in ("fill", "stroke")
        )
        lines = [
            f'<svg xmlns="http://www.w3.org/2000/svg" class="adaptbench" role="img" width="{WIDTH}" '
            f'height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, sans-serif" '
            f'font-size="{FONT_SIZE}">',
            f"<title>{_escaped(title)}</title>",
            f"<style>@media (prefers-color-scheme: dark){{{dark}}}</style>",
            f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="8" '
            f'fill="{_LIGHT["card"]}" stroke="{_LIGHT["line"]}"/>',
            *self._elements,
            "</svg>\n",
        ]
        return "\n".join(lines).encode()


def _escaped(text: str) -> str:
    # XML cannot hold these two, even as references.
    return html.escape(plain(text), quote=False).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")


def width_of(text: str, size: float = FONT_SIZE) -> float:
    """The viewer picks the font, so these are Helvetica's widths in ems, rounded up."""

    def ems(letter: str) -> float:
        if not letter.isascii() or letter in "mwMW@%":
            return 1.0 if cell_len(letter) else 0.0
        return 0.35 if letter in " .,:;'()-/fijlrt" else 0.78 if letter.isupper() else 0.6

    return size * sum(map(ems, plain(text)))


def wrapped(text: str, room: float, size: float = FONT_SIZE) -> list[str]:
    """Broken at spaces, and within a word only if that is wider than the room."""
    text = plain(text)
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[: _MOST_CHARACTERS // 2]}…{text[-_MOST_CHARACTERS // 2 :]}"
    lines, used = [""], 0.0
    for word in re.findall(r"\S+\s*", text):
        for piece in word if width_of(word, size) > room else [word]:
            if used + width_of(piece.rstrip(), size) > room:
                lines, used = [*lines, ""], 0.0
            lines[-1] += piece
            used += width_of(piece, size)
    return [line.rstrip() for line in lines]
