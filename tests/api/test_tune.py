"""ab.tune, against a fake driver in virtual time, and on the host."""

import itertools
import random
import sys
import weakref
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import adaptbench as ab
from adaptbench.analysis.searches import is_search
from adaptbench.cli import show

US = 1e-6


@pytest.fixture
def gpu(fake_gpu):
    """`make(us=)` gives a kernel of that length. `launches` and `made` count by configuration."""
    launches, made = Counter(), []

    def make(us, **others):
        key = (us, *others.values())
        made.append(key)
        return lambda: (launches.update([key]), fake_gpu.work(us * US))

    return SimpleNamespace(make=make, launches=launches, made=made, work=fake_gpu.work, sleep=fake_gpu.sleep)


def statuses(found, key="us"):
    return {row[key]: row["status"] for row in found.rows()}


def test_it_names_the_best_and_its_ties_and_drops_losers_after_a_few_launches(gpu):
    found = ab.tune(gpu.make, {"us": [200, 100.4, 400, 100, 103, 150]})

    assert (found.best, found.ties, found.decided) == ({"us": 100}, [{"us": 100.4}], True)
    assert found.result.seconds == pytest.approx(100 * US, rel=0.002)
    assert [row["us"] for row in found.rows()] == [100, 100.4, 103, 150, 200, 400]
    assert [row["status"] for row in found.rows()] == ["best", "tied", *["lost"] * 4]
    assert found.rows()[-1]["ratio"] == pytest.approx(4, rel=0.01)
    assert max(gpu.launches[us,] for us in (150, 200, 400)) <= 11 < 48 < gpu.launches[100,]
    finals = gpu.made[9:]  # The three that lost had a second screening.
    assert {*finals[:3]} == {(100,), (100.4,), (103,)} and {*finals[-2:]} == {(100,), (100.4,)}


def slow_to_launch(gpu, host_us):
    """The fastest on the GPU takes the host so long."""
    return lambda us: lambda: (gpu.sleep(host_us * US * (us == 40)), gpu.work(us * US))


def test_a_winner_that_is_slow_to_launch_is_timed_in_a_loop_beside_its_rival(gpu, tmp_path, capsys):
    found = ab.tune(slow_to_launch(gpu, 200), {"us": [90, 40, 60]}, json_out=tmp_path / "r.json")

    loops = {result.meta["us"]: result.loop_seconds for result in found.run}
    assert found.best == {"us": 40} and found.decided
    assert loops == {90: None, 40: pytest.approx(200 * US, rel=0.1), 60: pytest.approx(60 * US, rel=0.1)}
    show.command(str(tmp_path / "r.json"))
    for text in (repr(found), capsys.readouterr().out):
        assert "In a plain loop, the best loses to us: 60, with 2" in text


def test_a_call_with_a_reset_has_no_loop_so_its_launch_time_is_told(gpu):
    found = ab.tune(slow_to_launch(gpu, 200), {"us": [40, 60]}, reset=int)

    assert "the best may lose to us: 60, since the host takes 2" in repr(found)


def test_no_loop_is_timed_for_a_winner_that_the_host_keeps_up_with(gpu):
    found = ab.tune(slow_to_launch(gpu, 50), {"us": [40, 60]})

    assert found.result.loop_seconds is None and "loop" not in repr(found)


def test_a_lucky_screening_neither_wins_nor_enters_the_figure(gpu):
    lucky = itertools.chain([50], itertools.repeat(120))

    found = ab.tune(lambda us: gpu.make(next(lucky) if us == 120 else us), {"us": [120, 100, 130]})

    assert found.best == {"us": 100} and found.decided
    assert {row["us"]: round(row["seconds"] / US) for row in found.rows()}[120] == 120


def test_a_rival_comes_back_when_the_luck_that_beat_it_has_gone(gpu):
    lucky = itertools.chain([50], itertools.repeat(102))

    found = ab.tune(lambda us: gpu.make(next(lucky) if us == 102 else us), {"us": [102, 100]})

    assert found.best == {"us": 100} and found.decided


def test_the_figure_is_the_median_of_the_finals(gpu):
    times = itertools.cycle([100, 98, 100, 102])

    result = ab.tune(lambda k: gpu.make(next(times)), {"k": [0]}).result

    assert result.seconds == pytest.approx(100 * US, rel=0.002)
    assert result.record["repeats"]["rounds"] == 3


