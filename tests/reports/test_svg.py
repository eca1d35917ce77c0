import re
from itertools import pairwise
from xml.etree import ElementTree

import pytest

from adaptbench.errors import UsageError
from adaptbench.reports.svg import canvas, chart, scales
from adaptbench.reports.svg.picture import render
from adaptbench.units import format_time
from tests.support.records import failure, run, specialization

ARROWS = {"up": "m-4 7l4-7l4 7", "down": "m-4-7l4 7l4-7"}


class Picture:
    def __init__(self, *entries, **options):
        self.root = ElementTree.fromstring(render(run(*entries, **options)))
        self.texts = [element.text for element in self.all("text")]
        self.words = " ".join(self.texts)
        corners = (re.findall(r"(\S+),(\S+)", line.get("points")) for line in self.all("polyline"))
        self.lines = [[(float(x), float(y)) for x, y in line] for line in corners]

    def all(self, tag):
        return self.root.findall(f"{{*}}{tag}")

    def height_of(self, label):
        """That of the grid's line which it names."""
        return next(float(text.get("y")) - 4 for text in self.all("text") if text.text == label)

    def bar_paths(self):
        return [path.get("d") for path in self.all("path") if path.get("fill") == "none"]

    def bars(self):
        found = (re.match(r"M\S+ ([\d.]+).*V([\d.]+)", bar) for bar in self.bar_paths())
        return [(float(match[1]), float(match[2])) for match in found]


def sweep(algo="copy", sizes=(1, 2), axes=None, **changes):
    return [specialization(algo, n * 1e-5, axes={"n": n, **(axes or {})}, **changes) for n in sizes]


def test_points_and_intervals_lie_where_the_axes_say():
    picture = Picture(*sweep(sizes=(1, 10, 100), axes={"dtype": "half"}, time_secs={"ci95": None}))
    xs, ys = zip(*picture.lines[0], strict=True)
    assert ys == pytest.approx([picture.height_of(label) for label in ("10 µs", "100 µs", "1 ms")])
    assert xs[1] == pytest.approx((xs[0] + xs[2]) / 2, abs=0.1)
    assert {"copy over n", "n (log scale)", "dtype: half"} <= set(picture.texts)
    assert "Test GPU" in picture.words and "95%" not in picture.words and not picture.bars()

    picture = Picture(*sweep(sizes=[2], bytes_read=20_000, time_secs={"ci95": [10e-6, 40e-6]}))
    ends = [picture.height_of(label) for label in ("10 µs", "40 µs", "500 MB/s", "2 GB/s")]
    assert [end for bar in picture.bars() for end in bar] == pytest.approx(ends)


@pytest.mark.parametrize(
    ("ci95", "of_time", "of_rate"),
    [([8e-6, 20e-6], [], []), ([9e-6, 1], ["up"], []), ([0, 11e-6], ["down"], ["up"])],
)
def test_an_interval_that_leaves_the_chart_ends_in_an_arrow(ci95, of_time, of_rate):
    """The time's axis is logarithmic here, and the rate's starts at zero."""
    wide = specialization(seconds=10e-6, axes={"n": 1}, items=1, time_secs={"ci95": ci95})
    picture = Picture(wide, specialization(seconds=1e-3, axes={"n": 2}, items=100))
    arrows = [[way for way, mark in ARROWS.items() if mark in bar] for bar in picture.bar_paths()]
    assert arrows == [of_time, [], of_rate, []]


@pytest.mark.parametrize(
    ("values", "is_log", "labels"),
    [
        ([1024, 1 << 16, 1 << 22], True, ["1024", "64Ki", "4Mi"]),
        ([10_000, 1_000_001, 2_000_000], False, ["10k", "1000001", "2M"]),
        ([-1, 0.5, 100], False, ["-1", "0.5", "100"]),
    ],
)
def test_the_swept_axis_suits_its_values(values, is_log, labels):
    scale = scales.swept(values)
    assert (scale.is_log, [label for _, label in scale.ticks]) == (is_log, labels)


def test_close_times_are_drawn_from_zero():
    scale = scales.measured([2.0e-3, 2.1e-3], format_time, may_be_log=True)
    assert [label for _, label in scale.ticks] == ["0", "500 µs", "1 ms", "1.5 ms", "2 ms", "2.5 ms"]


