import pickle

import pytest

from adaptbench.analysis.comparison import compare_runs
from tests.support import records
from tests.support.records import specialization


def test_a_result_gives_its_figures():
    warning = {"code": "drift", "message": "It moved."}
    (result,) = records.run(specialization("copy", 2e-6, axes={"n": 4}, items=4, warnings=[warning]))
    assert (result.name, result.meta, result.device) == ("copy, n: 4", {"algo": "copy", "n": 4}, "gpu")
    assert (result.seconds, result.statistic) == (2e-6, "median")
    assert result.ci95 == pytest.approx((1.998e-6, 2.002e-6))
    assert (result.items_per_second, result.bytes_per_second) == (2e6, None)
    assert [(w.code, w.message) for w in result.warnings] == [("drift", "It moved.")]
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_run_is_a_sequence_with_lookup_by_name():
    run = records.run(
        specialization("copy"), specialization("scan"), failures=[records.failure()], skipped=[records.skip()]
    )
    assert [result.name for result in run] == ["copy", "scan"]
    assert run["scan"] is run[1] is run[-1] is run[1:][0]
    assert "copy" in run and run[0] in run and "broken" not in run
    assert (run.complete, run.source, run.warnings) == (True, "adaptbench", [])
    for name, cause in {"cpy": "Did you mean copy", "broken": "it broke", "unsupported": "sm_100"}.items():
        with pytest.raises(KeyError, match=cause):
            run[name]


def test_speedup_needs_a_measured_baseline_on_the_same_clock():
    run = records.run(
        specialization("blas", 6e-6, baseline="blas"),
        specialization("mine", 2e-6, baseline="blas"),
        specialization("orphan", baseline="gone"),
        specialization("host", device="cpu", baseline="blas"),
        specialization("nothing", 0.0, baseline="blas"),
    )
    assert [run.speedup(result) for result in run] == [1, pytest.approx(3), None, None, None]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_rows_make_a_data_frame(library):
    run = records.run(
        specialization("a", 1e-6, axes={"n": 1, "tile": 64, "device": "x"}, items=8),
        specialization("b", 2e-6, axes={"n": 2.5, "tile": "auto"}, device="cpu"),
    )
    frame = pytest.importorskip(library).DataFrame(run.rows())
    assert list(frame["seconds"]) == [1e-6, 2e-6]
    assert list(frame["n"]) == [1.0, 2.5]
    assert list(frame["tile"]) == ["64", "auto"]
    assert list(frame["device"]) == ["gpu", "cpu"]
    assert frame["axis_device"][0] == "x"


def test_polars_takes_a_column_that_is_empty_for_many_rows():
    early = [specialization("a", axes={"n": n}, samples=10) for n in range(150)]
    run = records.run(*early, specialization("b", 1e-6, axes={"dtype": "half"}, items=8))
    frame = pytest.importorskip("polars").DataFrame(run.rows(), infer_schema_length=None)
    assert frame.filter(frame["algo"] == "b").select("dtype", "items_per_second").row(0) == ("half", 8e6)


def test_a_speedup_has_the_interval_that_compare_would_give():
    old, new = (records.pooled(name, secs, baseline="old") for name, secs in (("old", 6e-6), ("new", 2e-6)))
    run = records.run(old, new, specialization("alone"))
    (pair,) = compare_runs(records.run(new), records.run(old | {"name": "new"})).pairs
    assert pair.ci95[0] < 3 < pair.ci95[1]
    assert [run.speedup_ci95(result) for result in run] == [None, pair.ci95, None]
    ends = [(row["speedup_ci95_low"], row["speedup_ci95_high"]) for row in run.rows()]
    assert ends == [(None, None), pair.ci95, (None, None)]
