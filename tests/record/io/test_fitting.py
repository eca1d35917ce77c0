"""Whatever we write, we can open."""

from pathlib import Path

import pytest

import adaptbench as ab
from adaptbench.errors import UsageError
from adaptbench.experiment.saved import open_run
from adaptbench.record.io import decode, fitting, parse
from adaptbench.record.io.document import Document, encode
from adaptbench.record.io.encode import dumps
from adaptbench.record.io.merge import merge
from adaptbench.suite.axes import SWEEP_LIMIT
from tests.support import records


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def large(name, index=0, make=records.specialization):
    """With samples that count up, so that a selection shows where it was taken."""
    entry = make(name)
    timeline = {"at_secs": [0.5] * 200, "time_secs": [2e-5] * 200, "samples": [10] * 200, "window": 10}
    timeline |= dict.fromkeys(("temp_celsius", "sm_clock_mhz", "power_watts"))
    return entry | {
        "index": index,
        "raw_samples_secs": [at / 1e6 for at in range(2000)],
        "timeline": timeline,
    }


def by_run(entries):
    document = Document(4)
    for entry in entries:
        document.add("specializations", entry)
    return document.encode(records.document(*entries)["context"], complete=True, host_secs=1)


def by_merge(entries):
    files = [str(records.write(Path(f"{entry['name']}.json"), entry | {"index": 0})) for entry in entries]
    inputs = [(file, open_run(file, "text")) for file in files]
    return lambda: encode(merge(inputs, ["adaptbench", "merge"]).run.record, 4)


def figures(entry):
    return {
        key: value for key, value in entry.items() if key not in ("raw_samples_secs", "timeline", "batches")
    }


@pytest.mark.parametrize("writer", [lambda entries: lambda: by_run(entries), by_merge])
@pytest.mark.parametrize(
    ("module", "limit", "value", "samples"),
    [
        (decode, "MAX_BYTES", 150_000, 2000),
        (decode, "MAX_BYTES", 40_000, 500),
        (parse, "MAX_VALUES", 2500, 250),
        (parse, "MAX_VALUES", 530, 0),
    ],
)
def test_a_run_past_a_limit_loses_samples_evenly_and_no_figure(
    writer, module, limit, value, samples, monkeypatch, capsys
):
    entries = [large(name, index) for index, name in enumerate("abcd")]
    write = writer(entries)
    monkeypatch.setattr(module, limit, value)
    Path("out.json").write_bytes(b"".join(write()))
    run = ab.load("out.json")
    assert [figures(result.record) for result in run] == list(map(figures, entries))
    assert run.context["adaptbench"]["checksum"] == records.checksum(run.record)
    for result in run:
        raw, timeline = result.record["raw_samples_secs"], result.record["timeline"]
        assert [round(secs * 1e6) * samples // 2000 for secs in raw] == list(range(samples))
        assert sum(timeline["samples"]) == sum(
            secs * 1e6 > 1999.5 - 10 * len(timeline["samples"]) for secs in raw
        )
    assert capsys.readouterr().err.count("small enough to open") == 1


def test_long_errors_keep_their_ends(monkeypatch):
    monkeypatch.setattr(decode, "MAX_BYTES", 10_000)
    run = records.document(failures=[records.failure(error=f"first {'x' * 20_000} last")])
    Path("out.json").write_bytes(b"".join(encode(run, 4)))
    error = ab.load("out.json").failures[0]["error"]
    assert error.startswith("first") and error.endswith("last") and "[...]" in error


def test_what_cannot_fit_is_not_written(monkeypatch):
    monkeypatch.setattr(parse, "MAX_CONTAINERS", 30)
    with pytest.raises(UsageError, match="too large for one file"):
        by_run([large("a"), large("b", 1)])


def test_the_figures_of_the_largest_sweep_fit():
    kernel = {
        "name": "k" * 300,
        "launches_per_call": 1.0,
        "time_secs": 1e-5 / 3,
        "grid": [1] * 3,
        "block": [1] * 3,
    }
    kernel |= dict.fromkeys(
        ("registers_per_thread", "shared_bytes", "local_bytes", "occupancy_percent"), 1024
    )
    entry = large("a", make=records.pooled) | {"kernels": [kernel] * 12}
    assert fitting.fits([fitting.size_of(dumps(fitting.thinned(entry, 0)))] * SWEEP_LIMIT)
