"""The loop that shows a core's speed, on a made-up clock."""

import itertools
from types import SimpleNamespace

import pytest

from adaptbench.backends import host
from adaptbench.measuring.execute import execute
from adaptbench.settings import Settings


@pytest.mark.parametrize(("slow_secs", "reading", "most_secs"), [(0.003, 40e-6, 0.004), (9.0, 60e-6, 0.006)])
def test_a_core_gets_a_moment_to_recover_from_the_benchmark(monkeypatch, slow_secs, reading, most_secs):
    clock = [-1.0]

    def loop_secs():
        secs = 60e-6 if 0 <= clock[0] < slow_secs else 40e-6
        clock[0] += secs
        return secs

    monkeypatch.setattr(host, "_loop_secs", loop_secs)
    monkeypatch.setattr(host, "perf_counter", lambda: clock[0])
    reference = host._Reference()
    clock[0] = 0.0
    for _ in range(4):
        reference.read()
    assert list(reference.latest) == [reading] * 4 and clock[0] < most_secs


@pytest.fixture
def measure(monkeypatch):
    """A later round on a core that has its full speed for `spell_secs` in every 0.1 s, and else takes 1.7."""

    def measure(spell_secs, call_secs=lambda: 100e-6, **options):
        clock = [0.02]

        def work(secs):
            secs *= 1.0 if clock[0] % 0.1 < spell_secs else 1.7
            clock[0] += secs
            return secs

        monkeypatch.setattr(host, "_loop_secs", lambda: work(40e-6))
        monkeypatch.setattr(host, "perf_counter", lambda: clock[0])
        monkeypatch.setattr(
            "adaptbench.measuring.round.WallClock", lambda: SimpleNamespace(now=lambda: clock[0])
        )
        outcome = execute(
            lambda state: state.run(lambda: work(call_secs())),
            **{"name": "work", "device": "cpu", "settings": Settings(), "round_number": 1} | options,
        )
        return outcome, clock[0] - 0.02

    return measure


def test_a_waiting_round_gathers_its_batches_from_short_spells_of_full_speed(measure):
    assert measure(0.008)[0].body["time_secs"]["median"] == pytest.approx(170e-6)
    outcome, secs = measure(0.008, most_reference_secs=52e-6)
    assert outcome.body["time_secs"]["median"] == pytest.approx(100e-6)
    assert outcome.body["calls"]["reference_secs"] == outcome.best_reference_secs == 40e-6
    assert not outcome.body["noise_timeout"] and 0.1 < secs < 0.5


def test_it_keeps_the_callables_own_slow_calls(measure):
    calls = itertools.cycle([100e-6, 300e-6, 300e-6, 300e-6])
    times = measure(0.02, lambda: next(calls), most_reference_secs=52e-6)[0].body["time_secs"]
    assert (times["median"], times["mean"]) == pytest.approx((300e-6, 250e-6), rel=1e-3)


def test_with_no_such_spell_it_ends_with_a_whole_slow_batch(measure):
    outcome, secs = measure(0.0, most_reference_secs=52e-6)
    assert outcome.body["time_secs"]["median"] == pytest.approx(170e-6)
    assert outcome.body["calls"]["ms_per_batch"] >= 1 and secs == pytest.approx(1, abs=0.05)


def test_a_fixed_count_of_launches_does_not_wait(measure):
    outcome, secs = measure(0.0, most_reference_secs=52e-6, settings=Settings(launches=20))
    assert outcome.body["calls"]["kernel_calls"] == 20 and secs < 0.1
