"""No speed-up, verdict or pick between unlike figures, and no weak check ahead of a real one."""

import math
from dataclasses import replace

import pytest

import adaptbench as ab
from adaptbench.analysis.change import Change
from adaptbench.analysis.comparison import compare_runs
from adaptbench.experiment.entries import entry_of
from adaptbench.experiment.events import Finished
from adaptbench.experiment.paired import PairedPolicy
from adaptbench.experiment.search import SearchPolicy
from adaptbench.experiment.search_options import SearchOptions
from adaptbench.reports import ordering
from adaptbench.reports.exporters import csv, markdown
from adaptbench.reports.html.payload import payload
from adaptbench.reports.terminal.screen import Screen, as_text
from adaptbench.reports.terminal.table import View, run_lines
from tests.support import scripted
from tests.support.records import pooled, run, specialization
from tests.support.scripted import US, ScriptedWorker, case, measured

UNGATED = {"method": {"gated": False}}
WEAK = {"checked": False, "warnings": [{"code": "weak_check", "message": "It proves nothing."}]}
APART = [
    (UNGATED, "gate: on → off"),
    ({"method": {"cache": "rotate"}}, "cache: read → rotate"),
    (WEAK, "check: passed → weak_check"),
]


def rivals(base, new, new_us=10, sizes=(1,), baseline=True):
    return run(
        *(
            specialization(
                "k",
                us * US,
                axes={"impl": impl, "n": n},
                baseline=f"k, impl: a, n: {n}" if baseline else None,
                **changes,
            )
            for n in sizes
            for impl, us, changes in (("a", 20, base), ("b", new_us, new))
        )
    )


def table(found, **view):
    return " ".join(
        " ".join(as_text(run_lines(found, Screen(100, "utf-8", False), view=View(**view)))).split()
    )


@pytest.mark.parametrize("sizes", [(1,), (1, 2)])
@pytest.mark.parametrize(("changes", "why"), APART)
def test_a_baseline_gives_no_speed_up_and_every_output_says_why(changes, why, sizes):
    found = rivals({"loop_secs": 900 * US}, changes | {"loop_secs": 450 * US}, sizes=sizes)

    assert (found.speedup(found[1]), found.speedup_ci95(found[1]), found.speedup(found[0])) == (None, None, 1)
    for text in (
        table(found),
        found._repr_html_(),
        markdown.export(found).decode(),
        csv.export(found).decode(),
    ):
        assert why in text and "2.00×" not in text
    shown = payload([("a", found)], 1)["runs"][0]["results"][1]
    assert shown["speedup_withheld"] == why and not {"speedup", "loop_speedup"} & shown.keys()


@pytest.mark.parametrize(("changes", "why"), APART)
def test_nor_does_a_pivot(changes, why):
    text = table(rivals({}, changes, baseline=False), pivot=["impl"])

    assert why in text and "2.00×" not in text


@pytest.mark.parametrize(
    ("base", "new", "new_us", "speedup"),
    [
        (UNGATED, UNGATED, 10, 2),
        (WEAK, WEAK, 10, 2),
        ({"checked": False}, WEAK, 10, 2),
        (WEAK, {}, 10, 2),
        (WEAK, {}, 40, None),
    ],
)
def test_like_figures_keep_theirs_and_a_weak_baseline_can_only_lose(base, new, new_us, speedup):
    assert rivals(base, new, new_us).rows()[1]["speedup"] == speedup


@pytest.mark.parametrize(("base", "first"), [({}, "a"), (WEAK, "b")])
@pytest.mark.parametrize("key", ["time", "items"])
def test_a_weak_check_is_sorted_below_a_real_one(base, first, key):
    assert ordering.ordered(rivals(base | {"items": 1}, WEAK | {"items": 1}), key)[0].meta["impl"] == first


@pytest.mark.parametrize(
    ("base", "new", "new_us", "verdict"),
    [
        ({}, UNGATED, 40, None),
        ({}, WEAK, 10, None),
        ({}, WEAK, 40, "slower"),
        (WEAK, WEAK, 10, "faster"),
        (WEAK, {}, 40, "slower"),
    ],
)
def test_compare(base, new, new_us, verdict):
    runs = run(pooled(**base)), run(pooled(seconds=new_us * US, **new))

    found = compare_runs(*runs)

    assert (found.pairs[0].verdict, bool(found.pairs[0].differences)) == (verdict, verdict is None)
    assert (found.geometric_mean is None) == (verdict is None)
    assert compare_runs(*runs, force=True).pairs[0].verdict == ("faster" if new_us < 20 else "slower")