@pytest.mark.parametrize("seconds", [(0, 0), (0, 1e-6), (5e-324, 5e-324), (1e-9, 1e308)])
@pytest.mark.parametrize("sizes", [(-1e308, 1e308), (2**60, 2**60 + 1), (5e-324, 1)])
def test_extreme_figures_stay_in_the_picture(seconds, sizes):
    entries = (specialization(seconds=s, axes={"n": n}, items=1) for s, n in zip(seconds, sizes, strict=True))
    picture = Picture(*entries)
    height = float(picture.root.get("height"))
    assert len(picture.lines[0]) == 2
    assert all(0 < x < canvas.WIDTH and 0 < y < height for line in picture.lines for x, y in line)


def test_labels_of_a_dense_axis_do_not_overlap():
    places = [
        float(t.get("x")) for t in Picture(*sweep(sizes=range(100, 200))).all("text") if t.text.isdigit()
    ]
    assert len(places) > 5 and all(b - a > canvas.width_of("100") for a, b in pairwise(places[1:]))


def test_many_lines_are_split_and_crowd_out_no_other_benchmark():
    many = [entry for k in range(200) for entry in sweep(axes={"k": f"v{k}"}, samples=1)]
    picture = Picture(*many, *sweep("last"))
    assert {"copy over n, lines 9 to 16 of 200", "k: v8", "last over n"} <= set(picture.texts)
    assert "24 of 26 charts" in picture.words
    assert len({line.get("stroke") for line in picture.all("polyline")}) == len(chart.MARKERS)


def test_users_text_stays_text_and_fits():
    name = '</text><script>alert("&")</script>\x00\uffff'
    picture = Picture(*(e for end in "ab" for e in sweep(name, axes={name: "W" * 5000 + end})))
    tags = {element.tag.partition("}")[2] for element in picture.root.iter()}
    assert tags == {"svg", "title", "style", "rect", "text", "path", "polyline"}
    assert '</text><script>alert("&")</script>\\x00\\uffff over n' in picture.texts
    assert max(map(canvas.width_of, picture.texts)) <= canvas.RIGHT - canvas.LEFT
    assert [text[-2:] for text in picture.texts if text.endswith(("Wa", "Wb"))] == ["Wa", "Wb"]


def test_every_colour_has_a_dark_form_and_the_background_is_its_own():
    picture = Picture(*sweep())
    (style,), (background,) = picture.all("style"), picture.all("rect")
    used = {(paint, e.get(paint)) for e in picture.root for paint in ("fill", "stroke")}
    assert background.get("fill") == "#ffffff"
    assert all(f'[{paint}="{value}"]' in style.text for paint, value in used if value not in (None, "none"))


def test_what_is_doubtful_or_missing_is_said():
    picture = Picture(
        *sweep(axes={"impl": "a"}),
        *sweep(axes={"impl": "b"}, method={"gated": False}, warnings=[{"code": "drift", "message": "."}]),
        specialization("alone"),
        failures=[failure()],
        complete=False,
    )
    for words in (
        "methods differ",
        "gate off (impl: b)",
        "warning: drift",
        "alone.",
        "Failed: 1",
        "incomplete",
    ):
        assert words in picture.words
    assert sum(path.get("fill") == "#ffffff" for path in picture.all("path")) == 2


def test_a_search_is_drawn_by_its_picks():
    entries = [
        specialization(seconds=n * tile * 1e-5, axes={"n": n, "tile": tile}, items=n)
        for n in (1, 2)
        for tile in (1, 2)
    ]
    picture = Picture(*entries, context={"adaptbench": {"command": ["adaptbench", "tune"]}})
    assert [text for text in picture.texts if " over " in text] == ["copy over n"]
    assert [y for _, y in picture.lines[0]] == [picture.height_of("10 µs"), picture.height_of("20 µs")]


@pytest.mark.parametrize("entries", [[], [specialization(axes={"impl": impl}) for impl in "ab"]])
def test_a_run_with_no_numeric_axis_is_refused(entries):
    with pytest.raises(UsageError, match="numeric axis"):
        render(run(*entries))
