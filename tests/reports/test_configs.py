"""What is shipped of a saved search: the picks, and the one configuration for all shapes."""

import json

import pytest

from adaptbench.analysis.searches import searches_in
from adaptbench.errors import UsageError
from adaptbench.reports.exporters import configs
from adaptbench.reports.tuning import pick_lines
from tests.support import records
from tests.support.running import ROOT

UNFINISHED = {"warnings": [{"code": "unfinished", "message": "Cut short."}]}
WEAK = {"checked": False, "warnings": [{"code": "weak_check", "message": "Proves nothing."}]}


def timed(n, tile, us, *, finals=True, algo="total", **changes):
    make = records.pooled if finals else records.specialization
    return make(algo, us * 1e-6, axes={"n": n, "tile": tile}, tags=["per:algo", "per:n"], **changes)


def saved(*entries, failed=(), skipped=()):
    return records.run(
        *entries,
        failures=[records.failure("total", axes={"n": n, "tile": tile}) for n, tile in failed],
        skipped=[records.skip("total", axes={"n": n, "tile": tile}) for n, tile in skipped],
    )


def exported(run):
    return json.loads(configs.export(run))["benchmarks"]["total"]


def told(run):
    return "\n".join(pick_lines(searches_in(run)))


def field(**changes):
    """a and b each win one shape and lose the other by far. c is close on both; `changes` go to its last."""
    first = [timed(10, "a", 100), timed(10, "b", 200), timed(10, "c", 105)]
    return [*first, timed(1000, "a", 150), timed(1000, "b", 100), timed(1000, "c", 110, **changes)]


def test_each_shape_has_its_pick_and_its_card():
    run = saved(*field(), timed(10, "z", 1, algo="other"), skipped=[(10, "d")])

    first, second = exported(run)["picks"]

    assert first == {
        "shape": {"n": 10},
        "config": {"tile": "a"},
        "device": "Test GPU",
        "time_secs": pytest.approx(100e-6),
        "checked": True,
        "skipped": 1,
        "failed_on": [],
        "faster_in_a_loop": None,
    }
    assert second["config"] == {"tile": "b"}
    assert exported(saved(timed(1, "a", 5, device="cpu")))["picks"][0]["device"] == "Test CPU"


def test_the_overall_pick_need_win_nowhere():
    run = saved(*field())

    assert exported(run)["overall"] == {
        "config": {"tile": "c"},
        "checked": True,
        "worst_loss_percent": pytest.approx(10),
        "worst_shape": {"n": 1000},
        "unconfirmed_on": [],
    }
    assert told(run).endswith("total, best over all 2 shapes: tile: c. At worst it loses 10%, at n: 1000.")


def test_a_loss_that_rests_on_a_screening_is_called_rough():
    run = saved(*field(finals=False))

    assert exported(run)["overall"]["unconfirmed_on"] == [{"n": 1000}]
    assert "loses about 10%, at n: 1000. It left the search early on 1 shape" in told(run)


@pytest.mark.parametrize(
    "run",
    [
        lambda: saved(*field()[:-1], failed=[(1000, "c")]),
        lambda: saved(*field()[:-1], skipped=[(1000, "c")]),
        lambda: saved(*field(), timed(5, "a", 1, finals=False), failed=[(5, "c")]),
        lambda: saved(*field(checked=False)),
        lambda: saved(*field(**WEAK)),
        lambda: saved(*field(method={"gated": False})),
    ],
)
def test_one_that_cannot_be_trusted_on_some_shape_is_not_the_overall_pick(run):
    assert exported(run())["overall"]["config"] == {"tile": "a"}


def test_there_may_be_no_overall_pick_and_a_pick_names_where_it_failed():
    run = saved(timed(10, "a", 1), timed(20, "b", 1), failed=[(20, "a")], skipped=[(10, "b")])

    assert exported(run)["overall"] is None and "best over all 2 shapes: none, since" in told(run)
    assert [pick["failed_on"] for pick in exported(run)["picks"]] == [[{"n": 20}], []]


@pytest.mark.parametrize(
    ("entries", "reason"),
    [
        ([], "No configuration could be measured"),
        ([timed(5, "a", 1, finals=False)], "ended before the finals"),
        ([timed(5, "a", 1, **UNFINISHED)], "ended before the finals"),
        ([timed(5, "a", 1, checked=False), timed(5, "b", 2)], "was not checked, and a rival was"),
        ([timed(5, t, 1, items=items) for t, items in zip("abc", (1, 1, 2), strict=True)], "--per tile"),
    ],
)
def test_a_doubtful_pick_is_left_out_with_its_reason(entries, reason, capsys):
    run = saved(*field(), *entries, failed=[(5, "z")])

    table = exported(run)

    assert [pick["shape"] for pick in table["picks"]] == [{"n": 10}, {"n": 1000}]
    assert table["left_out"][0]["shape"] == {"n": 5} and reason in table["left_out"][0]["reason"]
    assert "Left out total, n: 5: " in capsys.readouterr().err and "best over 2 of 3 shapes" in told(run)
    if entries:
        with pytest.raises(UsageError, match=f"no pick to export.*{reason}"):
            configs.export(saved(*entries))


def test_where_the_declared_work_leaves_no_axis_to_choose_nothing_is_shipped():
    with pytest.raises(UsageError, match="No axis is left to choose"):
        configs.export(saved(timed(5, "a", 1, items=1), timed(5, "b", 2, items=2)))


def test_only_a_rival_that_is_as_well_checked_and_was_timed_there_wins_the_loop():
    def rival(**changes):
        run = saved(timed(1, "a", 10, host_secs=90e-6, loop_secs=90e-6), timed(1, "b", 20, **changes))
        return exported(run)["picks"][0]["faster_in_a_loop"]

    assert rival(loop_secs=20e-6) == {"tile": "b"}
    assert [rival(loop_secs=80e-6), rival(loop_secs=20e-6, checked=False), rival()] == [None] * 3


def test_a_run_with_no_search_is_refused():
    with pytest.raises(UsageError, match=r"no search.*adaptbench tune"):
        configs.export(records.run(records.pooled()))


def test_the_manuals_lookup_finds_the_nearest_shape(tmp_path, monkeypatch):
    page = (ROOT / "docs/tuning.md").read_text("utf-8")
    source = page.partition("## Ship the picks")[2].partition("```python\n")[2].partition("```")[0]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "configs.json").write_bytes(configs.export(saved(*field())))
    exec(source, names := {})

    assert [names["config_for"]("Test GPU", n=n)["tile"] for n in (1, 90, 110, 10**9)] == [*"aabb"]
    assert names["config_for"]("Another GPU", n=10) is None