def test_a_diff_s_own_verdict_obeys_too():
    (pair,) = compare_runs(run(pooled()), run(pooled(**WEAK))).pairs
    policy, clock = PairedPolicy(1, None, seed=1), scripted.Clock()
    scripts = lambda _: 20 * US, lambda turn: measured(10 * US, changes=None if turn.number else WEAK)

    scripted.run(policy, [[case()]] * 2, *(ScriptedWorker(script, clock) for script in scripts))

    assert pair.verdict and replace(pair, **vars(policy.rows[0].change())).verdict is None
    assert policy.rows[0].words() == "not comparable (check: passed → weak_check)"


def ranking(**sides):
    results = {
        name: ab.Result(specialization(name, us * US, **changes)) for name, (us, changes) in sides.items()
    }
    base = next(iter(results.values())).seconds
    pairs = {
        name: Change(base, r.seconds, r.seconds / base, (0.01, 9), "faster" if r.seconds < base else "slower")
        for name, r in results.items()
    }
    return ab.Ranking.of(results, pairs, (), decided=True)


@pytest.mark.parametrize(("changes", "why"), APART)
def test_a_ranking_lists_it_last_with_no_ratio_or_verdict(changes, why):
    found = ranking(first=(20, {}), odd=(1, changes), quick=(10, {}))

    assert (found.order, found.fastest) == (["quick", "first", "odd"], "quick")
    assert (found.verdicts["odd"], found.verdicts["quick"]) == ("inconclusive", "faster")
    assert (
        math.isnan(found.ratios["odd"]) and found.rows()[-1]["speedup"] is found.rows()[-1]["ratio"] is None
    )
    assert why in repr(found) and "nan" not in repr(found)


def test_a_weak_first_callable_is_last_and_weak_ones_alone_rank_as_usual():
    assert ranking(first=(1, WEAK), other=(20, {})).order == ["other", "first"]
    alike = ranking(first=(20, WEAK), other=(10, WEAK))
    assert (alike.fastest, alike.verdicts["other"], alike.notes) == ("other", "faster", ())


def search(script, count):
    worker = ScriptedWorker(script)
    group = [case(str(index), index, meta={"algo": "k", "n": index}) for index in range(count)]
    heard = scripted.run(SearchPolicy(SearchOptions(1.0)), [group], worker)
    entries = [entry_of(e.case, e.outcome, e.case.settings) for e in heard.events if isinstance(e, Finished)]
    assert len(entries) == count
    (found,) = ab.Tuning.from_run(run(*(entry for _, entry in entries)))
    return found


@pytest.mark.parametrize(("count", "odd"), [(3, 1), (40, 15), (300, 100)])
@pytest.mark.parametrize(("changes", "why"), APART)
def test_they_neither_win_a_search_nor_keep_others_from_its_finals(changes, why, count, odd):
    def script(turn):
        if int(turn.name) >= odd:
            return (100 + 5 * (count - 1 - int(turn.name))) * US
        # Only the first, and slower, round of a weak check has the warning.
        return measured(
            (10 - turn.number) * US,
            changes={"checked": False} if changes is WEAK and turn.number else changes,
        )

    found = search(script, count)

    assert (found.best, found.ties, found.decided) == ({"n": count - 1}, [], True)
    assert {(row["status"], row["ratio"], row["reason"]) for row in found.rows()[-odd:]} == {
        ("unranked", None, why)
    }
    assert f"{odd} unranked" in repr(found) and why in repr(found)


@pytest.mark.parametrize("changes", [UNGATED, WEAK])
def test_what_only_the_finals_show_counts_too_and_a_field_of_them_ranks_as_usual(changes):
    def script(odd):
        return lambda turn: measured((1 + int(turn.name)) * 10 * US, changes=changes if odd(turn) else None)

    late = search(script(lambda turn: turn.name == "0" and turn.job.kind == "final"), 3)
    alike = search(script(lambda turn: True), 3)

    assert (late.best, late.decided, alike.best, alike.decided) == ({"n": 1}, True, {"n": 0}, True)


def test_a_gate_that_was_lost_only_in_the_first_screening_puts_none_out():
    def script(turn):
        is_odd = (turn.name, turn.number) == ("0", 0)
        return measured((1 + int(turn.name) + is_odd) * 10 * US, changes=UNGATED if is_odd else None)

    assert search(script, 3).best == {"n": 0}


def test_the_gate_decides_which_are_ranked_however_many_have_lost_it():
    found = search(lambda turn: measured(20 * US, changes=UNGATED) if turn.name != "4" else 30 * US, 5)

    assert found.best == {"n": 4}
