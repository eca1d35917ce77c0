"""The policy of a search, against a scripted worker."""

import itertools
import random
from collections import Counter

import pytest

import adaptbench as ab
from adaptbench.analysis.searches import SearchView
from adaptbench.experiment.entries import entry_of
from adaptbench.experiment.events import Finished
from adaptbench.experiment.search import SearchPolicy
from adaptbench.experiment.search_options import SearchOptions
from tests.support import records
from tests.support.scripted import US, ScriptedWorker, case, measured, run


def search(script, count, device="gpu", **settings):
    """The configurations are called "0", "1" and so on."""
    worker = ScriptedWorker(script)
    group = [case(str(index), index, device, meta={"algo": "k"}, **settings) for index in range(count)]
    heard = run(SearchPolicy(SearchOptions(1.0)), [group], worker)
    finished = [event for event in heard.events if isinstance(event, Finished)]
    assert len(finished) == count
    return SearchView("k", {}, [entry_of(e.case, e.outcome, e.case.settings) for e in finished]), worker


def statuses(found):
    return {row["name"]: row["status"] for row in found.rows()}


@pytest.mark.parametrize("device", ["gpu", "cpu"])
@pytest.mark.parametrize("factor", [1.05, 1.6, 20])
@pytest.mark.parametrize(("count", "step"), [(3, 0.1), (40, 0.03), (300, 0.03)])
def test_one_slow_round_never_drops_the_best(count, step, factor, device):
    for slow_round in range(4 if count < 300 else 1):

        def script(turn, slow_round=slow_round):
            rank = (int(turn.name) - 1) % count
            return 100 * US * (1 + step * rank) * (factor if (rank, turn.number) == (0, slow_round) else 1)

        found, _ = search(script, count, device)

        best = found.rows()[0]
        assert (best["name"], found.decided) == ("1", True)
        assert best["seconds"] == pytest.approx(100 * US)


def test_no_configuration_is_put_out_on_one_round_and_a_clear_loser_gets_only_two():
    _, worker = search(lambda turn: 100 * US * (1 + int(turn.name)), 30)

    counts = Counter(turn.name for turn in worker.turns)
    assert {counts[str(index)] for index in range(1, 30)} == {2}


def test_none_is_tied_behind_one_that_has_lost():
    def entry(name, *rounds_us):
        rounds = [records.specialization(name, us * US) for us in rounds_us]
        return "specializations", records.pool_rounds(rounds, [0] * len(rounds))

    best, steady, unsteady = (
        entry("best", 100, 100, 100),
        entry("steady", 103, 103, 103),
        entry("wild", 96, 105, 114),
    )

    assert statuses(SearchView("k", {}, [best, unsteady]))["wild"] == "tied"
    assert list(statuses(SearchView("k", {}, [best, steady, unsteady])).values()) == ["best", "lost", "lost"]


def test_the_finals_are_shuffled_so_that_a_place_in_the_pass_favours_none():
    _, worker = search(lambda turn: 100 * US * (1 + 0.02 * (turn.number % 2)), 4)

    finals = [turn.name for turn in worker.turns if turn.job.kind == "final"]
    passes = [tuple(finals[start : start + 4]) for start in range(0, len(finals), 4)]
    assert len({order[0] for order in passes}) > 1 and len(set(passes)) > len(passes) / 2


def test_its_confidence_rarely_calls_an_equal_slower_and_still_finds_a_small_loss():
    def lost(true_ratio):
        count = 0
        for seed in range(200):
            rng = random.Random(seed)

            def script(turn, rng=rng):
                return rng.gauss(100 * US, 1.5 * US) * (true_ratio if turn.name == "1" else 1)

            count += "lost" in statuses(search(script, 2)[0]).values()
        return count

    assert lost(1.0) <= 32  # Its rounds scatter twice as much as is assumed of them.
    assert lost(1.04) >= 180


def test_all_rounds_of_a_search_share_a_correction_and_move_their_buffers():
    jobs = [turn.job for turn in search(lambda turn: 100 * US, 3)[1].turns]

    assert {job.search for job in jobs} == {"k"} and len({job.seed for job in jobs}) == len(jobs)


def sized(axes, work, secs=lambda **_: 100 * US, budget_secs=None, only=lambda **_: True):
    """The saved searches over these axes. `work` gives a configuration's counts."""
    every = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    points = {records.name_of("k", point): point for point in every if only(**point)}
    worker = ScriptedWorker(lambda t: measured(secs(**points[t.name]), changes=work(**points[t.name])))
    group = [case(name, i, meta={"algo": "k", **point}) for i, (name, point) in enumerate(points.items())]
    heard = run(SearchPolicy(SearchOptions(1.0, budget_secs)), [group], worker)
    entries = [entry_of(e.case, e.outcome, e.case.settings) for e in heard.events if isinstance(e, Finished)]
    return ab.Tuning.from_run(records.run(*(entry for kind, entry in entries if kind == "specializations")))


@pytest.mark.parametrize("count", ["items", "flops", "bytes_read", "bytes_written"])
def test_each_size_has_its_own_finals_even_where_two_declare_the_same(count):
    found = sized(
        {"m": [1, 2], "n": [1, 2], "tile": [1, 2, 3]},
        lambda m, n, tile: {count: m * n},
        lambda m, n, tile: 100 * US * m * n**2 * (1 + abs(tile - m)),
    )

    assert [(s.shape, s.best, s.decided) for s in found] == [
        ({"m": m, "n": n}, {"tile": m}, True) for m in (1, 2) for n in (1, 2)
    ]


def test_a_large_size_is_not_dropped_as_hopeless_beside_a_small_one():
    found = sized(
        {"tile": range(140), "n": [1, 9]}, lambda n, tile: {"items": n}, lambda n, tile: (10 + tile) * n * US
    )

    assert [(s.best, s.decided) for s in found] == [({"tile": 0}, True)] * 2


def test_sizes_share_what_is_left_of_a_budget():
    def scattered(n, tile, rng=random.Random(0)):  # noqa: B008
        return rng.gauss(100 * US, 3 * US)

    found = sized({"n": [1, 2], "tile": [1, 2, 3]}, lambda n, tile: {"items": n}, scattered, budget_secs=0.7)

    assert [search.decided for search in found] == [True, True]


@pytest.mark.parametrize(
    "work",
    [lambda tile: {"flops": sum([0.1 / tile] * tile)}, lambda tile: {"items": 5 if tile == 1 else None}],
)
def test_rounding_and_undeclared_counts_are_no_other_work(work):
    (found,) = sized({"tile": [1, 7, 11]}, work)

    assert len(found.ties) == 2


def test_sizes_that_change_only_together_with_a_tile_are_not_raced():
    (found,) = sized(
        {"n": [1, 2], "tile": [1, 2]},
        lambda n, tile: {"items": n},
        lambda n, tile: 100 * US * n,
        only=lambda n, tile: n == tile,
    )

    assert [row["status"] for row in found.rows()] == ["unranked"] * 2
    # --resume meets this where one configuration of each size is left, and both must be confirmed.
    assert all(result.record["repeats"]["rounds"] >= 3 for result in found.run)
    with pytest.raises(ab.MeasurementError, match=r"different items.*--per AXIS"):
        found.best  # noqa: B018
