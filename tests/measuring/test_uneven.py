"""Calls that do the work of others cost their average, and nothing else is taken for them."""

import itertools
import random

import numpy as np
import pytest

import adaptbench as ab
from adaptbench.analysis.comparison import compare_runs
from adaptbench.analysis.cycles import find_evenly_spaced
from adaptbench.analysis.pooling import pool_repeats, pool_rounds
from adaptbench.backends import host
from adaptbench.engine.protocols import WallClock
from adaptbench.engine.uneven import UnevenCalls
from adaptbench.experiment.paired import PairedPolicy
from adaptbench.experiment.precise import PrecisePolicy
from adaptbench.reports.exporters import markdown
from tests.support import records, scripted
from tests.support.replay import US, Bench, launches_of, warnings_of
from tests.support.results import codes

UNEVEN = {
    "averaged_calls": 15,
    "periodic": True,
    "heavy_percent": 100 / 15,
    "light_secs": 0.0,
    "heavy_secs": 3e-4,
}
ROTATING = {"buffers": lambda: (ab.cuda.empty(1 << 18),)}


def uneven(work, light_us, heavy_us, period):
    calls = itertools.count(1)

    def call():
        if us := (light_us if next(calls) % period else heavy_us):
            work(us * US)

    return call


def average(light_us, heavy_us, period):
    return pytest.approx((light_us * (period - 1) + heavy_us) / period * US, rel=0.01, abs=0.02 * US)


@pytest.fixture
def trials(monkeypatch):
    made, trial = [], UnevenCalls._trial
    monkeypatch.setattr(UnevenCalls, "_trial", lambda *given: made.append(1) or trial(*given))
    return made


class Core:
    """The host in virtual time. With `slice_secs`, another process takes every other slice while we work."""

    def __init__(self):
        self.now = self.idle_secs = self.used_secs = 0.0
        self.switches, self.slice_secs, self.is_seen = 0, None, True

    def work(self, secs):
        self.now += secs
        self.used_secs += secs
        if self.slice_secs and self.used_secs >= self.slice_secs:
            self.sleep(self.slice_secs)
            self.switches += self.is_seen

    def sleep(self, secs):
        self.now, self.idle_secs = self.now + secs, self.idle_secs + secs
        self.used_secs *= not secs


@pytest.fixture
def core(monkeypatch):
    made = Core()
    monkeypatch.setattr(host, "perf_counter", lambda: made.now)
    monkeypatch.setattr(host, "_loop_secs", lambda: US)
    monkeypatch.setattr(host._Core, "_read", staticmethod(lambda: (made.switches, made.idle_secs)))
    monkeypatch.setattr(WallClock, "now", lambda self: made.now)
    monkeypatch.setattr(WallClock, "sleep", lambda self, secs: made.sleep(secs))
    return made


@pytest.mark.parametrize("how", [{}, {"hot": True}, {"launches": 200}, ROTATING])
@pytest.mark.parametrize(
    "case", [(0, 400, 2), (0, 400, 15), (0, 6, 15), (20, 400, 16), (200, 900, 7), (90, 0, 4)]
)
def test_a_gpu_s_uneven_calls_cost_their_average_with_no_warning(fake_gpu, case, how):
    call = uneven(fake_gpu.work, *case)

    result = ab.measure(lambda *_: call(), **how)

    assert (result.seconds, codes(result)) == (average(*case), [])
    # A span of 32 launches may hold whole cycles anyway.
    assert result.statistic == "mean" or (how is ROTATING and 32 % case[2] == 0)
    assert result.ci95[0] <= result.seconds <= result.ci95[1] < 1.05 * result.seconds + 0.3 * US


def test_the_record_the_words_and_the_other_costs_are_of_the_whole_cycle(fake_gpu):
    result = ab.measure(uneven(fake_gpu.work, 20, 4000, 15))

    expected = UNEVEN | {"light_secs": 20 * US, "heavy_secs": 4000 * US}
    assert result.record["uneven"] == pytest.approx(expected, rel=0.01)
    assert result.record["calls"]["kernel_calls_per_batch"] % 15 == 0
    assert (result.loop_seconds, result.writeback_seconds) == (average(20, 4000, 15), None)
    assert "one in 15 took 4.000 ms, and the others" in " ".join(repr(result).split())
    assert ab.do_bench(uneven(fake_gpu.work, 20, 4000, 15)) / 1e3 == average(20, 4000, 15)


def at_random(seed):
    chance = random.Random(seed)
    return (secs + 400 * US * (chance.random() < 1 / 15) for secs in launches_of("spin_2us"))


