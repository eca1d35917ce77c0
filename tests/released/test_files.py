"""Files that the release wrote open whole, and today's files are still in its format."""

import csv
import json
import warnings

import jsonschema
import pytest

import adaptbench as ab
from tests.released.program import DATA, PACKAGE, adaptbench, add_suite, pytest_in, read, unpack

NAMES = sorted(file.name.removesuffix(".json.gz") for file in DATA.glob("*.json.gz"))
KINDS = ("specializations", "failures", "skipped")


def written(file):
    """Every measured entry that is on disk, in the file or in its journal."""
    journal = file.with_suffix(".json.journal")
    lines = journal.read_text("utf-8").splitlines() if journal.exists() else []
    return read(file)["specializations"] + [json.loads(line.partition(" ")[2])["entry"] for line in lines]


def load(file):
    with warnings.catch_warnings(action="error"):
        run = ab.load(file)
    assert run.warnings == []
    return run


def holds(now, was):
    """Whether `now` is `was`, with at most keys added."""
    if isinstance(was, dict):
        return isinstance(now, dict) and all(key in now and holds(now[key], was[key]) for key in was)
    if isinstance(was, list):
        return isinstance(now, list) and len(now) == len(was) and all(map(holds, now, was))
    return now == was


def assert_in_both_formats(document):
    for schema in (DATA / "schema.json", PACKAGE / "record/schema.json"):
        jsonschema.Draft202012Validator(read(schema)).validate(document)


@pytest.mark.parametrize("name", NAMES)
def test_a_file_opens_whole(name, tmp_path):
    file = unpack(name, tmp_path)
    document, entries = read(file), written(file)
    assert holds(load(DATA / f"{name}.json.gz").record, document)
    assert_in_both_formats(document)

    run = load(file)
    assert entries and holds([result.record for result in run], entries)
    for result in run:
        assert {"host_secs", "calibrated"} <= result.record.keys() and "gap_secs" in result.record["calls"]
        if repeats := result.record["repeats"]:
            assert sum(map(len, repeats["round_medians_secs"])) == repeats["rounds"] >= repeats["processes"]
    assert "adaptive_settings" in run.context and all("calibration" in gpu for gpu in run.context["gpus"])
    assert (run.source, run.complete) == ("adaptbench", document["summary"]["complete"])
    assert (run.failures, run.skipped) == (document["failures"], document["skipped"])
    for result, row, entry in zip(run, run.rows(), entries, strict=True):
        assert run[entry["name"]] == result
        assert result.seconds == row["seconds"] == entry["time_secs"]["median"]
        assert result.ci95 == tuple(entry["time_secs"]["ci95"])
        assert (result.meta, result.device) == (entry["meta"], entry["device"])
        assert [warning.code for warning in result.warnings] == [w["code"] for w in entry["warnings"]]


@pytest.mark.parametrize("name", NAMES)
def test_every_command_takes_a_file(name, tmp_path):
    file = unpack(name, tmp_path)
    entries = written(file)
    names = [entry["name"] for entry in entries]

    shown = adaptbench(tmp_path, "show", file)
    assert all(entry["meta"]["algo"] in shown for entry in entries)

    run = ab.load(file)
    code = 0 if run.complete and not run.failures else 3
    compared = json.loads(adaptbench(tmp_path, "compare", file, file, "--json-out", "-", expect=code))[
        "comparisons"
    ]
    assert {pair["name"]: pair["ratio"] for pair in compared} == dict.fromkeys(names, 1)

    table = adaptbench(tmp_path, "export", file, "--format", "csv")
    exported = [(row["name"], float(row["seconds"])) for row in csv.DictReader(table.splitlines())]
    assert exported == [(entry["name"], entry["time_secs"]["median"]) for entry in entries]

    adaptbench(tmp_path, "report", file, "-o", "report.html")
    assert entries[-1]["meta"]["algo"] in (tmp_path / "report.html").read_text("utf-8")

    adaptbench(tmp_path, "merge", file, "-o", "again.json")
    again = load(tmp_path / "again.json").record
    was = read(file)
    assert holds(again["specializations"], entries)
    assert all(holds(again[kind], was[kind]) for kind in ("failures", "skipped"))
    for part in ("custom_settings", "gpus", "clock_lock", "environment"):
        assert holds(again["context"][part], was["context"][part]), part
    assert_in_both_formats(again)


@pytest.mark.parametrize("format", ["bencher", "gbench", "github", "markdown", "openmetrics"])
def test_every_export_format(format, tmp_path):
    assert "total" in adaptbench(tmp_path, "export", DATA / "host.json.gz", "--format", format)


def test_an_edit_is_seen_though_loading_adds_keys(tmp_path):
    document = read(unpack("repeat", tmp_path))
    document["specializations"][0]["loop_secs"] = None
    (tmp_path / "edited.json").write_text(json.dumps(document))
    with pytest.warns(UserWarning, match="was edited"):
        assert ab.load(tmp_path / "edited.json").edited


def test_a_search_keeps_its_picks():
    searches = ab.Tuning.from_run(load(DATA / "65dc3a2_tune.json.gz"))
    assert [(found.shape, list(found.best)) for found in searches] == [
        ({"n": n}, ["impl"]) for n in (10, 1000)
    ]


def test_shards_merge_as_they_did(tmp_path):
    adaptbench(tmp_path, "merge", DATA / "shard_2.json.gz", DATA / "shard_1.json.gz", "-o", "today.json")
    today, was = load(tmp_path / "today.json").record, read(unpack("merged", tmp_path))
    assert all(holds(today[part], was[part]) for part in (*KINDS, "summary"))


def test_a_released_shard_merges_with_todays(tmp_path):
    add_suite(tmp_path)
    words = "run bench_frozen.py --tag small --launches 20 --filter total --shard 2/2 --repeat 1"
    adaptbench(tmp_path, *words.split())
    adaptbench(tmp_path, "merge", DATA / "shard_1.json.gz", "results.json", "-o", "both.json")
    both = load(tmp_path / "both.json")
    assert (len(both), both.complete) == (4, True)


def test_a_killed_run_resumes(tmp_path):
    add_suite(tmp_path)
    file = unpack("cut_short", tmp_path)
    was, entries = read(file), written(file)
    assert len(was["specializations"]) < len(entries) == 105

    adaptbench(
        tmp_path, *f"run bench_frozen.py --tag long --repeat 1 --json-out {file.name} --resume".split()
    )
    run = load(file)
    assert (len(run), run.complete) == (110, True)
    assert holds(run.record["specializations"][:105], entries)
    assert run.context["adaptbench"]["run_id"] == was["context"]["adaptbench"]["run_id"]
    assert not file.with_suffix(".json.journal").exists()
    assert_in_both_formats(read(file))


@pytest.mark.parametrize("flags", ["--output-batches", "--repeat 2"])
def test_todays_files_are_in_the_released_format(flags, tmp_path):
    add_suite(tmp_path)
    adaptbench(
        tmp_path, "run", "bench_frozen.py", "--tag", "small", "--launches", "20", *flags.split(), expect=1
    )
    document = read(tmp_path / "results.json")
    assert [len(document[kind]) for kind in KINDS] == [5, 1, 1]
    assert_in_both_formats(document)


def test_todays_pytest_files_are_in_the_released_format(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "def test_it(adaptbench): adaptbench(list, device='cpu', launches=3)"
    )
    pytest_in(tmp_path, "--adaptbench-json", "results.json")
    assert_in_both_formats(read(tmp_path / "results.json"))
