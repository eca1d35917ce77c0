"""The report in a browser: intervals are whole or marked as cut, and a result's rounds are drawn."""

import pytest

from adaptbench.analysis.pooling import pool_rounds
from tests.support.records import pooled, run, specialization
from tests.support.report import box, drawn, point_at, traces


def between(low, high, name="copy", secs=20e-6, **changes):
    return specialization(name, secs, time_secs={"ci95": [low * secs, high * secs]}, **changes)


def y_range(page, selector):
    return drawn(page, selector).evaluate("chart => chart.layout.yaxis.range")


def arrows(page, selector):
    """The direction and x of each mark of a cut, as long as all of them are in fact drawn."""
    marks = [one for one in traces(page, selector) if one.get("name") == "cut off"]
    groups = drawn(page, selector).locator(".scatterlayer .trace").all()[-len(marks) :] if marks else []
    assert [group.locator(".point").count() for group in groups] == [len(one["x"]) for one in marks]
    return [(one["marker"]["symbol"].removesuffix("-open"), x) for one in marks for x in one["x"]]


def test_the_history_holds_a_wide_interval_whole_and_marks_a_huge_one(open_report):
    page = open_report(*(run(between(0.78, 1.22)) for _ in range(3)))
    low, high = y_range(page, "#history")
    assert low < 15.6 and high > 24.4 and arrows(page, "#history") == []
    point_at(page, drawn(page, "#history").locator(".point").first)
    assert "95% interval: 15.60\xa0µs to 24.40\xa0µs" in page.inner_text("#tooltip")

    page = open_report(run(between(1, 1)), run(between(0, 50)), run(between(1, 1)))
    assert y_range(page, "#history")[1] < 60
    assert arrows(page, "#history") == [("arrow-up", 1), ("arrow-down", 1)]


@pytest.mark.parametrize(("largest", "cuts"), [(3, ["arrow-up"]), (300, ["arrow-up", "arrow-down"])])
def test_scaling_marks_a_cut_on_either_kind_of_axis(open_report, largest, cuts):
    ends = {1: (0.99, 1.01), 2: (0, 1e4), largest: (0.99, 1.01)}
    page = open_report(run(*(between(*ends[n], secs=n * 1e-6, axes={"n": n}) for n in ends)))
    assert arrows(page, "#scaling") == [(cut, 2) for cut in cuts]


def test_a_zoom_marks_the_intervals_that_it_cuts(open_report):
    page = open_report(run(*(between(0.8, 1.2, secs=n * 1e-6, axes={"n": n}) for n in (10, 20))))
    assert arrows(page, "#scaling") == []
    drawn(page, "#scaling").evaluate("chart => Plotly.relayout(chart, {'yaxis.range': [5, 21]}) && null")
    page.wait_for_function("() => document.querySelector('#scaling .chart').data.length == 2")
    assert arrows(page, "#scaling") == [("arrow-up", 20)]


def test_the_comparison_and_the_speed_ups_mark_their_cuts(open_report):
    def side(factor):
        return run(
            pooled("steady", 10e-6 * factor),
            between(0.4, 1.6, "rough", baseline="steady"),
            pooled("close", baseline="close"),
        )

    page = open_report(side(1), side(1.05))
    assert [symbol for symbol, _ in arrows(page, "#comparison")] == ["arrow-up", "arrow-down"]
    assert page.locator("#speed-up .whisker.cut").count() == 1


def test_the_comparison_s_columns_all_fit_a_laptop(open_report):
    name = "attention_forward, dtype: bfloat16, implementation: triton_persistent, sequence: 4096"

    def side(factor, registers):
        kernel = {"name": "k" * 70, "launches_per_call": 1, "time_secs": 1e-6}
        slow = {"kernels": [kernel | {"registers_per_thread": registers}], "loop_secs": factor**4 * 30e-6}
        unlike = {"cache": "hot" if factor > 1 else "read"}
        return run(pooled(name, factor * 20e-6, **slow), between(0.8, 1.2), pooled("b", method=unlike))

    page = open_report(side(1, 32), side(2, 64))
    assert all(
        title in page.inner_text("#comparison thead") for title in ("95%", "Ruled out", "What changed")
    )
    assert box(page, "#comparison table")["right"] <= box(page, "#comparison .table")["right"]


def test_the_rounds_are_drawn_and_their_figure_is_not_called_the_samples_median(open_report):
    microseconds = [(10, 1000), (20, 40), (21, 40), (22, 40)]
    rounds = [specialization(seconds=us * 1e-6, samples=samples) for us, samples in microseconds]
    entry = pool_rounds(rounds, [0, 0, 1, 2])
    page = open_report(run(entry))

    chart = drawn(page, "#detail .panel:nth-child(1)")
    (points,) = traces(page, "#detail .panel:nth-child(1)")
    assert points["x"] == pytest.approx([10, 20, 21, 22])
    assert [round(y) for y in points["y"]] == [1, 1, 2, 3]
    line, band = chart.evaluate("chart => chart.layout.shapes")
    times = entry["time_secs"]
    assert [line["x0"], band["x0"], band["x1"]] == pytest.approx(
        [1e6 * secs for secs in (times["median"], *times["ci95"])]
    )

    samples = drawn(page, "#detail .panel:nth-child(2)")
    assert samples.locator(".annotation-text").all_text_contents() == ["reported time"]
    assert "their median is 10.00\xa0µs" in page.inner_text("#detail .panel:nth-child(2)")
    assert samples.evaluate("chart => chart.layout.shapes[0].x1") < 10.1
