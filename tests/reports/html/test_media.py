"""The report on a phone and on paper."""

import re
import shutil
import subprocess

import pytest

from tests.support.records import failure, pooled, run, specialization
from tests.support.report import AGAINST_CEILING, ENERGY, box, drawn, everything, on_screen, point_at, traces

LONG = "a_fused_attention_kernel_with_a_long_name"


@pytest.mark.every_browser
def test_names_and_tooltips_stay_on_a_narrow_screen(open_report):
    page = open_report(everything(LONG), everything(LONG, factor=2), width=390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert on_screen(page, "#comparison td .badge")
    page.locator("#comparison .table-box").evaluate("box => box.scrollLeft = box.scrollWidth")
    assert on_screen(page, "#comparison td.name") and on_screen(page, "#comparison td:last-child")
    for section in ("#comparison", "#scaling", "#ceilings"):
        points = drawn(page, section).locator(".point")
        for point in (points.first, points.last):
            point_at(page, point)
            assert on_screen(page, "#tooltip") and LONG in page.inner_text("#tooltip")


@pytest.mark.every_browser
def test_a_table_says_what_is_out_of_sight_and_a_row_brings_its_detail(open_report):
    page = open_report(run(*(specialization(f"b{n}", items=n) for n in range(100))), width=390)
    hint = page.locator("#results .scroll-hint")
    assert "more of 100 rows" in hint.inner_text() and "More columns" in hint.inner_text()
    page.locator("#results td.name button").nth(1).click()
    assert page.inner_text("#detail h3") == "b1" and box(page, "#detail")["top"] < 120
    page.locator("#results .table-box").evaluate("box => box.scrollTo(box.scrollWidth, box.scrollHeight)")
    hint.get_by_text("↑ The end of 100 rows").wait_for()
    assert "More columns" not in hint.inner_text()


@pytest.mark.parametrize("width", [1280, 390])
def test_a_long_account_of_what_changed_leaves_room_for_other_rows(open_report, width):
    def side(factor, registers):
        launch = {"launches_per_call": 1, "time_secs": 1e-6, "registers_per_thread": registers}
        kernels = [{"name": f"{LONG}_{n}", **launch} for n in range(4)]
        return run(pooled(LONG, factor * 20e-6, kernels=kernels))

    page = open_report(side(1, 32), side(2, 64), width=width)
    assert box(page, "#comparison tbody tr")["height"] < 100
    name, phrase, whole = (box(page, f"#comparison {part}") for part in ("td.name", ".phrase", ".table-box"))
    assert name["width"] + phrase["width"] <= whole["width"]
    assert f"{LONG}_3: registers 32 → 64" in page.inner_text("#detail .origin")


def test_a_tap_shows_a_point_s_tooltip_and_its_link_opens_it(open_report):
    page = open_report(everything(), width=390, has_touch=True, is_mobile=True)
    drawn(page, "#scaling").locator(".point").last.tap(force=True)
    page.locator("#tooltip").wait_for()
    assert on_screen(page, "#tooltip")
    page.tap("#tooltip button")
    assert page.inner_text("#detail h3").startswith("gemm, impl: a, n: 640") and on_screen(page, "#detail h3")


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="no pdftotext on PATH")
@pytest.mark.every_browser
def test_paper_gets_every_row_column_and_chart(open_report, tmp_path):
    wide = {
        "items": 5,
        "energy": ENERGY,
        "recorded": {f"figure{i}": 7000 + i for i in range(6)},
        **AGAINST_CEILING,
    }
    sweep = [pooled("sweep", n * 1e-6, axes={"width": n}, **wide) for n in range(1, 13)]
    page = open_report(run(*sweep, *(specialization(f"row{n}") for n in range(220))), width=390)
    page.click("#theme")
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "report.pdf", "-"], encoding="utf-8")
    text = " ".join(text.split())
    assert text.count("7005") == 13  # the last column, and the detail
    assert all(
        words in text for words in ("row219", "Arithmetic intensity", "Time per call", "width: 12 2.00")
    )
    assert "Filter" not in text
    assert text.count("Median time") > 1  # on each of the table's pages

    page.locator("html:not(.printing)").wait_for()
    assert page.locator("#results > .table tbody tr").count() == 200
    assert traces(page, "#scaling")[0]["marker"]["color"] == "#6ba5ff"


@pytest.mark.skipif(not shutil.which("pdftohtml"), reason="no pdftohtml on PATH")
def test_paper_has_no_type_under_eight_points_and_nothing_past_its_edge(open_report, tmp_path):
    wide = pooled(LONG, items=5, recorded={f"figure{i}": 7000 + i for i in range(20)}, **AGAINST_CEILING)
    page = open_report(everything(), everything(), run(wide, *(result.record for result in everything())))
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    command = ["pdftohtml", "-xml", "-stdout", "-i", "-zoom", "3", tmp_path / "report.pdf"]
    xml = subprocess.check_output(command, encoding="utf-8")
    assert min(map(int, re.findall(r'<fontspec [^>]*size="(\d+)"', xml))) >= 3 * 8
    assert all(xml.count(str(7000 + i)) == 2 for i in range(20))  # in the table, and in the detail


@pytest.mark.every_browser
def test_a_kernel_s_name_and_figures_are_all_in_sight_on_a_phone(open_report):
    launch = {"grid": [132, 4, 1], "block": [256, 1, 1], "registers_per_thread": 96, "occupancy_percent": 50}
    kernel = {"name": LONG, "launches_per_call": 1, "time_secs": 1e-6, **launch}
    page = open_report(run(specialization(kernels=[kernel])), width=390)
    frame = box(page, "#detail .table")
    assert box(page, "#detail td.name")["width"] > 0.9 * frame["width"]
    assert box(page, "#detail td:last-child")["right"] <= frame["right"]
    title = page.locator("#detail td").last.evaluate("cell => getComputedStyle(cell, '::before').content")
    assert title in ('"Occupancy"', "attr(data-title)")  # Firefox leaves it unresolved.


@pytest.mark.every_browser
def test_a_compiler_s_caret_stays_under_the_fault(open_report):
    source = "    iiiiiiii[i] = lllllllllllllllllllllllllllllllllllllllllllllll + x;"
    error = f"k.cu(3): error: x is undefined\n{source}\n{' ' * source.index('x')}^"
    page = open_report(run(specialization("k")), run(failures=[failure("k", error)]), width=390)
    place = """(node, at) => {
        const range = new Range();
        range.setStart(node.firstChild, at);
        range.setEnd(node.firstChild, at + 1);
        return range.getBoundingClientRect().left;
    }"""
    for section in ("#comparison", "#failures"):
        message = page.locator(f"{section} .message")
        fault, caret = (message.evaluate(place, error.rindex(letter)) for letter in "x^")
        assert caret == pytest.approx(fault, abs=1)
