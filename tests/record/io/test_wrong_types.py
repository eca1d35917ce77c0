"""Whatever is wrong in a file, it is refused on the way in or it passes through every command."""

import copy
import json
import random

import pytest

import adaptbench as ab
from adaptbench.analysis.comparison import compare_runs
from adaptbench.record.io.merge import merge
from adaptbench.reports.comparison import json as comparison_json
from adaptbench.reports.comparison import markdown as comparison_markdown
from adaptbench.reports.comparison import terminal
from adaptbench.reports.exporters import bencher, csv, gbench, github, markdown, openmetrics
from adaptbench.reports.terminal.screen import Screen
from tests.support import foreign, records

GONE = object()
WRONG = [
    GONE,
    None,
    True,
    0,
    -1,
    0.5,
    1e-320,
    1e59,
    1e308,
    1 << 63,
    "",
    "x\n",
    "inf",
    [],
    [None],
    {},
    {"a": 1},
]
FILES = {
    "adaptbench": records.document(
        records.specialization(items=4, samples=2, repeats={"processes": 2, "medians_secs": [2e-5, 2.1e-5]}),
        records.specialization("host", device="cpu", samples=2, baseline="host"),
        failures=[records.failure()],
        context={
            "settings": {"shard": "1/2"},
            "clock_lock": {"requested": "max", "sm_clock_mhz": 1980, "held": True},
        },
    ),
    "primbench": foreign.primbench("4.0.0", batches=[{"batch_ms": 1, "iterations_ms": [1]}]),
    "nvbench": foreign.nvbench(
        foreign.nvbench_state(
            {"nv/cold/time/gpu/mean": 1e-6, "nv/cold/time/gpu/stdev/relative": 0.1, "nv/cold/sample_size": 9},
            axes={"n": ("int64", 4)},
        )
    ),
    "gbench": json.loads((records.DATA / "gbench.json").read_text()),
}


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key)
        yield from places(item, (*path, key))


def spoiled(file, path, wrong):
    parent = file = copy.deepcopy(file)
    for key in path[:-1]:
        parent = parent[key]
    if wrong is GONE:
        del parent[path[-1]]
    else:
        parent[path[-1]] = wrong
    return file


def use(run, original):
    for base, new in ((original, run), (run, original), (run, run)):
        comparison = compare_runs(base, new, force=True)
        json.loads(comparison_json.export(comparison))
        comparison_markdown.export(comparison)
        list(terminal.lines(comparison, Screen()))
    repr(run), run._repr_html_(), [repr(result) for result in run]
    gbench.export(run, repetitions=True)
    for exporter in (bencher, csv, gbench, markdown, openmetrics, github):
        exporter.export(run)
    merge([("a", run)], [])


@pytest.mark.filterwarnings("ignore:.*was edited")
@pytest.mark.parametrize("tool", FILES)
def test_no_wrong_value_gets_past_with_a_traceback(tmp_path, tool):
    original = ab.load(foreign.save(tmp_path / "good.json", FILES[tool]))
    cases = [(path, wrong) for path in places(FILES[tool]) for wrong in WRONG]
    refused = 0
    for path, wrong in random.Random(0).sample(cases, 250):
        try:
            use(ab.load(foreign.save(tmp_path / "bad.json", spoiled(FILES[tool], path, wrong))), original)
        except ab.UsageError as error:
            refused += str(error).startswith("Cannot read")
    assert 25 < refused < 250
