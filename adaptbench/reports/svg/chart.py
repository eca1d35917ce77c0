"""Lines drawn between two axes, and their legend."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from adaptbench.reports.svg.canvas import LEFT, LINE_HEIGHT, RIGHT, Canvas, width_of, wrapped
from adaptbench.reports.svg.scales import Scale

# A shape for each of the theme's colours, so that lines differ on grey paper too.
MARKERS = (
    "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
    "m-3-3h6v6h-6z",
    "m0-4.2l4.2 4.2l-4.2 4.2l-4.2-4.2z",
    "m0-4l4 7h-8z",
    "m0 4l4-7h-8z",
    "m-4 0l7 4v-8z",
    "m4 0l-7 4v-8z",
    "m-3.5-3.5h7l-7 7h7z",
)
# The ends of an interval's bar. Each leaves the pen where it was.
_CAP, _ARROW_UP, _ARROW_DOWN = "h3h-6h3", "m-4 7l4-7l4 7m-4-7", "m-4-7l4 7l4-7m-4 7"
HEIGHT = 290
_ABOVE, _BELOW = 34, 42  # the room for the axes' titles and labels
_LABELS_WIDTH = 84  # fits "500 GFLOP/s"
_GAP = 14  # between neighbouring texts
_KEY_WIDTH = 30  # a legend's piece of line, and the space after it
_MOST_MARKERS = 40  # on a line; more would hide it


class Point(NamedTuple):
    x: float
    y: float
    ci95: tuple[float, float] | None
    has_warning: bool


class Axis(NamedTuple):
    title: str
    scale: Scale


def draw(
    canvas: Canvas, start: float, end: float, x: Axis, y: Axis, lines: Sequence[Sequence[Point]]
) -> None:
    """Between `start` and `end`, and `HEIGHT` down from the canvas's `y`, which stays where it is."""
    left, right = start + _LABELS_WIDTH, end - _GAP
    top, bottom = canvas.y + _ABOVE, canvas.y + HEIGHT - _BELOW

    def across(value: float) -> float:
        return round(left + (right - left) * x.scale.inset(value), 1)

    def up(value: float) -> float:
        return round(bottom + (top - bottom) * y.scale.share(value), 1)

    canvas.text(left, top - 12, _title(y, right - left), "text")
    canvas.text((left + right) / 2, bottom + 36, _title(x, right - left), "text", text_anchor="middle")
    for value, label in y.scale.ticks:
        canvas.add("path", d=f"M{left} {up(value)}H{right}", stroke="line")
        canvas.text(left - 6, up(value) + 4, label, text_anchor="end")
    # Each label takes the room of the widest, so that even steps stay even.
    taken, half = -math.inf, max(width_of(label) for _, label in x.scale.ticks) / 2
    for value, label in x.scale.ticks:
        middle = min(across(value), end - half)
        if middle - half >= taken:
            canvas.add("path", d=f"M{across(value)} {top}V{bottom + 4}", stroke="grid")
            canvas.text(middle, bottom + 18, label, text_anchor="middle")
            taken = middle + half + _GAP

    for place, points in enumerate(lines):
        _line(canvas, place, [(across(point.x), up(point.y)) for point in points])
        for point in points:
            if point.ci95:
                low, high = point.ci95
                foot = _ARROW_DOWN if low < y.scale.low else _CAP
                head = _ARROW_UP if high > y.scale.high else _CAP
                bar = f"M{across(point.x)} {up(low)}{foot}V{up(high)}{head}"
                canvas.add("path", d=bar, fill="none", stroke=f"series-{place}")
        stride = math.ceil(len(points) / _MOST_MARKERS)
        for number, point in enumerate(points):
            if point.has_warning or number % stride == 0:
                _marker(canvas, place, across(point.x), up(point.y), is_hollow=point.has_warning)


def legend(canvas: Canvas, labels: Sequence[str]) -> None:
    """In as many columns as the longest label allows."""
    room = RIGHT - LEFT
    width = min(room, _KEY_WIDTH + max(map(width_of, labels)) + _GAP)
    for place, label in enumerate(labels):
        if (column := place % int(room // width)) == 0:
            canvas.y += LINE_HEIGHT
        left = LEFT + column * width
        _line(canvas, place, [(left, canvas.y - 4), (left + 22, canvas.y - 4)])
        _marker(canvas, place, left + 11, canvas.y - 4)
        for number, line in enumerate(wrapped(label, room - _KEY_WIDTH)):
            canvas.y += LINE_HEIGHT * bool(number)
            canvas.text(left + _KEY_WIDTH, canvas.y, line, "text")


def _title(axis: Axis, room: float) -> str:
    kind = " (log scale)" * axis.scale.is_log
    first, *rest = wrapped(axis.title, room - width_of(f"…{kind}"))
    return first + "…" * bool(rest) + kind


def _line(canvas: Canvas, place: int, corners: Sequence[tuple[float, float]]) -> None:
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in corners)
    canvas.add("polyline", points=points, fill="none", stroke=f"series-{place}", stroke_width=1.8)


def _marker(canvas: Canvas, place: int, x: float, y: float, *, is_hollow: bool = False) -> None:
    colour = f"series-{place}"
    canvas.add(
        "path", d=f"M{x:.1f} {y:.1f}{MARKERS[place]}", fill="card" if is_hollow else colour, stroke=colour
    )