def test_behind_the_gate_heavy_calls_need_no_rhythm():
    light_secs = Bench().measure("spin_2us")["time_secs"]["median"]

    bodies = [Bench().measure(at_random(seed), noise_timeout_secs=0.3) for seed in range(20)]

    assert {body["uneven"]["periodic"] for body in bodies} == {False}
    intervals = [body["time_secs"]["ci95"] for body in bodies]
    assert sum(low <= light_secs + 400 * US / 15 <= high < 1.6 * low for low, high in intervals) >= 17


@pytest.mark.parametrize("processes", [[4711], None])
@pytest.mark.parametrize("how", [{"noise_timeout_secs": 0.1}, {"launches": 400}])
def test_where_another_process_may_be_the_cause_they_do(processes, how):
    bench = Bench()
    bench.card.processes = processes

    body = bench.measure(at_random(0), **how)

    assert body["uneven"] is None and body["time_secs"]["median"] < 4 * US


def test_an_idle_neighbour_is_not_blamed_for_the_heavy_calls():
    bench = Bench()
    bench.card.processes = [4711]

    body = bench.measure(itertools.cycle([20 * US] * 14 + [2000 * US]), correction=False)

    assert (body["time_secs"]["median"], warnings_of(body)) == (average(20, 2000, 15), {})


@pytest.mark.parametrize("how", [{"launches": 400}, {"noise_timeout_secs": 0.1}])
def test_with_no_gate_slow_calls_that_keep_no_rhythm_are_the_hosts_hiccups(fake_gpu, how):
    chance = random.Random(0)

    def call():
        fake_gpu.sleep(1000 * US * (chance.random() < 0.05))
        fake_gpu.work(20 * US)

    result = ab.measure(call, sync=True, **how)

    assert result.statistic == "median" and result.seconds < 25 * US


@pytest.mark.parametrize("name", ["empty", "spin_2us", "copy_4M", "copy_512M"])
def test_no_stretch_of_a_quiet_recording_costs_a_trial(name, trials):
    bench, times = Bench(), launches_of(name)

    assert [bench.measure(times)["uneven"] for _ in range(30)] == [None] * 30 and not trials


def test_a_lone_spike_costs_a_short_trial_and_changes_nothing(trials):
    steady, spiked = Bench(), Bench()
    plain = steady.measure(itertools.repeat(20 * US))

    body = spiked.measure(itertools.chain([20 * US] * 30, [300 * US], itertools.repeat(20 * US)))

    assert (body["uneven"], len(trials)) == (None, 1)
    assert body["time_secs"]["median"] == pytest.approx(plain["time_secs"]["median"], rel=0.01)
    assert spiked.timer.calls < steady.timer.calls + 300


@pytest.mark.parametrize(
    "case", [(0.1, 100, 15), (0.1, 1000, 15), (10, 100, 15), (10, 1000, 15), (0.1, 500, 100), (1000, 8000, 8)]
)
def test_the_hosts_spans_hold_whole_cycles(core, case):
    result = ab.measure(uneven(core.work, *case), device="cpu")

    assert (result.seconds, result.statistic, codes(result)) == (average(*case), "mean", [])


def test_a_heavy_call_may_be_one_that_waits(core):
    calls = itertools.count(1)

    result = ab.measure(lambda: core.work(200 * US) if next(calls) % 15 else core.sleep(0.005), device="cpu")

    assert result.seconds == average(200, 5000, 15)


@pytest.mark.parametrize("call_us", [250, 700, 1000])
@pytest.mark.parametrize(("is_seen", "how"), [(True, {}), (False, {}), (True, {"launches": 200})])
def test_time_slices_keep_a_rhythm_too_but_not_through_a_pause(core, trials, call_us, is_seen, how):
    core.slice_secs, core.is_seen = 0.003, is_seen

    result = ab.measure(lambda: core.work(call_us * US), device="cpu", noise_timeout_secs=0.3, **how)

    assert (result.seconds, result.statistic) == (pytest.approx(call_us * US, rel=1e-3), "median")
    assert bool(trials) != is_seen


@pytest.mark.parametrize("how", [{}, {"launches": 150}])
def test_compare_ranks_by_the_average(fake_gpu, how):
    callables = {"even": lambda: fake_gpu.work(30 * US), "batched": uneven(fake_gpu.work, 20, 620, 15)}

    ranking = ab.compare(callables, **how)

    assert (ranking.order, ranking.verdicts["batched"]) == (["even", "batched"], "slower")
    assert ranking.ratios["batched"] == pytest.approx(2, rel=0.01)
    assert "batched: the average of uneven calls" in repr(ranking)


