import itertools

import pytest

from tests.support.replay import Bench, warnings_of

CALL_SECS, IDLE_WATTS, EXTRA_WATTS = 1e-3, 100, 400


def test_joules_a_call_come_from_a_counter_that_ticks_ten_times_a_second():
    bench, ends = Bench(), []

    def times():
        while True:
            ends.append(bench.clock.now() + CALL_SECS)
            yield CALL_SECS

    def counter():
        tick = int(bench.clock.now() * 10) / 10
        return IDLE_WATTS * tick + EXTRA_WATTS * CALL_SECS * sum(end <= tick for end in ends)

    bench.card.energy_joules = counter

    energy = bench.measure(times(), energy=True)["energy"]

    assert energy["idle_power_watts"] == pytest.approx(IDLE_WATTS, rel=0.01)
    assert energy["joules_per_call"] == pytest.approx(0.5, rel=0.01)
    assert energy["joules_per_call_above_idle"] == pytest.approx(0.4, rel=0.01)
    assert energy["window_secs"] >= 2


def test_with_no_counter_energy_is_null_and_that_is_said():
    body = Bench().measure(itertools.repeat(CALL_SECS), energy=True)

    assert body["energy"] is None
    assert "energy counter" in warnings_of(body)["no_monitoring"]
