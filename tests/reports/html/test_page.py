"""The report in a browser: what each section shows."""

import json

import pytest

from adaptbench import load
from tests.support import records
from tests.support.costs import costed, eager_and_graph
from tests.support.records import failure, pooled, run, specialization
from tests.support.report import (
    AGAINST_CEILING,
    click_point,
    drawn,
    everything,
    filter_by,
    names,
    point_at,
    rows,
    traces,
)

MARKUP = '</script><!--<img src=x onerror="throw 1"><a href="x.html">a</a><b>&amp; %{x} $x$'


@pytest.mark.every_browser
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
    filter_by(page, "n: 64", "2 of 8")
    assert names(page) == ["gemm, impl: cublas, n: 64", "gemm, impl: a, n: 64"]
    filter_by(page, "DRIFT cublas", "1 of 8")
    filter_by(page, "([", "0 of 8")
    assert "Nothing here matches" in page.inner_text("#results")


@pytest.mark.every_browser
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
    click_point(page, drawn(page, "#scaling").locator(".point").last)
    page.locator("#detail h3", has_text="gemm, impl: a, n: 640").wait_for()
    page.locator("#scaling .legend button").first.click()
    assert traces(page, "#scaling")[0]["x"] == []
    page.select_option("#scaling select", label="Speed-up")
    assert traces(page, "#scaling")[1]["y"] == [2, 2, 2]

    compute_roof, memory_roof, points = traces(page, "#ceilings")
    assert compute_roof["x"][0] == memory_roof["x"][1] == 20
    assert points["x"] == [2] * 6
    labels = drawn(page, "#ceilings").locator(".annotation-text").all_text_contents()
    assert labels == ["a", "memory"]
    assert page.locator("#speed-up .value strong").all_inner_texts() == ["2.00×"] * 3
    assert page.locator("#energy .value strong").all_inner_texts() == ["2.00\xa0mJ"] * 6
    for section, text in (("warnings", "gemm moved"), ("skipped", "gemm2"), ("environment", "580.1.1")):
        assert text in page.inner_text(f"#{section}")
    assert page.locator("#failures").is_visible()
    assert page.locator("#comparison").is_hidden()


@pytest.mark.every_browser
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
        ("#scaling", "<i>n</i>"),
        ("#ceilings", MARKUP),
    ):
        assert text in drawn(page, section).text_content()
    for section in ("#comparison", "#scaling", "#ceilings"):
        point_at(page, drawn(page, section).locator(".point").last)
        assert MARKUP in page.inner_text("#tooltip")
    assert f"kernel<{MARKUP}>" in page.text_content("#detail table")
    assert f"<i>n</i>: 64, impl: {MARKUP}" in page.inner_text("#speed-up")
    page.locator("#results td.name button").nth(4).click()
    page.reload()
    assert page.inner_text("#detail h3").startswith(runs[0][4].name)
    assert page.locator(":is(main, #tooltip) :is(img, b, i, script), .chart svg a").count() == 0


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
    assert [trace["y"] for trace in traces(page, "#comparison")[1:] if trace["y"]] == [[0], [50]]
    page.get_by_label("Run shown").select_option(label="run0.json")
    assert names(page) == ["a", "b", "c", "gone"]


def test_rounds_conditions_and_a_speed_up_s_interval(open_report):
    outside = {"calibrated": False, "telemetry": {"held_clock_mhz": 1200.0}, "baseline": "old"}
    page = open_report(run(pooled("new", 10e-6, **outside), pooled("old", 20e-6, **outside)))
    assert page.inner_text("body").count("uncalibrated") == 1
    assert page.inner_text("body").count("held the GPU's clock at 1200 MHz") == 1
    detail = page.inner_text("#detail")
    assert "from 8 rounds in 4 processes" in detail and "stopping window" not in detail
    assert "Rounds' medians" in detail and "Its 95% interval" in detail
    assert page.inner_text("#speed-up .value").startswith("2.00× ±0.")
    assert page.locator("#speed-up .whisker").count() == 1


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


