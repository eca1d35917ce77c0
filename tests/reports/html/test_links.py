"""The report in a browser: a link holds all that was chosen, and the keyboard follows the eye."""

import pytest

from tests.support.records import failure, pooled, run, specialization
from tests.support.report import address, drawn, everything, on_screen, rows, traces


def focus_is_in(page, selector):
    return page.evaluate("selector => Boolean(document.activeElement.closest(selector))", selector)


@pytest.mark.every_browser
def test_a_case_s_link_opens_on_the_case_after_a_visit_to_another_section(open_report):
    page = open_report(everything())
    page.locator("#results td.name button").nth(2).click()
    case = address(page)["case"]
    page.click("nav >> text=Energy")
    assert address(page) == {"energy": "", "case": case}
    own = page.get_by_text("Link to this result").get_attribute("href")
    page.locator("#detail").evaluate("node => node.scrollIntoView()")
    page.wait_for_function("own => location.hash == own", arg=own)

    page = open_report(everything(), address=own)
    assert page.inner_text("#detail h3").startswith(case) and on_screen(page, "#detail h3")


def test_a_link_holds_the_quantity_hidden_lines_zoom_page_folds_and_every_sort(open_report):
    kernels = [
        {"name": name, "launches_per_call": 1, "time_secs": us * 1e-6} for name, us in (("z", 2), ("a", 1))
    ]
    entries = [
        specialization(axes={"n": n, "impl": f"i&{i}"}, seconds=n * 1e-6, items=n * n, kernels=kernels)
        for i in range(10)
        for n in (1, 2, 3)
    ]
    swept = run(*entries, failures=[failure(traceback="the last frame")])

    def seen(page):
        return (
            page.input_value("#scaling select"),
            page.locator("#scaling .legend button").all_inner_texts(),
            [len(line["y"]) for line in traces(page, "#scaling")],
            drawn(page, "#scaling").evaluate("chart => chart.layout.yaxis.range.map(y => y.toFixed(3))"),
            [row[0] for row in rows(page, "#detail")],
            "the last frame" in page.inner_text("#failures"),
        )

    page = open_report(swept)
    fresh = seen(page)
    page.click("#failures summary")
    page.click("#detail th button")
    page.select_option("#scaling select", label="Items")
    page.get_by_label("Next lines").click()
    page.locator("#scaling .legend button").first.click()
    drawn(page, "#scaling").evaluate("chart => Plotly.relayout(chart, {'yaxis.range': [1.5, 2.5]}) && null")
    changed = seen(page)
    assert all(before != after for before, after in zip(fresh, changed, strict=True))

    page = open_report(swept, address=page.evaluate("location.hash"))
    assert on_screen(page, "#scaling h2")
    assert seen(page) == changed
    page.evaluate("() => new Promise(done => { onpopstate = () => done(); location.hash = 'results'; })")
    assert seen(page) == fresh


def test_choices_that_make_no_sense_are_ignored(open_report):
    nonsense = "page.scaling=-4&quantity.gemm over n=Mass&zoom.Time of gemm over n.yaxis=a_1&sort.Kernels=x"
    page = open_report(everything(), address="#" + nonsense.replace(" ", "+"))
    assert page.input_value("#scaling select") == "Time"
    assert [len(line["y"]) for line in traces(page, "#scaling")] == [3, 3]


@pytest.mark.every_browser
def test_the_focus_goes_to_what_is_opened_and_comes_back(open_report):
    page = open_report(*(run(pooled("a"), pooled("b", secs)) for secs in (10e-6, 20e-6)))
    page.locator("#comparison td.name button").first.press("Enter")
    assert on_screen(page, "#detail h3") and focus_is_in(page, "#detail")
    page.keyboard.press("Tab")
    assert focus_is_in(page, "#detail")
    page.evaluate("() => new Promise(done => { onpopstate = () => done(); history.back(); })")
    assert focus_is_in(page, "#comparison tbody tr:first-child")
    page.locator("nav >> text=Environment").press("Enter")
    assert focus_is_in(page, "#environment")


def test_a_drag_zooms_and_a_double_click_takes_it_out_of_the_link(open_report):
    page = open_report(everything())
    area = drawn(page, "#scaling").locator(".nsewdrag").bounding_box()
    x, y = area["x"] + area["width"] / 2, area["y"] + area["height"] / 2
    page.mouse.move(x - 200, y - 50)
    page.mouse.down()
    page.mouse.move(x + 200, y + 50, steps=3)
    page.mouse.up()
    page.wait_for_function("() => location.hash.split('zoom.').length == 3")
    # Plotly times the two clicks itself, and a busy machine may part them. So its clock is stopped.
    page.evaluate("() => { const later = Date.now() + 1000; Date.prototype.getTime = () => later; }")
    page.mouse.dblclick(x, y)
    page.wait_for_function("() => location.hash == '#scaling'")
