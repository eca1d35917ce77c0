"""The report in headless Chromium."""

import json

import pytest

from adaptbench import load
from tests.support import records
from tests.support.costs import costed, eager_and_graph
from tests.support.records import failure, pooled, run, skip, specialization

MARKUP = '</script><!--<img src=x onerror="throw 1"><a href="x.html">a</a><b>&amp; %{x} $x$'
MEMORY = {"per_second": 3e12, "source": "measured", "percent": 40.0}
COMPUTE = {"per_second": 6e13, "source": "theoretical", "percent": 10.0}
AGAINST_CEILING = {
    "bytes_read": 3000,
    "bytes_written": 1000,
    "flops": 8000,
    "flops_dtype": "float32",
    "ceiling": {"bound": "memory", "percent": 40.0, "memory": MEMORY, "compute": COMPUTE},
}
ENERGY = {
    "joules_per_call": 0.002,
    "joules_per_call_above_idle": 0.0015,
    "power_watts": 400.0,
    "idle_power_watts": 100.0,
    "window_secs": 2.0,
    "calls": 1000,
}


def drawn(page, selector):
    """The first chart under `selector`, scrolled to and drawn."""
    chart = page.locator(f"{selector} .chart").first
    chart.scroll_into_view_if_needed()
    chart.locator(".main-svg").first.wait_for()
    return chart


def traces(page, selector):
    return drawn(page, selector).evaluate("chart => chart.data")


def names(page):
    return page.locator("#results td.name button").evaluate_all("all => all.map(b => b.firstChild.data)")


def filter_by(page, text, shown):
    page.fill("#filter", text)
    page.get_by_text(shown, exact=True).wait_for()


def everything(name="gemm", axis="n", value="a", factor=1, **options):
    """A run that fills every section."""
    entries = [
        specialization(
            name,
            n * scale * 1e-6 * factor,
            axes={axis: n, "impl": impl},
            tags=[value],
            baseline=records.name_of(name, {axis: n, "impl": "cublas"}),
            energy=ENERGY,
            kernels=[{"name": f"kernel<{name}>", "launches_per_call": 1, "time_secs": 1e-6}],
            warnings=[{"code": "drift", "message": f"{name} moved"}] if n == 64 else [],
            **AGAINST_CEILING | {"flops_dtype": value},
        )
        for impl, scale in (("cublas", 2), (value, 1))
        for n in (64, 640, 128)
    ]
    problems = {"failures": [failure(name, name, traceback=name)], "skipped": [skip(f"{name}2", name)]}
    return run(*entries, **problems, **options)


def test_the_table_sorts_filters_and_takes_the_keyboard(open_report):
    page = open_report(everything())
    header = page.get_by_role("button", name="Median time")
    header.click()
    assert names(page)[0] == "gemm, impl: a, n: 64"
    header.press("Enter")
    assert names(page)[0] == "gemm, impl: cublas, n: 640"
    assert "1.280\xa0ms" in page.locator("#results tbody tr").first.inner_text()

    page.locator("#results td.name button").first.click()
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#detail h3").startswith("gemm, impl: a, n: 640")

    page.keyboard.press("/")
    assert page.evaluate("document.activeElement.id") == "filter"
    filter_by(page, "n: 64", "2 of 6")
    assert names(page) == ["gemm, impl: cublas, n: 64", "gemm, impl: a, n: 64"]
    filter_by(page, "DRIFT cublas", "1 of 6")
    filter_by(page, "([", "0 of 6")
    assert "No result matches" in page.inner_text("#results")