@pytest.mark.every_browser
def test_a_narrow_dark_screen(open_report):
    page = open_report(*(everything("x" * 200) for _ in range(3)), width=360, color_scheme="dark")
    if page.inner_text("#theme") == "Dark":  # Firefox cannot be told the system's theme.
        assert page.context.browser.browser_type.name == "firefox"
        page.click("#theme")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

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
    assert "95%" not in page.inner_text("#results thead")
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


def test_the_header_gives_the_timer_and_cache_and_a_row_that_differs_is_marked(open_report):
    page = open_report(
        run(specialization("a"), specialization("b"), specialization("c", method={"cache": "hot"}))
    )
    said = "CUDA events, cold cache (read sweep), burst for 2; CUDA events, hot cache, burst for 1"
    assert page.inner_text("header .method") == said
    assert page.locator("#results td .badge").all_inner_texts() == ["hot cache"]


def test_kernels_are_short_distinct_and_sorted_with_the_signature_on_demand(open_report):
    launch = {"grid": [132, 4, 1], "block": [256, 1, 1], "registers_per_thread": 96, "shared_bytes": 49152}
    launch |= {"local_bytes": 16, "occupancy_percent": 62.5}
    signature = (
        "void cub::detail::SortKernel<cub::Policy900, {}, unsigned long long, cub::NullType>(int*)".format
    )
    kernels = [
        {"name": signature("float"), "launches_per_call": 1, "time_secs": 2e-6},
        {"name": signature("double"), "launches_per_call": 4, "time_secs": 6e-6, **launch},
    ]
    page = open_report(run(specialization(kernels=kernels)))
    first, second = rows(page, "#detail")
    assert first[1:] == ["75%", "6.000 µs", "4", "132 × 4", "256", "96", "48 KiB", "16 B", "62%"]
    assert second[1:] == ["25%", "2.000 µs", "1", *[""] * 6]
    assert first[0] != second[0] and first[0].startswith("SortKernel") and len(first[0]) < 30
    page.click("#detail summary")
    assert signature("double") in rows(page, "#detail")[0][0]


def test_counters_own_figures_the_reference_error_and_the_host(open_report):
    counters = {"dram_read_bytes": 3 << 20, "dram_write_bytes": 1 << 20, "l2_hit_percent": 41.0}
    counters |= {
        "achieved_occupancy_percent": 55.0,
        "sm_throughput_percent": None,
        "memory_throughput_percent": 88.0,
    }
    recorded = {"tile": 1234567, "Noise": 0.123456, "error": "a\nb", "__proto__": False, "none": None}
    figures = {
        "counters": counters,
        "bytes_per_second": 2e11,
        "reference_error": 1.25e-5,
        "recorded": recorded,
    }
    other = specialization("b", host_name="node2", recorded={"tile": 64}, bytes_read=2000)
    page = open_report(run(specialization("a", host_name="node1", **figures), other))
    assert rows(page, "#results > .table")[0][4:] == [
        *("counted 200 GB/s", "41%", "1.25e-5"),
        *("1234567", "0.1235", r"a\nb", "false", "Test GPU (node1)"),
    ]
    detail = " ".join(page.inner_text("#detail").split())
    for text in (
        "DRAM read 3 MiB",
        "Achieved occupancy 55%",
        "from the counters",
        "tile 1234567",
        "Host node1",
    ):
        assert text in detail
    assert "SM throughput" not in detail and "2 hosts" in page.inner_text("header")
    page.get_by_role("button", name="tile").click()
    assert names(page) == ["b", "a"]


