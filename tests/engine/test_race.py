import itertools
import random

import pytest

from adaptbench.engine.race import Race
from tests.support.replay import US, Bench


def race(factors, seed=0, scatter=0.005, drift_per_sec=0.0, **settings):
    bench, rng = Bench(), random.Random(seed)

    def times(factor):
        while True:
            yield 3 * US + 20 * US * factor * rng.gauss(1, scatter) * (1 + drift_per_sec * bench.clock.now())

    executors = [bench.executor(times(f), max_gpu_ms_per_batch=1e-9, **settings) for f in factors]
    finished = Race(executors, bench.clock, threshold_percent=0.5)
    finished.run()
    return finished, bench.clock.now()


def verdicts(finished, count):
    return [finished.duel(0, index).verdict for index in range(1, count)]


@pytest.mark.parametrize("seed", range(10))
def test_one_percent_is_told_from_none_even_under_drift(seed):
    finished, secs = race([1, 1.01, 1, 0.99], seed, drift_per_sec=1.0)

    assert verdicts(finished, 4) == ["slower", "same", "faster"]
    assert finished.duel(0, 1).ratio == pytest.approx(1.01, abs=0.003)
    assert finished.decided
    assert secs < 1


def test_too_much_noise_leaves_it_undecided_at_the_time_limit():
    finished, secs = race([1, 1.002], scatter=0.3, noise_timeout_secs=0.2)

    assert (finished.decided, verdicts(finished, 2)) == (False, ["inconclusive"])
    assert secs == pytest.approx(0.2, abs=0.02)


def test_fixed_launches_end_the_race():
    finished, _ = race([1, 2], launches=30)

    assert verdicts(finished, 2) == ["slower"]


def test_one_callables_compilation_does_not_use_up_anothers_time():
    bench = Bench()
    quick = bench.executor(itertools.repeat(10 * US))
    compiling = bench.executor(itertools.chain([60], itertools.repeat(10 * US)))

    Race([quick, compiling], bench.clock, threshold_percent=0.5).run()

    assert quick.rule.kept[-1].launches == compiling.rule.kept[-1].launches == 16