def test_each_chart_shows_the_record(open_report):
    page = open_report(everything(complete=False))
    assert "incomplete" in page.inner_text("h1")
    assert sum(traces(page, "#detail .panel:nth-child(1)")[0]["y"]) == 40
    batches = "#detail .panel:nth-child(2)"
    assert [trace["y"][0] for trace in traces(page, batches)[1:]] == [40, 1980, 120]
    assert "stopping window" in drawn(page, batches).text_content()

    assert [(line["x"], line["y"]) for line in traces(page, "#scaling")] == [
        ([64, 128, 640], pytest.approx([128e-6, 256e-6, 1280e-6])),
        ([64, 128, 640], pytest.approx([64e-6, 128e-6, 640e-6])),
    ]
    drawn(page, "#scaling").locator(".point").last.click(force=True)
    page.locator("#detail h3", has_text="gemm, impl: a, n: 640").wait_for()
    page.locator("#scaling .legend button").first.click()
    assert traces(page, "#scaling")[0]["x"] == []
    page.select_option("#scaling select", label="Speed-up")
    assert traces(page, "#scaling")[1]["y"] == [2, 2, 2]

    compute_roof, memory_roof, points = traces(page, "#ceilings")
    assert compute_roof["x"][0] == memory_roof["x"][1] == 20
    assert points["x"] == [2] * 6
    labels = drawn(page, "#ceilings").locator(".annotation-text").all_text_contents()
    assert labels == ["a (theoretical)", "memory (measured)"]
    assert traces(page, "#speed-up")[0]["x"] == [2, 2, 2]
    assert traces(page, "#energy")[0]["x"] == [2] * 6
    for section, text in (("warnings", "gemm moved"), ("skipped", "gemm2"), ("environment", "580.1.1")):
        assert text in page.inner_text(f"#{section}")
    assert page.locator("#failures").is_visible()
    assert page.locator("#comparison").is_hidden()


def test_names_stay_text_in_the_page_and_in_charts(open_report):
    context = {
        "general": {"commit_hash": "<b>x</b>", "branch_name": MARKUP},
        "custom_settings": {MARKUP: MARKUP, "__proto__": "\x1b[31m"},
    }
    runs = [everything(MARKUP, "<i>n</i>", MARKUP, factor, context=context) for factor in (1, 1, 2)]
    page = open_report(*runs)
    assert names(page)[0] == runs[0][0].name
    assert "\\x1b[31m" in page.inner_text("#environment")
    for section, text in (
        ("#history", "<b>x</b"),
        ("#detail > .card > .panel", f"kernel<{MARKUP}>"),
        ("#scaling", "<i>n</i>"),
        ("#ceilings", MARKUP),
        ("#speed-up", f"<i>n</i>: 64, impl: {MARKUP}"),
    ):
        assert text in drawn(page, section).text_content()
    for section in ("#comparison", "#scaling", "#ceilings"):
        chart = drawn(page, section)
        chart.locator(".point").last.hover(force=True)
        assert MARKUP in chart.locator(".hovertext").text_content()
    assert page.locator("main :is(img, b, i, script), .chart svg a").count() == 0


def test_two_runs_get_verdicts_only_where_they_are_comparable(open_report):
    base = run(specialization("a"), specialization("b"), specialization("c"), specialization("gone"))
    new = run(
        specialization("a"),
        specialization("b", 30e-6),
        specialization("c", 30e-6, method={"cache": "hot"}),
        failures=[failure("gone")],
    )
    page = open_report(base, new)
    slower, undecided, unlike = page.locator("#comparison tbody tr").all_inner_texts()
    assert "+50.0%" in slower and "slower" in slower
    assert "cache" in unlike and "%" not in unlike and "slower" not in unlike
    assert "inconclusive" in undecided and ">1.2%" in undecided and "assumed" in undecided
    assert "Newly failed: 1" in page.inner_text("#comparison")
    assert [trace["y"] for trace in traces(page, "#comparison") if trace["y"]] == [[0], [50]]
    page.get_by_label("Run shown").select_option(label="run0.json")
    assert names(page) == ["a", "b", "c", "gone"]


def test_rounds_conditions_and_a_speed_up_s_interval(open_report):
    outside = {"calibrated": False, "telemetry": {"held_clock_mhz": 1200.0}, "baseline": "old"}
    page = open_report(run(pooled("new", 10e-6, **outside), pooled("old", 20e-6, **outside)))
    assert page.inner_text("body").count("uncalibrated") == 1
    assert page.inner_text("body").count("held the GPU's clock at 1200 MHz") == 1
    detail = page.inner_text("#detail")
    assert "the median of 8 rounds in 4 processes" in detail and "stopping window" not in detail
    assert "Rounds' medians" in detail and "Its 95% interval" in detail
    assert 0 < traces(page, "#speed-up")[0]["error_x"]["array"][0] < 0.1


