"""`adaptbench compare` with no files."""

import re
import shutil
from itertools import count
from pathlib import Path

import pytest
from typer.testing import CliRunner

from adaptbench.cli.app import app
from adaptbench.record.io.document import encode
from adaptbench.record.io.output import Output
from tests.support.records import document, failure, pooled, skip

minutes = count()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cli(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False)


def save(*entries, to="results.json", dry=False, **parts):
    context = {"settings": {"dry": dry}, "general": {"date": f"2025-01-01T12:{next(minutes):02}:00+00:00"}}
    Output(to).write(encode(document(*entries, context=context, **parts), 2))


def taken():
    return re.findall(r"^(?:Base|New): +(\S+), begun 2025-", cli("compare").stderr, re.MULTILINE)


def test_it_takes_the_last_two_and_passes_over_dry_runs_and_copies():
    for seconds in (4e-5, 1e-5):
        save(pooled(seconds=seconds))
    shutil.copy(".adaptbench/history/complete/1/results.json", "oldest.json")
    save(skipped=[skip(reason="dry run")], dry=True)
    save(pooled(seconds=2e-5))
    Path("package.json").write_text("{}")
    assert taken() == [".adaptbench/history/complete/2/results.json", "results.json"]
    assert cli("compare").exit_code == 1
    shutil.copy("results.json", "copy.json")
    assert taken()[0] == ".adaptbench/history/complete/2/results.json"


def test_a_run_of_failures_is_judged_but_is_no_base():
    save(pooled(), to="a.json")
    save(failures=[failure("copy")], to="b.json")
    assert taken() == ["a.json", "b.json"]
    save(pooled(), to="c.json.gz")
    assert taken() == ["a.json", "c.json.gz"]


@pytest.mark.parametrize("parts", [{"skipped": [skip("copy")]}, {"complete": False}])
def test_a_last_run_that_measured_nothing_does_not_pass(parts):
    save(pooled())
    save(pooled())
    save(**parts)
    assert taken()[1] == "results.json" and cli("compare").exit_code == 3


def test_the_parts_of_a_merged_run_are_that_run():
    for _ in range(2):
        save(pooled("a"), to="a.json")
        save(pooled("b"), to="b.json")
        assert cli("merge", "a.json", "b.json", "-o", "all.json").exit_code == 0
    assert taken() == [".adaptbench/history/complete/3/all.json", "all.json"]


def test_it_follows_the_configured_output():
    Path("pyproject.toml").write_text('[tool.adaptbench]\njson_out = "out/r.json"')
    Path("out").mkdir()
    for _ in range(2):
        save(pooled(), to="out/r.json")
    assert taken() == ["out/.adaptbench/history/complete/1/r.json", "out/r.json"]


def test_too_few_runs_or_files():
    results = [cli("compare")]
    save(pooled())
    results += [cli("compare"), cli("compare", "results.json")]
    causes = ("no run to compare", "no run with results before results.json", "Name a second file")
    assert [(r.exit_code, cause in r.stderr) for r, cause in zip(results, causes, strict=True)] == [
        (2, True)
    ] * 3
