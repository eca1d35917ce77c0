"""The report in a browser: the address and the filter."""

import pytest

from tests.support.records import failure, pooled, run, skip, specialization
from tests.support.report import address, box, drawn, everything, filter_by, names, on_screen, traces

CASE = "gemm, impl: a, n: 640"


def shown(page):
    return (
        names(page),
        page.inner_text("#detail h3"),
        page.inner_text("#results h2"),
        page.input_value("#filter"),
    )


def step(page, by):
    page.evaluate(
        "by => new Promise(done => { addEventListener('popstate', () => done()); history.go(by); })", by
    )


def test_a_link_a_reload_and_back_keep_the_case_run_filter_and_sort(open_report):
    runs = everything(), everything(factor=2)
    page = open_report(*runs)
    seen = [shown(page)]
    for act in (
        lambda: page.get_by_label("Run shown").select_option(label="run0.json"),
        lambda: [filter_by(page, text) for text in ("im", "impl=a")],
        lambda: page.get_by_role("button", name="Median time").click(),
        lambda: page.locator("#results td.name button", has_text=CASE).click(),
    ):
        act()
        seen.append(shown(page))
    assert address(page) == {"run": "run0.json", "filter": "impl=a", "sort": "time", "case": CASE}
    assert len({str(state) for state in seen}) == 5
    link = page.evaluate("location.hash")

    for earlier in reversed(seen[:-1]):
        step(page, -1)
        assert shown(page) == earlier
    step(page, 4)
    page.reload()
    assert shown(page) == seen[-1]

    followed = open_report(*runs, address=link)
    assert shown(followed) == seen[-1]
    assert on_screen(followed, "#detail h3")


@pytest.mark.every_browser
def test_back_returns_to_where_a_result_was_opened_from(open_report):
    page = open_report(everything(), address="#speed-up")
    scrolled = page.evaluate("scrollY")
    page.locator("#speed-up .link").first.dispatch_event("click")
    assert on_screen(page, "#detail h3")
    step(page, -1)
    page.wait_for_function("y => Math.abs(scrollY - y) < 2", arg=scrolled)


def test_a_section_s_link_keeps_the_rest_of_the_address(open_report):
    page = open_report(everything(), address="#speed-up&filter=gemm")
    assert on_screen(page, "#speed-up h2")
    page.click("nav >> text=Scaling")
    assert address(page) == {"scaling": "", "filter": "gemm"}
    assert on_screen(page, "#scaling h2")
    filter_by(page, "cublas")
    page.click("header >> text=failed")
    assert address(page) == {"failures": ""}


def test_an_address_that_names_nothing_is_told_so(open_report):
    page = open_report(everything(), address="#%&case=gemm&run=gone.json&sort=none")
    assert "no run named “gone.json”" in page.inner_text("#notices")
    assert "“gemm” failed in run0.json" in page.inner_text("#detail")
    assert len(names(page)) == 6


@pytest.mark.parametrize("width", [1280, 390])
def test_typing_leaves_the_page_where_it_is(open_report, width):
    page = open_report(everything(), everything(factor=2), width=width)
    for section in ("#detail", "#scaling", "#ceilings"):
        page.locator(section).evaluate("node => node.scrollIntoView()")
        top = box(page, section)["top"]
        page.keyboard.press("/")
        for length, key in enumerate("impl=a", 1):
            page.keyboard.type(key)
            page.wait_for_function("n => location.hash.replace('%3D', '=').length == 8 + n", arg=length)
            assert box(page, section)["top"] == pytest.approx(top, abs=2), (section, key)
        filter_by(page, "")
        page.locator("#filter").blur()


def test_a_chart_keeps_its_quantity_colours_hidden_lines_and_zoom(open_report):
    entries = [
        specialization(axes={"n": n, "impl": i}, seconds=n * 1e-6, items=n * n)
        for i in "abc"
        for n in (1, 2, 3)
    ]
    page = open_report(run(*entries))
    page.select_option("#scaling select", label="Items")
    page.locator("#scaling .legend button").nth(1).click()
    chart = drawn(page, "#scaling")
    marker = traces(page, "#scaling")[2]["marker"]
    chart.evaluate("chart => Plotly.relayout(chart, {'yaxis.range': [1.5, 2.5]}) && null")

    filter_by(page, "impl=c")
    (line,) = traces(page, "#scaling")
    assert (line["marker"], line["y"]) == (marker, pytest.approx([1, 2, 3]))
    assert chart.evaluate("chart => chart.layout.yaxis.range") == pytest.approx([1.5, 2.5])
    filter_by(page, "")
    assert [len(line["y"]) for line in traces(page, "#scaling")] == [3, 0, 3]
    chart.locator("[data-title='Zoom out']").dispatch_event("click")
    assert chart.evaluate("chart => chart.layout.yaxis.range[1]") > 3


def test_the_words_on_the_page_find_their_rows(open_report):
    kernel = {
        "name": "void cub::ScanKernel<cub::Policy900, copy_op>(int*)",
        "launches_per_call": 1,
        "time_secs": 1e-6,
    }

    def side(factor, **more):
        return run(
            pooled("copy", 20e-6 * factor, axes={"n": 512}),
            pooled("copy", axes={"n": 5120}, recorded={"tile": 128}),
            pooled("norm", axes={"hidden": 512, "n": 65536}, method={"cache": "hot"}),
            specialization(
                "scan", kernels=[kernel], warnings=[{"code": "drift", "message": "It got slower."}]
            ),
            **more,
        )

    page = open_report(side(1), side(2, failures=[failure(error="out of memory")], skipped=[skip()]))
    small, large, norm, scan = names(page)
    for text, found in {
        "slower": [small],
        "same": [large, norm],
        "inconclusive": [scan],
        "n=512": [small],
        "n = 512": [small],
        "N:512": [small],
        "n=64Ki": [norm],
        "tile=128": [large],
        "copy": [small, large],
        "hot cache": [norm],
        "ScanKernel": [scan],
        "cub::Policy900": [scan],
    }.items():
        filter_by(page, text, f"{len(found)} of 6")
        compared = page.locator("#comparison td.name").all_inner_texts()
        assert (names(page), sorted(compared)) == (found, sorted(found)), text
    for text, section in (("failed", "#failures"), ("out of memory", "#failures"), ("skipped", "#skipped")):
        filter_by(page, text, "1 of 6")
        assert page.is_visible(f"{section} .message")


def test_a_weak_check_stays_last_and_an_average_says_what_it_is(open_report):
    weak = {"checked": False, "warnings": [{"code": "weak_check", "message": "It proves nothing."}]}
    uneven = {"averaged_calls": 4, "periodic": True, "heavy_percent": 25, "light_secs": 0, "heavy_secs": 4e-5}
    page = open_report(
        run(
            specialization("weak", 1e-6, baseline="slow", **weak),
            specialization("slow", 2e-5, baseline="slow"),
            specialization("batched", 1e-5, uneven=uneven),
        )
    )

    page.get_by_role("button", name="Time", exact=True).click()

    assert names(page) == ["batched", "slow", "weak"]
    assert "No speed-up for weak" in page.inner_text("body")
    page.locator("#results td.name button", has_text="batched").click()
    assert "the average of uneven calls: one in 4" in page.inner_text("#detail")