def test_the_pick_is_within_one_percent_where_rounds_scatter_and_many_are_close(gpu):
    rng = random.Random(0)
    space = {"us": [round(50 * (1 + 0.004 * step), 2) for step in rng.sample(range(24), 24)]}

    picks = [ab.tune(lambda us: gpu.make(us * rng.gauss(1, 0.005)), space).best["us"] for _ in range(5)]

    assert max(picks) <= 50.5


def test_rivals_share_one_correction_so_that_its_error_ranks_none_of_them(gpu, fake_gpu):
    rng, usual_secs = random.Random(0), fake_gpu.empty_secs

    def make(us):
        fake_gpu.empty_secs = usual_secs + rng.uniform(-0.5, 0.5) * US
        return gpu.make(us)

    found = ab.tune(make, {"us": [*range(100, 160, 2), 10.3, 10.15, 10, 10.45]})

    (rounds,) = found.result.record["repeats"]["round_medians_secs"]
    assert found.best == {"us": 10} and max(rounds) - min(rounds) < 0.15 * US


@pytest.mark.parametrize("count", [30, 120])
def test_rounds_grow_with_the_configurations_even_if_all_are_alike(gpu, count):
    found = ab.tune(gpu.make, {"us": [100], "copy": range(count)})

    assert len(gpu.made) <= 2.4 * count + 32
    assert len(found.ties) == count - 1


def test_failures_are_listed_with_their_reasons_and_the_search_goes_on():
    x = np.arange(100.0)

    def make(kind):
        if kind == "large":
            raise MemoryError("needs 300 KiB")
        return {"right": lambda: x * 2, "wrong": lambda: x, "raises": lambda: 1 / 0, "called": 3}[kind]

    space = {"kind": ["wrong", "large", "raises", "called", "right"]}
    found = ab.tune(make, space, reference=lambda: x + x, device="cpu")

    reasons = {row["kind"]: row["reason"] for row in found.rows()}
    assert found.best == {"kind": "right"} and reasons["right"] is None
    assert "differs from the reference" in reasons["wrong"]
    assert reasons["large"] == "MemoryError: needs 300 KiB"
    assert reasons["raises"].startswith("ZeroDivisionError")
    assert reasons["called"].startswith("make returned int")
    assert "failed: kind: large\n  MemoryError: needs 300 KiB" in repr(found)


def test_a_configuration_that_writes_nothing_cannot_pass_on_an_earlier_answer():
    x, out, references = np.arange(1000.0), np.zeros(1000), []

    def make(lazy):
        return (lambda: out) if lazy else (lambda: np.add(x, x, out=out))

    found = ab.tune(
        make, {"lazy": [False, True]}, reference=lambda: references.append(1) or 2 * x, device="cpu"
    )

    assert statuses(found, "lazy") == {False: "best", True: "failed"}
    assert len(references) <= 3


def test_when_the_leaders_go_wrong_in_the_finals_a_dropped_one_is_confirmed(gpu):
    found = ab.tune(
        gpu.make,
        {"us": [300, 10, 20, 100]},
        check=lambda: gpu.made[-1][0] >= 100 or gpu.made.count(gpu.made[-1]) < 3,
    )

    assert statuses(found) == {100: "best", 300: "lost", 10: "failed", 20: "failed"}
    assert found.decided


def test_with_nothing_measured_the_rows_remain_and_best_says_why():
    found = ab.tune(lambda n: 1 / 0, {"n": [1, 2]}, device="cpu")

    assert statuses(found, "n") == {1: "failed", 2: "failed"} and not found.decided and found.ties == []
    with pytest.raises(ab.MeasurementError, match=r"(?s)and 1 like it.*ZeroDivisionError"):
        found.best  # noqa: B018


def test_a_dead_context_ends_the_search_with_what_was_finished(gpu, monkeypatch):
    def make(us):
        if us == 1:
            monkeypatch.setattr("adaptbench.backends.cuda.info.context_is_usable", lambda: False)
            raise RuntimeError("an illegal access")
        return gpu.make(us)

    with pytest.warns(RuntimeWarning, match="us: 1 ended the CUDA context"):
        found = ab.tune(make, {"us": [200, 100, 1, 50]})

    assert statuses(found) == {100: "best", 200: "lost", 1: "failed", 50: "skipped"}
    assert not found.decided and "ended before the finals" in repr(found)


