import orjson
import pytest

from adaptbench.reports.html import payload as module
from adaptbench.reports.html.payload import payload
from adaptbench.reports.html.roofline import left_out, rooflines
from adaptbench.reports.html.sweeps import sweeps
from adaptbench.reports.html.values import compact
from tests.support.records import GPU, pooled, run, specialization
from tests.support.report import AGAINST_CEILING


def data(*runs):
    return payload([(str(i), one) for i, one in enumerate(runs)], 1.0)


def dated(date, *entries):
    return run(*entries, context={"general": {"date": date}})


def test_history_is_in_order_of_date_but_two_runs_stay_as_given():
    dates = ("2025-01-02T00:00:00Z", "2025-01-02T01:00:00+02:00", "2025-01-03T00:00:00")
    runs = [dated(date, specialization()) for date in dates]
    assert [one["label"] for one in data(*runs)["runs"]] == ["1", "0", "2"]
    assert [one["label"] for one in data(*runs[:2])["runs"]] == ["0", "1"]
    undated = data(*runs, dated("last week", specialization()))
    assert [one["label"] for one in undated["runs"]] == ["0", "1", "2", "3"]
    assert undated["history"]["by_date"] is False


def test_steps_reach_past_gaps_and_runs_that_are_not_comparable():
    steady = specialization("steady")
    runs = [
        run(steady, specialization("a", 20e-6), specialization("once")),
        run(steady),
        run(steady, specialization("a", 30e-6)),
        run(steady, specialization("a", 5e-6, method={"cache": "hot"})),
        run(steady, specialization("a", 15e-6)),
    ]
    history = data(*runs)["history"]
    stepped, flat = history["series"]
    assert stepped["seconds"] == [20e-6, None, 30e-6, 5e-6, 15e-6]
    assert stepped["steps"] == [
        {"run": 2, "verdict": "slower", "ratio": 1.5},
        {"run": 4, "verdict": "faster", "ratio": 0.5},
    ]
    assert stepped["unjoined"] == [entry["run"] for entry in history["breaks"]] == [3, 4]
    assert (flat["name"], flat["steps"], flat["unjoined"]) == ("steady", [], [])


def test_runs_with_nothing_in_common_get_no_verdict():
    comparison = data(run(specialization("a")), run(specialization("b")))["comparison"]
    assert "in common" in comparison["refusal"]
    assert comparison["rows"] == []


def test_old_runs_of_a_long_history_keep_only_their_times(monkeypatch):
    monkeypatch.setattr(module, "MOST_RESULTS", 3)
    page = data(*(run(specialization()) for _ in range(5)))
    assert ["results" in one for one in page["runs"]] == [False, False, True, True, True]
    assert page["history"]["series"][0]["seconds"] == [20e-6] * 5


def test_size_does_not_follow_the_number_of_samples():
    assert len(orjson.dumps(data(run(specialization(samples=20_000))))) < 6000


def test_a_sweep_is_over_numbers_with_a_line_for_each_other_value():
    entries = [
        specialization(axes={"n": n, "fused": fused, "dtype": "f16"})
        for fused in (False, True)
        for n in (8, "auto", 2.5)
    ]
    (sweep,) = sweeps(run(*entries, specialization("alone", axes={"n": 1})))
    assert (sweep["benchmark"], sweep["axis"]) == ("copy", "n")
    assert sweep["series"] == [
        {"label": "fused: False", "x": [2.5, 8], "results": [2, 0]},
        {"label": "fused: True", "x": [2.5, 8], "results": [5, 3]},
    ]


def test_axes_that_move_together_make_one_line():
    found = sweeps(run(*(specialization(axes={"m": n, "n": 2 * n}) for n in (1, 2, 4))))
    assert [[line["x"] for line in sweep["series"]] for sweep in found] == [[[1, 2, 4]], [[2, 4, 8]]]


def test_the_keys_of_cases_are_axes_whatever_their_type():
    cases = [
        {"model": "7b", "hidden": 4096},
        {"model": "13b", "hidden": 5120},
        {"model": "70b", "hidden": 8192},
    ]
    (sweep,) = sweeps(run(*(specialization(axes=case | {"impl": impl}) for impl in "ab" for case in cases)))
    assert sweep["along"] == ["model"]
    assert [(line["label"], line["x"]) for line in sweep["series"]] == [
        (f"impl: {impl}", [4096, 5120, 8192]) for impl in "ab"
    ]


def test_the_worst_regression_comes_first_in_the_comparison_and_the_history():
    factors = {"gain": 0.9, "small": 1.1, "large gain": 0.2, "steady": 1, "worst": 2, "middle": 1.5}
    before = [run(*(pooled(name) for name in factors)) for _ in range(2)]
    page = data(*before, run(*(pooled(name, 20e-6 * factor) for name, factor in factors.items())))
    for listed in (page["comparison"]["rows"], page["history"]["series"]):
        assert [row["name"] for row in listed] == ["worst", "middle", "small", "large gain", "gain", "steady"]


def test_counted_bytes_place_a_result_on_the_roofline():
    counted = specialization(
        **AGAINST_CEILING | {"bytes_read": None, "bytes_written": None}, bytes_per_second=1e8
    )
    assert rooflines(run(counted))[0]["points"] == [{"position": 0, "intensity": pytest.approx(4)}]


def test_a_file_given_twice_gets_two_labels():
    same = run(specialization())
    assert [one["label"] for one in payload([("a", same)] * 2, 1.0)["runs"]] == ["a", "a (2)"]


def test_each_gpu_has_its_own_roofline_and_an_unknown_ceiling_is_absent():
    other = GPU | {"pci_bus_id": "0000:02:00.0"}
    memory = {"per_second": 1e12, "source": "theoretical", "percent": 5.0}
    ceiling = {"bound": "memory", "percent": 5.0, "memory": memory, "compute": None}
    entries = (
        specialization("copy", bytes_read=100, ceiling=ceiling),
        specialization("axpy", bytes_read=60, bytes_written=40, flops=25),
        specialization("elsewhere", bytes_read=100, flops=25, gpu={"pci_bus_id": other["pci_bus_id"]}),
    )
    both = run(*entries, specialization("bare"), context={"gpus": [GPU, other]})
    assert dict(left_out(both)) == {
        "no FLOPs declared": [0],
        "no known ceiling": [2],
        "no bytes or FLOPs declared": [3],
    }
    assert rooflines(both) == [
        {
            "gpu": "Test GPU (0000:01:00.0)",
            "roofs": [{"name": "memory", "per_second": 1e12, "source": "theoretical"}],
            "points": [{"position": 1, "intensity": 0.25}],
        }
    ]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (
            {"name": "a\n\ud800\u202e", "error": "a\r\nb\x1b"},
            {"name": r"a\n\ud800\u202e", "error": "a\nb\\x1b"},
        ),
        ({"absent": None, "empty": {"inner": None}, "zero": 0}, {"zero": 0}),
        ([1 / 3, float("inf"), None, 2**70, 10**400], [1 / 3, None, None, 2.0**70, None]),
    ],
)
def test_values_are_made_safe(value, expected):
    assert compact(value) == expected
