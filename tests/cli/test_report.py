import gzip
import json
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from adaptbench.cli.app import app
from adaptbench.reports.html import library
from tests.support.records import specialization, write


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for side, seconds in (("base", 100e-6), ("new", 110e-6)):
        (tmp_path / side).mkdir()
        write(tmp_path / side / "results.json", specialization(seconds=seconds))
    return tmp_path


def report(*arguments):
    return CliRunner().invoke(app, ["report", *map(str, arguments)])


def data_of(page):
    return json.loads(re.search('type="application/json">(.*?)</script>', page)[1])


@pytest.mark.parametrize(("flags", "verdict"), [((), "slower"), (("--threshold-percent", 30), "same")])
def test_a_regression_is_reported_and_is_no_error(folder, flags, verdict):
    result = report(folder / "base/results.json", folder / "new/results.json", *flags)
    assert (result.exit_code, result.stdout) == (0, "")
    data = data_of((folder / "report.html").read_text("utf-8"))
    assert [run["label"] for run in data["runs"]] == ["base/results.json", "new/results.json"]
    assert data["comparison"]["rows"][0]["verdict"] == verdict


@pytest.mark.parametrize(("verb", "picks"), [("tune", ["copy, tile: 2"]), ("run", [])])
def test_only_a_search_is_ranked(folder, verb, picks):
    entries = (specialization(seconds=20e-6 / tile, axes={"tile": tile}) for tile in (1, 2))
    report(write(folder / "run.json", *entries, context={"adaptbench": {"command": ["adaptbench", verb]}}))
    (shown,) = data_of((folder / "report.html").read_text("utf-8"))["runs"]
    assert [search["ranked"][0]["name"] for search in shown["searches"]] == picks


@pytest.mark.parametrize(("name", "start"), [("a.HTM", b"<!doc"), ("a.svg", b"<svg"), ("a.SVG.gz", b"<svg")])
def test_the_suffix_says_what_is_written(folder, name, start):
    report(write(folder / "run.json", *(specialization(axes={"n": n}) for n in (1, 2))), "-o", name)
    data = (folder / name).read_bytes()
    assert (gzip.decompress(data) if name.endswith(".gz") else data).startswith(start)


def test_the_page_can_be_piped_and_loads_neither_plotly_nor_cuda():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "adaptbench",
        "report",
        "new/results.json",
        "-o",
        "-",
    ]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert done.stdout.startswith("<!doctype html>") and done.stdout.endswith("</html>\n")
    assert not re.search(r"\| +(plotly|cuda|pynvml)\b", done.stderr)


@pytest.mark.filterwarnings("ignore:.*was edited")
def test_an_edited_file_is_said_to_be(folder):
    file = folder / "new/results.json"
    file.write_text(file.read_text().replace('"checked": true', '"checked": false'))
    result = report(file)
    (notice,) = data_of((folder / "report.html").read_text("utf-8"))["runs"][0]["notices"]
    assert "checksum" in notice["text"] and notice["text"] in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.json"], "missing.json"),
        (["new/results.json", "report.html"], "replace the input"),
        (["new/results.json", "-o", "new/../new/results.json"], "replace the input"),
        (["new/results.json", "-o", "nowhere/report.html"], "does not exist"),
        (["new/results.json", "-o", "n.png"], "not written as .png"),
        (["new/results.json", "-o", "n.pdf.gz"], "not written as .pdf"),
        (["new/results.json", "-o", "n.svg"], "numeric axis"),
        (["base/results.json", "new/results.json", "-o", "n.svg"], "one run"),
        (["new/results.json", "--threshold-percent", "nan"], "--threshold-percent"),
    ],
)
def test_bad_input_touches_nothing(folder, arguments, cause):
    (folder / "report.html").write_text("<code>adaptbench show</code>")
    before = {file: file.read_bytes() for file in folder.rglob("*.*")}
    result = report(*arguments)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert {file: file.read_bytes() for file in folder.rglob("*.*")} == before


def test_a_missing_chart_library_is_named(folder, monkeypatch):
    monkeypatch.setattr(library, "find_spec", lambda name: None)
    result = report("new/results.json")
    assert result.exit_code == 2
    assert "pip install plotly" in result.stderr
    assert not (folder / "report.html").exists()


@pytest.mark.filterwarnings("ignore:.*was edited")
def test_a_warning_does_not_bring_the_file_s_folders_into_the_page(folder):
    file = folder / "new/results.json"
    file.write_text(file.read_text().replace("test-host", "other-host"))
    report(folder / "base/results.json", file)
    data = data_of((folder / "report.html").read_text("utf-8"))
    assert data["runs"][1]["notices"][0]["text"].startswith("new/results.json was edited")
    assert folder.name not in json.dumps(data)


def test_a_files_warning_keeps_its_whole_list_on_the_way_to_the_page(folder):
    files = [f"bench_{n}.py" for n in range(9)]
    write(folder / "mixed.json", specialization(), context={"environment": {"sources": dict.fromkeys(files)}})
    assert report("base/results.json", folder / "mixed.json").exit_code == 0
    data = data_of((folder / "report.html").read_text("utf-8"))
    for sentences in (data["runs"][1]["notices"], data["comparison"]["notes"]):
        assert [one["all"] for one in sentences if "more than one version" in one["text"]] == [files]
