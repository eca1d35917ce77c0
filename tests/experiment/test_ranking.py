import itertools
import random

import pytest

from adaptbench.experiment.loop import run_experiment
from adaptbench.experiment.ranking import RankingPolicy
from adaptbench.sources.rivals import Rivals
from adaptbench.workers.direct import DirectWorker
from adaptbench.workers.jobs import Case, Measured
from tests.support.replay import US, Bench
from tests.support.scripted import ScriptedWorker, cases, run


def rank(executors, bench):
    source, policy = Rivals(executors, None), RankingPolicy(threshold_percent=0.5)
    group = [
        Case(source, index, str(index), {}, "gpu", each.settings) for index, each in enumerate(executors)
    ]
    source.start()
    run_experiment(policy, [group], [DirectWorker()], clock=bench.clock.now)
    source.finish()
    return policy


def race(factors, seed=0, scatter=0.005, drift_per_sec=0.0, **settings):
    bench, rng = Bench(), random.Random(seed)

    def times(factor):
        while True:
            yield 3 * US + 20 * US * factor * rng.gauss(1, scatter) * (1 + drift_per_sec * bench.clock.now())

    executors = [bench.executor(times(f), open_ended=True, **settings) for f in factors]
    finished = rank(executors, bench)
    return finished, bench.clock.now()


def verdicts(finished, count):
    return [finished.change(0, index).verdict for index in range(1, count)]


@pytest.mark.parametrize("seed", range(10))
def test_one_percent_is_told_from_none_even_under_drift(seed):
    finished, secs = race([1, 1.01, 1, 0.99], seed, drift_per_sec=1.0)

    assert verdicts(finished, 4) == ["slower", "same", "faster"]
    assert finished.change(0, 1).ratio == pytest.approx(1.01, abs=0.003)
    assert finished.decided
    assert secs < 1


def test_too_much_noise_leaves_it_undecided_at_the_time_limit():
    finished, secs = race([1, 1.002], scatter=0.3, noise_timeout_secs=0.2)

    assert (finished.decided, verdicts(finished, 2)) == (False, ["inconclusive"])
    assert secs == pytest.approx(0.2, abs=0.02)


def test_repeated_looks_do_not_find_a_difference_that_is_not_there():
    false = 0
    for seed in range(100):
        rng, policy = random.Random(seed), RankingPolicy(threshold_percent=0.5)
        worker = ScriptedWorker(
            lambda _, rng=rng: Measured(rng.gauss(20 * US, 3 * US), secs=0.001), start_secs=0
        )
        run(policy, [cases("a", "b", noise_timeout_secs=0.3)], worker)
        false += policy.change(0, 1).verdict != "inconclusive"

    assert false <= 1


def test_whoever_goes_first_in_a_turn_gains_nothing_by_it():
    bench, batches = Bench(), itertools.count()

    def entrant():
        executor = bench.executor(itertools.repeat(100 * US), open_ended=True, noise_timeout_secs=0.2)
        take = executor.take_turn

        def take_turn(**how):
            take(**how)
            if next(batches) % 2:
                executor.batches[-1].samples = [1.05 * secs for secs in executor.batches[-1].samples]

        executor.take_turn = take_turn
        return executor

    executors = [entrant(), entrant()]
    finished = rank(executors, bench)

    assert verdicts(finished, 2) == ["inconclusive"]


def test_a_gross_change_gets_its_verdict_from_two_turns():
    finished, secs = race([1, 200_000], noise_timeout_secs=1)  # a call of 4 s

    assert (verdicts(finished, 2), finished.decided) == (["slower"], True)
    assert secs < 30


def test_fixed_launches_end_the_race():
    finished, _ = race([1, 2], launches=30)

    assert verdicts(finished, 2) == ["slower"]


def test_one_callables_compilation_does_not_use_up_anothers_time():
    bench = Bench()
    quick = bench.executor(itertools.repeat(10 * US), open_ended=True)
    compiling = bench.executor(itertools.chain([60], itertools.repeat(10 * US)), open_ended=True)

    rank([quick, compiling], bench)

    assert quick.rule.kept[-1].launches == compiling.rule.kept[-1].launches == 16