def test_two_thousand_results_are_drawn_as_they_are_needed(open_report):
    entries = [
        specialization(f"b{b}", (n + 1) * 1e-6, axes={"n": n, "kind": f"k{k}"}, samples=10)
        for b in range(20)
        for k in range(10)
        for n in range(10)
    ]
    page = open_report(run(*entries))
    assert len(names(page)) == 200
    assert page.locator(".js-plotly-plot").count() < 8
    page.locator("#results .table-box").evaluate("box => box.scrollTop = box.scrollHeight")
    page.locator("#results tbody tr").nth(399).wait_for()
    page.locator("#results td.name button").first.press("End")
    assert page.inner_text("#detail h3") == "b19, kind: k9, n: 9"
    assert len(traces(page, "#scaling")) == 8
    page.get_by_label("Next charts").click()
    assert page.locator("#scaling h3").last.inner_text() == "b19 over n"
    filter_by(page, "b7 kind: k3", "10 of 2,000")


def test_a_narrow_dark_screen(open_report):
    page = open_report(*(everything("x" * 200) for _ in range(3)), width=360, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    def colors():
        line = traces(page, "#scaling")[0]["marker"]["color"]
        return page.evaluate("getComputedStyle(document.body).backgroundColor"), line

    assert colors() == ("rgb(15, 19, 26)", "#6ba5ff")
    page.click("#theme")
    page.wait_for_function(
        "() => document.querySelector('#scaling .chart').data[0].marker.color != '#6ba5ff'"
    )
    assert colors() == ("rgb(245, 246, 248)", "#2563c9")


def test_host_results_are_labelled(open_report):
    page = open_report(run(specialization("sort", device="cpu"), specialization("nop", 0.0, device="cpu")))
    assert page.inner_text("h1") == "Host: Test CPU"
    assert "not GPU times" in page.inner_text("#notices")
    assert page.locator("#results td .badge").all_inner_texts() == ["host", "host"]
    assert len(traces(page, "#detail .panel:nth-child(2)")) == 1
    page.get_by_role("button", name="nop").click()
    assert traces(page, "#detail")[0]["y"] == [40]


def test_another_tool_s_files_show_only_what_they_hold(open_report):
    page = open_report(*(load(records.DATA / f"nvbench_h100_{side}.json") for side in "ab"))
    assert "written by NVBench" in page.inner_text("header")
    assert traces(page, "#detail")[0]["type"] == "box"
    assert "± 95%" not in page.inner_text("#results thead")
    assert not {"null", "undefined", "NaN", "None"} & set(page.inner_text("body").replace(",", " ").split())


def test_primbench_s_batches_are_drawn(open_report, tmp_path):
    entry = {
        "name": "type: char",
        "meta": {"algo": "copy", "type": "char"},
        "elapsed_secs": {"host": 1.0, "gpu": 0.012},
        "calls": {"kernel_calls": 4},
        "batches": [{"batch_ms": 4, "iterations_ms": [1, 3]}, {"batch_ms": 8, "iterations_ms": [4, 4]}],
    }
    context = {"results_version": "5.0.0", "general": {"algorithm": "copy"}}
    file = tmp_path / "primbench.json"
    file.write_text(json.dumps({"context": context, "specializations": [entry]}))
    page = open_report(load(file))
    assert page.inner_text("#detail .headline") == "3.000\xa0ms mean"
    (line,) = traces(page, "#detail .panel:nth-child(2)")
    assert (line["x"], line["y"]) == ([1, 2], [2, 4])


def test_a_run_with_no_results(open_report):
    page = open_report(run(failures=[failure()]))
    assert "no results" in page.inner_text("#results")
    assert "RuntimeError: it broke" in page.inner_text("#failures")


def test_other_costs_are_all_in_the_detail_and_in_the_table_only_where_they_matter(open_report):
    page = open_report(run(costed()))
    assert "In a loop" not in page.inner_text("#results thead")
    assert all(text in page.inner_text("#detail") for text in ("8.000\u00a0µs", "4\u00a0KiB", "First call"))

    page = open_report(run(costed(), *eager_and_graph()), run(costed(loop_secs=80e-6), *eager_and_graph()))
    headings = page.inner_text("#results thead")
    assert "In a loop" in headings and "Peak memory" not in headings
    assert "8.10×" in page.inner_text("#results tbody")
    assert "10.0× slower in a loop" in page.inner_text("#comparison tbody")