@pytest.mark.parametrize("light_us", [0, 20, 500])
def test_a_search_is_not_won_by_putting_work_off(fake_gpu, light_us):
    def make(period):  # The longer it is put off, the more it costs.
        return uneven(fake_gpu.work, light_us, light_us + period * (200 + 10 * period), period)

    found = ab.tune(make, {"period": [1, 4, 15, 30]}, progress=False)

    assert (found.best, found.ties, found.decided) == ({"period": 1}, [], True)


def round_of(us, **changes):
    return records.specialization(seconds=us * US, items=1, **changes)


@pytest.mark.parametrize("pool", [pool_repeats, lambda bodies: pool_rounds(bodies, range(len(bodies)))])
def test_rounds_that_missed_the_heavy_calls_do_not_count(pool):
    missed = round_of(0.02, loop_secs=US, warnings=[{"code": "no_work", "message": "Nothing."}])

    pooled = pool([missed] * 3 + [round_of(20, uneven=UNEVEN)] * 2)

    assert (pooled["time_secs"]["median"], pooled["items_per_second"]) == pytest.approx((20 * US, 5e4))
    assert (pooled["uneven"], pooled["warnings"], pooled["loop_secs"]) == (UNEVEN, [], None)
    records.validate(records.document(pooled))


def test_an_average_that_later_rounds_do_not_bear_out_is_outvoted():
    pooled = pool_rounds([round_of(30, uneven=UNEVEN)] + [round_of(20)] * 3, range(4))

    assert (pooled["time_secs"]["median"], pooled["uneven"]) == (pytest.approx(20 * US), None)


def found_in_round(number):
    """A round meets the heavy calls by luck once, and otherwise only if it is made long enough."""

    def script(turn):
        if turn.number == number or turn.job.settings.min_launches >= 15:
            return scripted.measured(200 * US, changes={"uneven": UNEVEN})
        return 20 * US

    return script


def test_once_a_round_has_found_a_cycle_the_later_ones_are_long_enough():
    heard = scripted.run(PrecisePolicy(1), [[scripted.case()]], scripted.ScriptedWorker(found_in_round(1)))

    assert heard.body()["time_secs"]["median"] == pytest.approx(200 * US)
    assert heard.body()["repeats"]["processes"] >= 4


def test_a_diff_forgets_the_rounds_that_missed_them():
    policy, clock = PairedPolicy(1, None, seed=1), scripted.Clock()
    workers = [scripted.ScriptedWorker(script, clock) for script in (lambda _: 100 * US, found_in_round(1))]

    scripted.run(policy, [[scripted.case()]] * 2, *workers)

    change = policy.rows[0].change()
    assert (change.verdict, change.ratio) == ("slower", pytest.approx(2, rel=0.01))
    assert policy.rows[0].passes == 2  # A gross change, which a round at a tenth of its time would hide.


def test_a_run_says_which_times_are_averages_and_compares_them_like_any():
    base, new = (
        records.run(round_of(10)),
        records.run(round_of(20, uneven=UNEVEN, time_secs={"mean": 25 * US})),
    )

    (pair,) = compare_runs(base, new).pairs

    assert (pair.ratio, pair.verdict, new.rows()[0]["statistic"]) == (2, "slower", "mean")
    for text in (repr(new), new._repr_html_(), markdown.export(new).decode()):
        assert "The time of copy is the average of uneven calls: one in 15" in text


def test_a_neighbour_s_turns_cost_no_trial(trials):
    bench = Bench()
    bench.card.processes, bench.card.contended = None, True

    body = bench.measure("copy_512M_shared_gpu", min_secs=1)

    assert (body["uneven"], trials) == (None, []) and "shared_gpu" in warnings_of(body)


@pytest.mark.parametrize("span", [1, 2, 4])
def test_three_heavy_calls_at_one_distance_show_a_cycle_under_fixed_launches(span):
    calls = np.where(np.arange(1, 49) % 15, 1e-7, 1e-4)
    samples = calls.reshape(-1, span).mean(axis=1)

    cycle = find_evenly_spaced(samples, 1e-6, span)

    assert abs(cycle.calls - 15) <= (span == 4) and cycle.heavy_secs == pytest.approx(1e-4)
    samples[1] = samples.max()
    assert find_evenly_spaced(samples, 1e-6, span) is None
