import pytest

import adaptbench as ab
from tests.support import foreign, records


@pytest.fixture
def load(tmp_path):
    return lambda *rows: ab.load(foreign.save(tmp_path / "g.json", foreign.gbench(*rows)))


def test_a_real_file_with_repetitions_complexity_and_an_error():
    run = ab.load(records.DATA / "gbench.json")
    assert [(result.name, result.device) for result in run] == [
        ("total/n:64", "cpu"),
        ("total/n:4096", "cpu"),
        ("manual/8/2/iterations:5/manual_time", None),
    ]
    # The file's own aggregates say the same.
    assert (run[0].seconds, run[0].statistic) == (pytest.approx(0.48149466793382e-6), "median")
    assert run[0].noise_percent == pytest.approx(4.278740625)
    assert (run[0].meta, run[2].meta) == (
        {"algo": "total", "n": 64},
        {"algo": "manual", "arg0": 8, "arg1": 2},
    )
    assert [(entry["name"], entry["error"]) for entry in run.failures] == [("broken", "no input")]


@pytest.mark.parametrize(("unit", "secs"), [("ns", 2e-9), ("us", 2e-6), ("ms", 2e-3), ("s", 2)])
def test_one_row_is_a_mean_with_no_noise(load, unit, secs):
    (result,) = load({"name": "a", "real_time": 2, "time_unit": unit})
    assert (result.seconds, result.statistic, result.noise_percent) == (secs, "mean", None)


def test_aggregates_alone(load):
    times = {"mean": 10, "median": 9, "stddev": 1, "cv": float("nan")}
    rows = (
        {"name": f"a_{k}", "run_type": "aggregate", "aggregate_name": k, "real_time": t}
        for k, t in times.items()
    )
    (result,) = load(*rows)
    assert (result.name, result.seconds, result.noise_percent) == (
        "a",
        pytest.approx(9e-9),
        pytest.approx(10),
    )


@pytest.mark.parametrize("unnamed", [{}, {"aggregate_name": None}, {"aggregate_name": ""}])
def test_aggregates_with_no_aggregate_name(load, unnamed):
    times = {"BM_copy/64": 1, "plain": 2, "a_mean": 4, "a_median": 3, "a_p99": 9}
    rows = (
        {"name": name, "run_type": "aggregate", "real_time": t, "time_unit": "s"} for name, t in times.items()
    )
    run = load(*(row | unnamed for row in rows))
    assert {result.name: result.seconds for result in run} == {"BM_copy/64": 1, "plain": 2, "a": 3}
    assert run.skipped == []


def test_aggregates_known_by_name_only_and_skips(load):
    rows = [("a", 1), ("a", 3), ("a_mean", 2), ("a_stddev", 1.4), ("rolling_mean", 5)]
    run = load(*({"name": name, "real_time": time} for name, time in rows), {"name": "s", "skipped": True})
    assert [result.name for result in run] == ["a", "rolling_mean"]
    assert [entry["name"] for entry in run.skipped] == ["s"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"real_time": 1, "time_unit": "min"}, "time_unit, invalid enum value 'min'"),
        ({"real_time": 1, "run_type": "Aggregate"}, "run_type, invalid enum value 'Aggregate'"),
        ({}, "real_time is missing"),
    ],
)
def test_refusals(load, row, cause):
    with pytest.raises(ab.UsageError, match=cause):
        load({"name": "a"} | row)