def test_the_roofline_names_what_it_leaves_out_and_a_colour_is_one_ceiling(open_report):
    def placed(name, dtype, bound, peak):
        ceiling = {"bound": bound, "compute": {"per_second": peak}}
        return specialization(
            name, **records.patched(AGAINST_CEILING, {"flops_dtype": dtype, "ceiling": ceiling})
        )

    many = [placed(f"b{i}", "float32", "memory", 6e13) for i in range(9)]
    absent = specialization("bytes_only", bytes_read=8), specialization("hosted", device="cpu")
    page = open_report(run(placed("half", "float16", "compute", 7e14), *many, *absent))
    half, single, memory, *points = traces(page, "#ceilings")
    assert len({roof["line"]["color"] for roof in (half, single, memory)}) == 3
    assert [one["marker"]["color"] for one in points] == [
        [half["line"]["color"]],
        *[[memory["line"]["color"]]] * 9,
    ]
    assert len({one["marker"]["symbol"] for one in points}) == 10
    bars = page.locator("#ceilings .bar").evaluate_all(
        "all => all.map(bar => getComputedStyle(bar).backgroundColor)"
    )
    assert ["#" + bytes(json.loads(f"[{rgb[4:-1]}]")).hex() for rgb in bars] == [
        one["marker"]["color"][0] for one in points
    ]
    text = " ".join(page.inner_text("#ceilings").split())
    assert "10 of 12 results" in text
    assert "no FLOPs declared: 1 bytes_only" in text and "not timed on a GPU: 1 hosted" in text


def test_failures_that_differ_in_their_numbers_share_a_card_and_keep_their_messages(open_report):
    errors = ["off by 0.5", "off by 7", "no float16", "no float32"]
    page = open_report(run(failures=[failure(f"k{n}", error) for n, error in enumerate(errors)]))

    assert page.locator("#failures .problems > li").count() == 3
    page.get_by_text("differ in their numbers").click()
    assert "off by 7" in page.inner_text("#failures")


def test_failures_with_one_cause_are_listed_once(open_report):
    failures = [failure("gemm", "out of resources", axes={"block": n}) for n in range(30)]
    page = open_report(run(specialization(), failures=[*failures, failure()]))
    assert page.locator("#failures .message").all_inner_texts() == [
        "out of resources",
        "RuntimeError: it broke",
    ]
    page.get_by_text("Show 27 more").click()
    assert "gemm, block: 29" in page.inner_text("#failures")


def test_a_search_shows_each_shape_s_pick_and_scales_over_the_picks_alone(open_report):
    times = {(1, 64): 10e-6, (1, 128): 10.02e-6, (1, 256): 15e-6, (8, 64): 90e-6, (8, 128): 40e-6}
    entries = [
        pooled("gemm", secs, axes={"m": m, "tile": t}, tags=["per:m"]) for (m, t), secs in times.items()
    ]
    failures = [failure("gemm", "error\n" + "log\n" * 20, axes={"m": m, "tile": 256}) for m in (8, 16)]
    page = open_report(run(*entries, failures=failures))
    first, second, third = (
        " ".join(text.split()) for text in page.locator("#search .card").all_inner_texts()
    )
    assert "64 best 10.00 µs tile: 128 tiedoverall pick 10.02 µs 1.002× tile: 256 15.00 µs 1.500×" in first
    assert "3 configurations 1 failed tile: 128 bestoverall pick 40.00 µs" in second
    assert "No configuration could be measured" in third
    assert page.locator("#scaling h3").all_inner_texts() == ["gemm over m"]
    assert [(line["x"], line["y"]) for line in traces(page, "#scaling")] == [
        ([1, 8], pytest.approx([10, 40]))
    ]
    assert "log" not in page.inner_text("#failures")
    filter_by(page, "best", "2 of 7")


@pytest.mark.parametrize(("noise_percent", "is_shown"), [(0.01, False), (7.0, True)])
def test_the_table_gives_noise_only_where_it_is_more_than_the_interval(open_report, noise_percent, is_shown):
    page = open_report(run(pooled() | {"noise_percent": noise_percent}))
    assert ("Noise" in page.inner_text("#results table")) == is_shown
