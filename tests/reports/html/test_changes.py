"""The report in a browser: the comparison and the history."""

import pytest

from tests.support.records import pooled, run, specialization
from tests.support.report import click_point, drawn, filter_by, on_screen, rows, traces


def test_the_geometric_mean_is_of_the_rows_shown(open_report):
    def side(*factors):
        return run(*(pooled(name, 20e-6 * f) for name, f in zip(("a1", "a2", "b3"), factors, strict=False)))

    page = open_report(side(1, 1, 1), side(1.1025, 1, 0.5))
    assert "is 0.820×." in page.inner_text("#comparison .lead")
    filter_by(page, "b3")
    assert "is 0.500× for the 1 row shown (0.820× for all 3)" in page.inner_text("#comparison .lead")


def test_each_verdict_is_explained_and_a_surprising_one_says_why(open_report):
    def side(tiny, noisy):
        steady = {"correction": {"uncertainty_secs": 1e-10}}
        return run(pooled("tiny", tiny, **steady), specialization("noisy", noisy), specialization("still"))

    page = open_report(side(1e-6, 20e-6), side(1.02e-6, 20.3e-6))
    assert [
        [name, change, " ".join(verdict.split())] for name, change, verdict, *_ in rows(page, "#comparison")
    ] == [
        ["noisy", "+1.5%", "inconclusive may be chance"],
        ["still", "0.00%", "inconclusive may exceed 1%"],
        ["tiny", "+2.0%", "same within 0.05 µs"],
    ]
    key = page.inner_text("#comparison .key")
    assert all(text in key for text in ("1%, or on a GPU 0.05 µs", "same", "inconclusive", "in all 3 rows"))
    band = traces(page, "#comparison")[0]
    assert max(band["y"]) > 5 and min(map(abs, band["y"])) == pytest.approx(1)


def test_rows_and_points_open_their_detail_which_names_its_run(open_report):
    page = open_report(*(run(pooled("a"), pooled("b", secs)) for secs in (10e-6, 20e-6, 30e-6)))

    def opened():
        assert page.inner_text("#detail h3") == "b" and on_screen(page, "#detail h3")
        return page.inner_text("#detail .origin strong"), page.inner_text("#detail .headline strong")

    page.click("#comparison td.name button")
    assert opened() == ("run2.json", "30.00\xa0µs")
    assert "Against run1.json: slower +50.0%" in " ".join(page.inner_text("#detail .origin").split())
    click_point(page, drawn(page, "#history").locator(".point").first)
    page.locator("#detail .origin strong", has_text="run0.json").wait_for()
    assert opened() == ("run0.json", "10.00\xa0µs")
    page.click("#comparison td a")
    assert opened() == ("run1.json", "20.00\xa0µs")


def test_what_changed_is_in_the_verdict_s_row_and_can_be_searched(open_report):
    def side(secs, registers):
        kernel = {"name": "k", "launches_per_call": 1, "time_secs": secs, "registers_per_thread": registers}
        return run(pooled("a", secs, kernels=[kernel]), pooled("b"))

    page = open_report(side(20e-6, 64), side(20e-6, 64), side(30e-6, 96))
    _, _, verdict, *_, changed = rows(page, "#comparison")[0]
    assert (verdict, changed) == ("slower", "registers 64 → 96")
    assert all("registers 64 → 96" in page.inner_text(where) for where in ("#history", "#detail .origin"))
    filter_by(page, "registers", "1 of 2")
