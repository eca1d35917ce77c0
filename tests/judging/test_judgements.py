"""From a judged run's record to its rows, its table and its trace lines."""

import json

import pytest

from adaptbench.analysis.judgements import judgements
from adaptbench.errors import UsageError
from adaptbench.experiment.history import marked_unfinished
from adaptbench.reports.exporters import flashinfer
from adaptbench.reports.terminal import judged
from adaptbench.reports.terminal.screen import Screen, as_text
from tests.support import records

WORKLOADS = {"n=1": {"uuid": "one"}, "n=2": {"uuid": "two"}}
PROBLEM = {"name": "p", "format": "trace", "workloads": WORKLOADS, "solutions": {"quick": "quick_v2"}}
NVCC = "RuntimeError: Error building 'k': [1/2] nvcc -c k.cu\n/a/k.cu(7): error: \x1b[2J is undefined\n"


def timed(name, *microseconds):
    return [
        records.specialization(
            "p",
            us * 1e-6,
            axes={"candidate": name, "workload": label},
            baseline=records.name_of("p", {"candidate": "reference", "workload": label}),
            relative_error=2e-7,
            recorded={} if name == "reference" else {"own_kernels_percent": 80.0},
        )
        for label, us in zip(WORKLOADS, microseconds, strict=False)
    ]


def failed(name, error, fault):
    own = records.failure(
        "p", error, axes={"candidate": name, "workload": "n=2"}, traceback=None, fault=fault
    )
    return [own, records.failure("p", "It is out.", axes={"candidate": name, "workload": "n=1"})]


@pytest.fixture(scope="module")
def run():
    return records.run(
        *timed("reference", 100, 400),
        *timed("steady", 50, 200),
        *timed("quick", 50, 50),
        *timed("twin", 50.2, 50.2),
        *timed("half_done", 1),
        *map(marked_unfinished, timed("interrupted", 1, 1)),
        failures=[
            *failed("cheat", "It is off. The largest error is 0.5.\nMore.", "values"),
            *failed("typo", NVCC, "build"),
        ],
        context={"problem": PROBLEM},
    )


def test_the_best_comes_first_by_the_geometric_mean_and_nothing_unfinished_is_ranked(run):
    found = judgements(run)

    assert [(each.name, each.status) for each in found] == [
        *((name, "ok") for name in ("quick", "twin", "steady", "reference")),
        *((name, "unfinished") for name in ("half_done", "interrupted")),
        ("cheat", "wrong"),
        ("typo", "failed"),
    ]
    quick = found[0]
    assert quick.speedup == pytest.approx(4) and quick.ci95[0] < 4 < quick.ci95[1]
    assert [each.name for each in found if each.is_tied] == ["twin"]
    assert found[-2].reason == "At n=2: It is off. The largest error is 0.5."
    assert found[-1].reason.startswith("k.cu(7): error:") and "nvcc -c" in found[-1].details


def test_the_table_has_one_line_for_each_and_keeps_users_text_as_text(run):
    lines = as_text(judged.lines(run, Screen(80, interactive=True)))

    assert lines[2].split()[:3] == ["quick", "ok", "4.00×"] and lines[2].endswith("80%")
    assert lines[3].endswith("tied") and "\\x1b[2J" in lines[9] and max(map(len, lines)) <= 80
    assert " ".join(lines[11:]).endswith("The fastest is quick, tied with twin.")


@pytest.mark.parametrize(("length", "rows"), [(24, 1), (70, 2)])
def test_a_long_name_takes_the_place_of_columns_and_then_a_line_of_its_own(run, length, rows):
    run = type(run)(json.loads(json.dumps(run.record).replace('"quick"', f'"{"q" * length}"')))
    lines = as_text(judged.lines(run, Screen(80, interactive=True), "r.json"))

    assert max(map(len, lines)) <= 80 and lines[2].startswith("q" * length) and "4.00×" in lines[1 + rows]
    assert any(line.startswith("No room for") for line in lines) == (rows == 1)
    assert "adaptbench show r.json --flat gives each failure in full." in lines


def test_trace_lines_have_the_blocks_that_each_status_demands(run):
    lines = list(map(json.loads, flashinfer.export(run).splitlines()))

    found = {(line["solution"], line["workload"]["uuid"]): line["evaluation"] for line in lines}
    assert found["quick_v2", "two"]["performance"] == pytest.approx(
        {"latency_ms": 0.05, "reference_latency_ms": 0.4, "speedup_factor": 8}
    )
    assert {(e["status"], "correctness" in e, "performance" in e) for e in found.values()} == {
        ("PASSED", True, True),
        ("INCORRECT_NUMERICAL", True, False),
        ("COMPILE_ERROR", False, False),
    }
    assert found["cheat", "two"]["correctness"] == {"max_absolute_error": 0.5}
    assert not {("cheat", "one"), ("interrupted", "one"), ("reference", "one")} & found.keys()
    with pytest.raises(UsageError, match="come from adaptbench judge"):
        flashinfer.export(records.run(records.specialization()))


def test_a_far_slower_candidate_is_not_tied_for_want_of_an_interval(run, monkeypatch):
    monkeypatch.setattr("adaptbench.analysis.judgements.speedup_interval", lambda *_: None)

    assert [each.name for each in judgements(run) if each.is_tied] == ["twin"]