def test_a_budget_leaves_time_for_the_finals_and_lists_what_was_not_tried(gpu, fake_gpu):
    def make(us):
        gpu.sleep(0.05)
        return gpu.make(us)

    began = fake_gpu.streams.now()
    found = ab.tune(make, {"us": range(100, 2100, 20)}, budget_secs=2)

    assert fake_gpu.streams.now() - began < 2.1
    assert found.best == {"us": 100} and found.decided
    assert 75 < [row["reason"] for row in found.rows()].count("The time budget ran out.") < 90
    assert ab.tune(make, {"us": [5, 4]}, budget_secs=1e-9).best == {"us": 5}


def test_the_saved_run_is_an_ordinary_one_and_gives_the_same_pick(gpu, tmp_path):
    def make(us):
        return gpu.make(us) if us else 1 / 0

    found = ab.tune(make, {"us": [300, 0, 100.3, 100]}, json_out=tmp_path / "r.json", name="copy")

    run = ab.load(tmp_path / "r.json")
    (again,) = ab.Tuning.from_run(run)
    assert run.complete and not run.edited and run.context["gpus"]
    assert run["copy, us: 100"].seconds == found.result.seconds == found.run["copy, us: 100"].seconds
    assert (again.best, again.ties, again.rows()) == (found.best, found.ties, found.rows())


def test_a_saved_search_is_known_as_one_and_keeps_its_threshold(gpu, tmp_path, capsys):
    found = ab.tune(gpu.make, {"us": [104, 100, 200]}, threshold_percent=5, json_out=tmp_path / "r.json")

    run = ab.load(tmp_path / "r.json")
    (again,) = ab.Tuning.from_run(run)
    assert is_search(run) and is_search(found.run) and (again.name, again.shape) == ("make", {})
    assert again.ties == found.ties == [{"us": 104}]
    assert ab.Tuning.from_run(run, threshold_percent=0)[0].ties == []
    show.command(str(tmp_path / "r.json"))
    assert capsys.readouterr().out.endswith("\nbest: make, us: 100: 100.0 µs, with 1 tied\n")


def test_a_configuration_that_changes_the_inputs_fails_no_other():
    x = np.arange(100.0)

    def make(kind):
        return {"overruns": lambda: x.fill(0) or 2 * x}.get(kind, lambda: 2 * x)

    found = ab.tune(make, {"kind": ["overruns", "later"]}, reference=lambda: x + x, device="cpu")

    assert statuses(found, "kind") == {"later": "best", "overruns": "failed"}
    assert (x == np.arange(100)).all()


def test_a_reference_with_nan_fails_all():
    found = ab.tune(lambda n: lambda: 1.0, {"n": [1, 2]}, reference=lambda: np.nan, device="cpu")

    assert statuses(found, "n") == {1: "failed", 2: "failed"}


def test_listed_objects_of_one_name_are_told_apart(gpu):
    first, second = (lambda: None), (lambda: None)
    space = [
        {"us": 200, "kernel": first, "tile": [1]},
        {"us": 100, "kernel": second, "tile": [1]},
        {"us": 300, "kernel": first, "tile": [1]},
    ]

    rows = ab.tune(lambda us, **_: gpu.make(us), space).rows()

    assert [row["kernel"] for row in rows] == ["lambda#2", "lambda#1", "lambda#1"]
    assert {row["tile"] for row in rows} == {"[1]"}


def test_an_interrupt_saves_what_was_measured(gpu, tmp_path):
    def make(us):
        if us == 1:
            raise KeyboardInterrupt
        return gpu.make(us)

    with pytest.raises(KeyboardInterrupt):
        ab.tune(make, {"us": [200, 100, 1, 50]}, json_out=tmp_path / "r.json")

    run = ab.load(tmp_path / "r.json")
    assert [result.meta["us"] for result in run] == [200, 100] and not run.complete


def test_only_one_configurations_buffers_are_held(gpu):
    held, most = weakref.WeakSet(), []

    def make(us):
        held.add(launch := gpu.make(us))
        most.append(len(held))
        return launch

    ab.tune(make, {"us": [100, 100.1, 100.2]})

    assert max(most) == 1


def test_a_callable_that_is_slow_to_start_is_made_once(gpu):
    def make(us):
        waits, launch = itertools.chain([5.0], itertools.repeat(0)), gpu.make(us)
        return lambda: (gpu.sleep(next(waits)), launch())

    found = ab.tune(make, {"us": [100, 100.1]})

    assert len(gpu.made) == 2 and found.result.first_call_seconds == pytest.approx(5, rel=0.01)


