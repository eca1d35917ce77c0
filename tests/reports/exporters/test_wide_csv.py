import csv
import io

import pytest
from typer.testing import CliRunner

from adaptbench.cli.app import app
from tests.support.records import failure, specialization, write


@pytest.fixture
def export(tmp_path):
    def export(*entries, pivot="impl", format="csv", **options):
        file = write(tmp_path / "run.json", *entries, **options)
        result = CliRunner().invoke(app, ["export", str(file), "--format", format, "--pivot", pivot])
        return list(csv.DictReader(io.StringIO(result.stdout))), result

    return export


def entry(impl, n=1, seconds=1.0, algo="copy", **changes):
    return specialization(algo, seconds, axes={"impl": impl, "n": n}, **changes)


def test_a_row_for_each_case_and_a_column_for_each_value(export):
    entries = [
        entry(impl, n, n * seconds, bytes_read=8, baseline=f"copy, impl: b, n: {n}")
        for impl, seconds in (("a", 1.0), ("b", 4.0))
        for n in (1, 2)
    ]
    rows, _ = export(*entries)
    assert list(rows[0])[:7] == ["algo", "n", "b (s)", "a (s)", "b (B/s)", "a (B/s)", "a speed-up over b (x)"]
    assert [list(row.values())[:7] for row in rows] == [
        ["copy", "1", "4", "1", "2", "8", "4"],
        ["copy", "2", "8", "2", "1", "4", "4"],
    ]
    assert rows[0]["measured_by"].startswith("Test GPU") and rows[0]["statistic"] == "median"


def test_unlike_figures_have_no_speed_up(export):
    (alike, unlike), _ = export(entry("a"), entry("b"), entry("a", 2), entry("b", 2, device="cpu"))
    assert (alike["b speed-up over a (x)"], unlike["b speed-up over a (x)"]) == ("1", "")
    assert unlike["speedup_withheld"] == "b: device: GPU time → host time"
    assert "b: Host code" in unlike["measured_by"]


def test_what_has_no_figure_or_no_place_is_said(export):
    failed = failure("copy", axes={"impl": "b", "n": 1})
    (row,), result = export(entry("a"), specialization("other"), failures=[failed])
    assert (row["b (s)"], row["missing"]) == ("", "b: failed")
    assert "no cell for other" in result.stderr


def test_text_is_no_formula_and_numbers_stay_numbers(export):
    (row,), _ = export(entry("=1+1", -2, algo="@SUM(A1)\n"))
    assert (row["algo"], row["n"], row["'=1+1 (s)"]) == ("'@SUM(A1)\\n", "-2", "1")


def test_values_that_are_written_alike_keep_their_own_columns(export):
    (row,), _ = export(entry("a/b", "c", 1.0), entry("a", "b/c", 2.0), pivot="impl, n")
    assert (row["a/b/c (s)"], row["a/b/c (s) (2)"]) == ("1", "2")


def test_benchmarks_can_be_the_columns(export):
    (row,), _ = export(entry("a", algo="x"), entry("a", seconds=2.0, algo="y"), pivot="algo")
    assert list(row.items())[:4] == [("impl", "a"), ("n", "1"), ("x (s)", "1"), ("y (s)", "2")]


@pytest.mark.parametrize(
    ("options", "cause"), [({"pivot": "imp"}, "no axis 'imp'"), ({"format": "gbench"}, "--format csv only")]
)
def test_bad_input_is_refused(export, options, cause):
    rows, result = export(entry("a"), **options)
    assert (rows, result.exit_code) == ([], 2) and cause in result.stderr
