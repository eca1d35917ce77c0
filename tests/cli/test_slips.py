"""A forgotten or mistaken output name destroys nothing, in any command."""

import csv
import gzip
import io
import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

import adaptbench as ab
from adaptbench.cli.app import app
from adaptbench.experiment.journal import Journal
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


@pytest.mark.parametrize("line", [*SAVE_A_RUN, *OTHERS])
def test_no_output_overwrites_code_or_data(line):
    Path(".git").mkdir()
    Path("link.json").symlink_to("kernel.cuh")
    for name, contents, words in (
        ("kernel.cuh", b"// mine", "source code"),
        ("link.json", b"// mine", "source code"),
        ("pyproject.toml", b"", "source code"),
        (".git/HEAD", b"ref: refs/heads/main", "git's own"),
        ("weights.npy", b"\x93NUMPY\1\0", "a binary file"),
        ("r.json.journal", b"0 {}", "unfinished run"),
    ):
        Path(name).write_bytes(contents)
        assert_refused(line.format(name), name, words)


@pytest.mark.parametrize("line", OTHERS)
def test_only_a_run_replaces_results_however_they_were_saved(line):
    text = Path("b.json").read_text()
    Path("packed").write_bytes(gzip.compress(text.encode("utf-16")))
    Path("newer").write_text(text.replace('"format_version": 1', '"format_version": 2'))
    shutil.copy(records.DATA / "gbench.json", "theirs")
    for name in ("b.json", "packed", "newer", "theirs"):
        assert_refused(line.format(name), name, "a results file")


@pytest.mark.parametrize("line", [line for line in (*SAVE_A_RUN, *OTHERS) if not line.startswith("diff")])
def test_an_output_replaces_its_earlier_self_and_is_packed_as_its_name_says(line):
    Path("out.gz").touch()
    for _ in range(2):
        assert cli(line.format("out.gz")).exit_code == 0
        assert gzip.decompress(Path("out.gz").read_bytes()).endswith(b"\n")
    assert "ends in .gz" in cli(line.format("out.xz")).stderr and not Path("out.xz").exists()


@pytest.mark.parametrize("line", [*SAVE_A_RUN, *OTHERS])
def test_no_output_replaces_what_a_run_is_writing(line):
    with closing(Journal(Path("b.json"))):
        assert_refused(line.format("b.json"), "b.json", "Another run is writing")


def test_an_empty_run_is_saved_only_where_it_replaces_no_results():
    empty, before = ab.load(records.write(Path("empty.json"))), Path("a.json").read_bytes()
    assert not Output("a.json").save(empty, 2) and Path("a.json").read_bytes() == before
    assert Output("new.json").save(empty, 2) and len(ab.load("new.json")) == 0


def test_merge_with_the_output_s_name_forgotten():
    shutil.copy("a.json", "a-again.json")
    assert cli("merge shard-1.json shard-2.json -o most.json").exit_code == 0
    for words in (
        "shard-1.json shard-2.json shard-3.json",
        "a.json b.json c.json",
        "a.json a-again.json",
        "most.json shard-3.json",
        "most.json shard-1.json",
        "a.json shard-1.json shard-2.json shard-3.json",
    ):
        assert_refused(f"merge -o {words}", words.split()[0], "not among the inputs")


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


@pytest.mark.parametrize("table", ["r.csv", "r.csv.gz"])
def test_a_dry_run_leaves_measurements_as_they_are(table):
    line = f"run bench_it.py --csv-out {table}"
    for _ in range(2):
        assert f"Wrote results.json and {table}" in cli(f"{line} --dry").stderr
    assert cli(line).exit_code == 0
    assert len(ab.load("results.json")) == 1
    before = [Path(name).read_bytes() for name in ("results.json", table)]
    dry = cli(f"{line} --dry")
    assert dry.exit_code == 0 and "results.json holds an earlier run" in dry.stderr
    assert "Wrote" not in dry.stderr and "1 specialization would be measured" in dry.stderr
    assert [Path(name).read_bytes() for name in ("results.json", table)] == before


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
