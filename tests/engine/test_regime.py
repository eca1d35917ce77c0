"""Burst and sustained, on the recording of a GEMM that meets the power cap."""

import itertools

import pytest

from adaptbench.engine.protocols import Reading
from tests.support.replay import BOOST_MHZ, US, Bench, CappedGemm, warnings_of


def test_burst_rests_enough_to_stay_at_the_boost_clock():
    bench = Bench(CappedGemm)

    body = bench.measure(bench.card.times(), min_secs=2)

    assert body["time_secs"]["median"] == pytest.approx(1373 * US, rel=0.005)
    assert body["telemetry"]["throttled_batches"] == 0
    assert body["telemetry"]["resting_secs"] > 0.5
    assert body["warnings"] == []


def test_burst_waits_for_a_card_that_starts_throttled():
    bench = Bench(lambda clock: CappedGemm(clock, load_secs=0.3))

    body = bench.measure(bench.card.times())

    assert body["time_secs"]["median"] == pytest.approx(1373 * US, rel=0.01)
    assert body["telemetry"]["resting_secs"] > 0.1


def test_a_throttled_batch_is_retaken():
    bench = Bench()
    bench.card.clock_mhz = lambda: 1500 if len(bench.timer.batch_sizes) == 4 and next(once, 0) else BOOST_MHZ
    once = iter([1])

    body = bench.measure("copy_512M")

    assert (body["telemetry"]["retaken_batches"], body["telemetry"]["throttled_batches"]) == (1, 0)
    assert bench.timer.batch_sizes == [1] + [2] * (body["calls"]["batches"] + 1)


def test_retakes_are_bounded_and_then_the_result_is_flagged():
    bench = Bench()
    bench.card.clock_mhz = lambda: 1500
    bench.card.read = lambda: Reading(35, 700, ("sw_thermal_slowdown",))

    body = bench.measure("copy_512M")

    assert 0 < body["telemetry"]["retaken_batches"] <= 10
    assert "from 1980 MHz to as low as 1500 MHz" in warnings_of(body)["throttled"]
    assert "cooling" in warnings_of(body)["throttled"]
    assert bench.clock.now() < 3


def test_an_idle_card_is_warmed_until_its_clock_has_ramped():
    bench = Bench()
    bench.card.clock_mhz = lambda: min(300 + 10_000 * bench.card.heated_secs, BOOST_MHZ)

    body = bench.measure("copy_512M")

    assert body["telemetry"]["sm_clock_mhz"]["min"] == BOOST_MHZ
    assert bench.card.heated_secs == pytest.approx(0.17, abs=0.01)


def test_a_clock_that_was_locked_lower_is_learned_once_and_is_no_throttling():
    bench = Bench()
    bench.card.clock_mhz = lambda: 1200

    first, second = bench.measure("copy_512M"), bench.measure("copy_512M")

    assert first["warnings"] == second["warnings"] == []
    seen = [second["telemetry"][key] for key in ("boost_clock_mhz", "held_clock_mhz", "resting_secs")]
    assert seen == [BOOST_MHZ, 1200, 0]


def test_a_clock_that_comes_to_be_held_during_a_run_is_a_warning_until_it_is_let_go():
    bench, seen = Bench(), []
    for mhz in (BOOST_MHZ, 1200, 1200, BOOST_MHZ):
        bench.card.clock_mhz = lambda mhz=mhz: mhz
        body = bench.measure("copy_512M")
        seen.append((list(warnings_of(body)), body["telemetry"]["held_clock_mhz"]))

    assert seen == [([], None), (["throttled"], 1200), (["throttled"], 1200), ([], None)]


def test_a_moments_overshoot_is_not_taken_for_the_boost_clock():
    bench = Bench()
    readings = itertools.chain([2056, 1980, 2040], itertools.repeat(1965))
    bench.card.clock_mhz = lambda: next(readings)

    body = bench.measure("copy_512M")

    assert (body["telemetry"]["boost_clock_mhz"], body["warnings"]) == (BOOST_MHZ, [])


def test_sustained_settles_first_and_the_power_cap_is_no_warning():
    bench = Bench(CappedGemm)

    body = bench.measure(bench.card.times(), regime="sustained")

    assert body["time_secs"]["median"] == pytest.approx(1598 * US, rel=0.02)
    assert body["telemetry"]["settling_secs"] >= 1.5
    assert body["telemetry"]["throttle_reasons"] == ["sw_power_cap"]
    assert body["warnings"] == []


def test_the_fall_from_boost_is_flagged_where_nothing_is_done_about_it():
    bench = Bench(CappedGemm)

    body = bench.measure(bench.card.times(), regime="free", min_secs=0.15)

    assert {"throttled", "drift"} <= warnings_of(body).keys()


def test_the_cutlass_preset_warms_up_runs_a_thousand_and_cools_down():
    bench = Bench()

    body = bench.measure(itertools.repeat(0.01), preset="cutlass")

    assert body["calls"]["warmup_calls"] >= 300
    assert body["calls"]["kernel_calls"] >= 1000
    assert bench.clock.now() - body["elapsed_secs"]["host"] == pytest.approx(1)
    assert not body["noise_timeout"]


@pytest.mark.parametrize(("warmup_launches", "settles"), [(None, True), (500, False)])
def test_fixed_launches_settle_unless_the_warm_up_is_counted_too(warmup_launches, settles):
    bench = Bench(CappedGemm)

    body = bench.measure(
        bench.card.times(), regime="sustained", launches=100, warmup_launches=warmup_launches
    )

    assert (body["telemetry"]["settling_secs"] > 0) == settles
    assert body["time_secs"]["median"] > 1500 * US
