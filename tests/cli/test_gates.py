"""`compare` exits 0 only if it looked, and says what it ruled out."""

import json

import pytest
from typer.testing import CliRunner

from adaptbench.cli.app import app
from tests.support import records
from tests.support.records import failure, skip, specialization

COPY, SCAN = specialization("copy"), specialization("scan")


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def run(new, base=((COPY, SCAN), {}), flags=""):
        for name, (entries, options) in {"base.json": base, "new.json": new}.items():
            records.write(tmp_path / name, *entries, **options)
        done = CliRunner().invoke(
            app, f"compare base.json new.json --json-out c.json --markdown-out c.md {flags}"
        )
        return done, json.loads((tmp_path / "c.json").read_text()), (tmp_path / "c.md").read_text()

    return run


def noisy(factor):
    return specialization("scan", factor * 20e-6, noise=0.25, samples=10)


@pytest.mark.parametrize(
    ("new", "said"),
    [
        (([COPY], {"complete": False}), "The new run was cut short"),
        (([COPY], {"skipped": [skip("scan")]}), "now skipped: scan"),
        (([COPY, noisy(1.06)], {}), "scan"),
    ],
)
def test_what_was_not_measured_or_reads_slower_exits_3_and_every_output_says_why(compare, new, said):
    done, saved, markdown = compare(new)

    assert done.exit_code == 3
    assert "Could not tell" in done.stdout.splitlines()[-1] and "No change found" not in done.stdout
    for text in (done.stdout, markdown, *saved["could_not_tell"]):
        assert said in text


def test_a_run_in_which_everything_now_skips_exits_3(compare):
    assert compare(([], {"skipped": [skip("copy"), skip("scan")]}))[0].exit_code == 3


def test_a_case_that_fails_on_both_sides_exits_3(compare):
    broken = ([COPY], {"failures": [failure("scan")]})
    assert compare(broken, broken)[0].exit_code == 3


@pytest.mark.parametrize(
    ("new", "flags"),
    [
        (([COPY], {}), ""),
        (([COPY, noisy(1.04)], {}), ""),
        (([COPY, noisy(0.9)], {}), ""),
        (([COPY, noisy(1.06)], {}), "--threshold-percent 8"),
    ],
)
def test_a_removed_case_and_a_doubt_under_the_limit_pass(compare, new, flags):
    done, saved, _ = compare(new, flags=flags)
    assert (done.exit_code, saved["could_not_tell"]) == (0, [])


def test_a_skip_on_both_sides_passes(compare):
    skipping = ([COPY], {"skipped": [skip("scan")]})
    assert compare(skipping, skipping)[0].exit_code == 0


def test_a_regression_beats_a_doubt(compare):
    assert compare(([specialization("copy", 30e-6)], {"complete": False}))[0].exit_code == 1


def test_no_change_is_said_last_with_the_size_that_is_ruled_out(compare):
    done, saved, markdown = compare(([COPY, SCAN], {}))

    assert done.stdout.endswith("No change found: one of over 1.2% is ruled out.\n")
    assert "one of over 1.2% is ruled out" in markdown and 1.1 < saved["ruled_out_percent"] <= 1.2