def test_the_users_own_stopping_settings_hold_in_the_finals(gpu):
    result = ab.tune(gpu.make, {"us": [100, 200]}, min_launches=100, hot=True).result

    assert result.record["calls"]["kernel_calls"] >= 300 and result.record["method"]["cache"] == "hot"
    assert gpu.launches[200,] <= 11


def test_host_code_is_reported_by_its_median_round():
    result = ab.tune(lambda n: lambda: sum(range(n)), {"n": [200_000, 200]}, device="cpu").result

    (rounds,) = result.record["repeats"]["round_medians_secs"]
    assert result.meta["n"] == 200 and result.seconds == np.median(rounds)


@pytest.mark.parametrize(
    "restrict",
    [lambda us, b: us > b, lambda **c: c["us"] > c["b"], lambda c: c["us"] > c["b"], lambda us: us > 20],
)
def test_restrict_takes_keys_or_the_dict(gpu, restrict):
    found = ab.tune(gpu.make, {"us": [10, 50], "b": [20, 30]}, restrict=restrict)

    assert sorted((row["us"], row["b"]) for row in found.rows()) == [(50, 20), (50, 30)]


def test_a_list_keeps_its_own_objects_and_awkward_keys(gpu):
    space = [{"us": 200, "status": np.float32}, {"us": 100, "status": np.float16}, {"us": 300}, {"us": 300}]

    found = ab.tune(gpu.make, iter(space))

    assert found.best == space[1] and len(found.run) == 4
    assert (found.rows()[0]["axis_status"], found.rows()[0]["status"]) == ("float16", "best")


def test_triton_configs_go_in_and_come_out(gpu, monkeypatch):
    class Config(SimpleNamespace):
        def __init__(self, kwargs, num_warps=4, num_stages=2, pre_hook=None):
            super().__init__(kwargs=kwargs, num_warps=num_warps, num_stages=num_stages, pre_hook=pre_hook)

        def all_kwargs(self):
            return self.kwargs | {"num_warps": self.num_warps, "num_stages": self.num_stages}

    monkeypatch.setitem(sys.modules, "triton", SimpleNamespace(Config=Config))
    space = [Config({"us": 200}), Config({"us": 100}, num_warps=8)]

    assert ab.tune(gpu.make, space).triton_config() == space[1]
    assert ab.tune(gpu.make, {"us": [100]}).triton_config() == Config({"us": 100}, num_stages=3)
    with pytest.raises(ab.UsageError, match="pre_hook"):
        ab.tune(gpu.make, [Config({"us": 1}, pre_hook=print)])


def test_progress_goes_to_standard_error_and_leaves_no_line_behind(gpu, monkeypatch, capsys):
    monkeypatch.setattr("adaptbench.reports.terminal.progress._QUIET_SECS", 0)
    ab.tune(gpu.make, {"us": [100]}, progress=False)
    assert capsys.readouterr() == ("", "")

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    ab.tune(gpu.make, {"us": [100]})
    out, err = capsys.readouterr()
    assert not out and "0 of 1 done" in err and err.endswith("\x1b[2K")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"space": {}}, "empty"),
        ({"space": {"n": []}}, "n is empty"),
        ({"space": {"n": 3}}, "list of values"),
        ({"space": 3}, "dict of lists"),
        ({"space": [3]}, "holds 3"),
        ({"space": [{"algo": 1}]}, "algo"),
        ({"space": {"m": [1]}}, "cannot take the keys m"),
        ({"space": ({"n": n} for n in itertools.count())}, "more than 100,000"),
        ({"make": 3}, "make must be"),
        ({"restrict": "n > 1"}, "restrict must be"),
        ({"restrict": lambda n: False}, "leaves no"),
        ({"restrict": lambda n, mm: True}, "mm, which is no key"),
        ({"budget_secs": 0}, "budget_secs"),
        ({"threshold_percent": -1}, "threshold_percent"),
        ({"energy": True}, "energy="),
        ({"budget": 3}, "Unknown setting"),
        ({"reference": lambda: None}, "reference returned nothing"),
        ({"json_out": "/no/such/folder/r.json"}, "does not exist"),
    ],
)
def test_bad_input_is_refused_before_anything_is_measured(arguments, message):
    with pytest.raises(ab.UsageError, match=message):
        ab.tune(**{"make": lambda n: pytest.fail("made"), "space": {"n": [1]}, "device": "cpu"} | arguments)
