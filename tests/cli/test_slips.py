"""A forgotten or mistaken output name destroys nothing, in any command."""

import csv
import gzip
import io
import json
import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import adaptbench as ab
from adaptbench.cli.app import app
from adaptbench.record.io.output import Output
from tests.support import records
from tests.support.records import specialization

SAVE_A_RUN = [
    "run bench_it.py --json-out {}",
    "diff main --base-out {}",
    "diff main --new-out {}",
    "merge a.json -o {}",
]
OTHERS = [
    "run bench_it.py --csv-out {}",
    "export a.json --format gbench -o {}",
    "report a.json -o {}",
    "compare a.json a.json --json-out {}",
    "compare a.json a.json --markdown-out {}",
    "diff main --json-out {}",
    "diff main --markdown-out {}",
    "doctor --json-out {}",
]


def cli(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def shard(number):
    entry = specialization(f"k{number}", index=number)
    records.write(Path(f"shard-{number}.json"), entry, context={"settings": {"shard": f"{number}/3"}})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bench_it.py").write_text(
        "import adaptbench as ab\n@ab.benchmark(device='cpu', launches=4)\ndef it(state): state.run(list)\n"
    )
    for name in "abc":
        records.write(tmp_path / f"{name}.json", specialization(name))
    for number in (1, 2, 3):
        shard(number)


def assert_refused(line, victim, words):
    before = Path(victim).read_bytes()
    result = cli(line)
    assert (result.exit_code, words in result.stderr) == (2, True), result.output
    assert Path(victim).read_bytes() == before


def kept(result, name):
    """Where the command said that the earlier file went."""
    (place,) = re.findall(rf"The earlier {re.escape(name)} is kept as (.*)\.\n", result.stderr)
    return Path(place)


@pytest.mark.parametrize("line", [*SAVE_A_RUN, *OTHERS])
def test_no_output_overwrites_code(line):
    Path("link.json").symlink_to("kernel.cuh")
    for name in ("kernel.cuh", "link.json", "pyproject.toml"):
        Path(name).write_text("# mine")
        assert_refused(line.format(name), name, "source code")


@pytest.mark.parametrize("line", [line for line in OTHERS if "a.json" in line])
def test_no_output_replaces_its_input(line):
    assert_refused(line.format("./a.json"), "a.json", "replace the input a.json")


@pytest.mark.parametrize("line", [line for line in (*SAVE_A_RUN, *OTHERS) if not line.startswith("diff")])
def test_every_output_keeps_what_it_replaces_and_says_where(line):
    Path("README").write_text("mine")
    result = cli(line.format("README"))
    assert result.exit_code == 0 and Path("README").read_text() != "mine"
    assert kept(result, "README").read_text() == "mine"


def test_a_default_output_replaces_only_a_file_of_ours():
    Path("bench_it.py").write_text("open('imported', 'w')")
    shutil.copy(records.DATA / "gbench.json", "results.json")
    Path("report.html").write_text("<html>pytest's report")
    assert_refused("run bench_it.py", "results.json", "adaptbench did not write")
    assert_refused("report a.json", "report.html", "adaptbench did not write")
    assert not Path("imported").exists()
    assert kept(cli("report a.json -o report.html"), "report.html").read_text() == "<html>pytest's report"
    assert "adaptbench show" in kept(cli("report a.json"), "report.html").read_text()


@pytest.mark.parametrize("line", [line for line in (*SAVE_A_RUN, *OTHERS) if not line.startswith("diff")])
def test_an_output_replaces_its_earlier_self_and_is_packed_as_its_name_says(line):
    Path("out.gz").touch()
    for _ in range(2):
        assert cli(line.format("out.gz")).exit_code == 0
        assert gzip.decompress(Path("out.gz").read_bytes()).endswith(b"\n")
    assert "ends in .gz" in cli(line.format("out.xz")).stderr and not Path("out.xz").exists()


@pytest.mark.parametrize("line", [*SAVE_A_RUN, *OTHERS])
def test_no_output_replaces_what_a_run_is_writing(line):
    with Output("b.json").locked():
        assert_refused(line.format("b.json"), "b.json", "Another run is writing")


def test_a_merge_that_lacks_a_shard_keeps_the_whole_run():
    assert cli("merge shard-1.json shard-2.json shard-3.json -o all.json").exit_code == 0
    assert len(ab.load(kept(cli("merge shard-1.json -o all.json"), "all.json"))) == 3


def test_merge_replaces_an_earlier_whole_or_one_of_its_inputs():
    records.write(Path("both.json"), specialization("a"), specialization("b"))
    records.write(Path("c.json"), specialization("k1"), specialization("k2"))
    Path("shard-1.json").rename("shard-1-again.json")
    shard(1)
    for words, count in (
        ("c.json shard-1.json shard-2.json", 2),
        ("c.json shard-1.json shard-2.json", 2),
        ("c.json shard-1-again.json", 1),
        ("c.json ./c.json shard-2.json shard-3.json", 3),
        ("both.json b.json a.json", 2),
    ):
        assert cli(f"merge -o {words}").exit_code == 0
        run = ab.load(words.split()[0])
        assert len(run) == count and all(result.record["raw_samples_secs"] for result in run)


def test_a_run_keeps_the_last_one_once_unless_it_resumes_it():
    line = "run bench_it.py --in-process --csv-out r.csv"
    records.write(Path("results.json"), specialization("earlier"))
    assert "earlier" in ab.load(kept(cli(line), "results.json"))
    dry = cli(f"{line} --dry")
    assert "it" in ab.load(kept(dry, "results.json")) and kept(dry, "r.csv").read_text().count("\n") == 2
    shutil.copy(kept(dry, "results.json"), "results.json")
    run = ab.load("results.json").record
    Path("results.json").write_text(
        json.dumps(records.sealed(records.patched(run, {"summary": {"complete": False}})))
    )
    resumed = cli(f"{line} --resume")
    assert resumed.exit_code == 0 and "The earlier results.json" not in resumed.stderr
    assert [path.name for path in Path().glob(".*")] == [".adaptbench"] and not list(Path().glob("*.journal"))


def test_tune_in_a_script_keeps_the_earlier_file(capsys):
    ab.tune(lambda n: list, {"n": [1]}, device="cpu", json_out="a.json", progress=False, budget_secs=0.1)
    place = ".adaptbench/history/complete/1/a.json"
    assert place in capsys.readouterr().err and "a" in ab.load(place)


def test_memory_that_runs_out_after_the_reading_is_said_too(monkeypatch):
    monkeypatch.setattr("adaptbench.reports.exporters.csv.export", lambda run: bytes(1 << 62))
    Path("out.csv").write_text("earlier")
    assert_refused("export a.json --format csv -o out.csv", "out.csv", "Memory ran out")


def test_primbench_s_scripts_get_a_number_in_every_cell():
    timed_out = specialization("one, batch", noise_timeout=True, noise_percent=None)
    records.write(Path("r.json"), timed_out, specialization("copy", 1.0, bytes_per_second=2.0**30))
    bare, copy = csv.DictReader(io.StringIO(cli("export r.json --format primbench").stdout))
    assert bare == dict.fromkeys(bare, "0") | {"name": "one, batch", "noise_timeout": "1"}
    assert list(copy)[1:4] == ["name", "bytes_per_second", "gib_per_second"] and len(copy) == 7
    assert json.loads(copy["gib_per_second"]) == 1
