"""Batch sizing, stopping and the figure, on recorded timings."""

import itertools
import random
import re
import statistics

import pytest

from adaptbench.engine.checking import Checks
from adaptbench.engine.estimate import summarize
from adaptbench.engine.protocols import Batch
from adaptbench.engine.record import MOST_BATCHES, MOST_SAMPLES
from tests.support.replay import US, Bench, warnings_of


def scattered(mean, share, seed=0):
    rng = random.Random(seed)
    return (mean * rng.uniform(1 - share, 1 + share) for _ in itertools.count())


@pytest.mark.parametrize(("name", "cupti_us"), [("spin_2us", 2.85), ("copy_4M", 3.46), ("copy_512M", 349.6)])
def test_quiet_recordings_give_the_profilers_figure_quickly_and_with_no_warning(name, cupti_us):
    bench = Bench()

    body = bench.measure(name)

    times = body["time_secs"]
    assert times["median"] == pytest.approx(cupti_us * US, abs=0.6 * US)
    assert times["min"] <= times["q1"] <= times["median"] <= times["q3"] <= times["max"]
    assert times["ci95"][0] < times["median"] < times["ci95"][1]
    assert body["warnings"] == []
    assert bench.clock.now() < 0.1


def test_batches_double_from_one_until_they_hold_the_minimum():
    bench = Bench()

    body = bench.measure("copy_512M", min_gpu_ms_per_batch=10)

    assert bench.timer.batch_sizes == [1, 16] + [32] * 10
    assert (body["calls"]["batches"], body["calls"]["kernel_calls"]) == (10, 320)


@pytest.mark.parametrize(
    ("us", "settings", "launches"),
    [(60, {}, 8), (170, {}, 4), (350, {}, 2), (600, {}, 1), (170, {"min_gpu_ms_per_batch": 0.1}, 1)],
)
def test_by_default_a_batch_outvotes_its_first_launch_where_that_is_cheap(us, settings, launches):
    body = Bench().measure(itertools.repeat(us * US), **settings)

    assert body["calls"]["kernel_calls_per_batch"] == launches


def test_the_figure_does_not_jump_with_the_cluster_that_holds_the_median():
    low, high = (
        Bench().measure(itertools.cycle([10.0 * US] * count + [10.2 * US] * (16 - count))) for count in (9, 7)
    )

    assert high["correction"]["raw_median_secs"] - low["correction"]["raw_median_secs"] > 0.15 * US
    assert high["time_secs"]["median"] == pytest.approx(low["time_secs"]["median"], abs=0.03 * US)
    assert low["time_secs"]["median"] == pytest.approx(
        low["correction"]["raw_median_secs"] - low["correction"]["subtracted_secs"]
    )


def test_a_hiccup_in_the_first_batch_does_not_end_the_doubling():
    times = itertools.chain([10 * US] * 3, [500 * US], itertools.repeat(10 * US))

    assert Bench().measure(times)["calls"]["kernel_calls_per_batch"] == 16


def test_noise_is_the_windows_standard_deviation_over_its_mean():
    body = Bench().measure("copy_512M", output_batches=True, batch_window_size=7, min_secs=0.05)

    window = [batch["batch_ms"] for batch in body["batches"]][-7:]
    assert body["noise_percent"] == pytest.approx(100 * statistics.stdev(window) / statistics.mean(window))


def test_min_secs_is_kept_even_past_the_noise_timeout():
    bench = Bench()

    body = bench.measure("copy_512M", min_secs=2, noise_timeout_secs=1)

    assert 2 <= bench.clock.now() < 2.05
    assert not body["noise_timeout"]


def test_steady_scatter_is_averaged_out_by_longer_batches():
    body = Bench().measure(scattered(200 * US, 0.15))

    assert body["calls"]["kernel_calls_per_batch"] > 1
    assert not body["noise_timeout"]
    assert body["time_secs"]["median"] == pytest.approx(197 * US, rel=0.03)


def test_a_noise_timeout_names_a_tolerance_that_would_pass():
    bench = Bench()

    body = bench.measure(scattered(0.02, 0.3), noise_timeout_secs=2)

    assert body["noise_timeout"]
    assert 2 <= bench.clock.now() < 2.2
    advised = re.search(r"--noise-tolerance-percent (\d+)", warnings_of(body)["noise_timeout"])[1]
    assert not Bench().measure(scattered(0.02, 0.3), noise_tolerance_percent=advised)["noise_timeout"]


@pytest.mark.parametrize(("secs", "batches"), [(3, 4), (30, 1)])
def test_a_slow_kernel_ends_near_the_limit_and_is_flagged(secs, batches):
    body = Bench().measure(itertools.repeat(secs))

    assert (body["calls"]["batches"], body["calls"]["warmup_calls"]) == (batches, 1)
    assert f"Only {batches} of the window's 10" in warnings_of(body)["noise_timeout"]
    assert (body["noise_percent"] is None) == (batches == 1)


@pytest.mark.parametrize("launches", [1, 7, 10, 101])
def test_a_fixed_number_of_launches_is_kept_to_whatever_the_noise(launches):
    bench = Bench()

    body = bench.measure(scattered(0.1, 0.5), launches=launches, warmup_launches=5)

    assert (bench.timer.calls, body["calls"]["kernel_calls"]) == (5 + launches, launches)
    assert not body["noise_timeout"]


def test_a_timed_warm_up_is_apart_from_the_timed_loop():
    body = Bench().measure("copy_512M", warmup_secs=0.5, noise_timeout_secs=0.1)

    assert body["calls"]["warmup_calls"] == pytest.approx(0.5 / 353e-6, rel=0.1)
    assert not body["noise_timeout"]


def test_the_primbench_preset_reads_as_primbench_does():
    bench = Bench()

    body = bench.measure("copy_4M", preset="primbench")

    assert body["correction"] is None
    assert body["time_secs"]["median"] == pytest.approx(7 * US, abs=0.2 * US)
    assert body["calls"]["ms_per_batch"] >= 10
    assert body["telemetry"]["temp_celsius"]["min"] >= 50


def test_a_long_measurement_keeps_a_bounded_record():
    body = Bench().measure("spin_2us", min_secs=6)

    assert body["calls"]["batches"] > MOST_BATCHES == len(body["timeline"]["at_secs"])
    assert sum(body["timeline"]["samples"]) == len(body["raw_samples_secs"]) <= MOST_SAMPLES


def test_the_interval_holds_the_truth_when_batches_are_not_independent():
    def wandering(seed):
        rng = random.Random(seed)
        while True:
            level = rng.gauss(1000, 10)
            yield from (rng.gauss(level, 1) * US for _ in range(16))

    intervals = [
        Bench().measure(wandering(seed), launches=160, warmup_launches=16, correction=False)["time_secs"][
            "ci95"
        ]
        for seed in range(100)
    ]

    assert sum(low <= 1000 * US <= high for low, high in intervals) >= 90


def test_checks_have_their_turn_after_the_first_launch_between_batches_and_after_the_last():
    bench, seen = Bench(), []

    class Noting(Checks):
        def after_warm_up_call(self, number):
            return seen.append(bench.timer.calls)

        def between_batches(self, launch):
            seen.append("between")

        def finish(self):
            seen.append(bench.timer.calls)
            return {"checked": True}, []

    body = bench.measure("copy_512M", checks=Noting())

    assert seen[:4] == [1, 2, 3, "between"] and seen[-2:] == ["between", bench.timer.calls]
    assert body["checked"]


def test_progress_tells_the_noise_and_the_time_left():
    heard = []

    Bench().measure("copy_512M", listener=heard.append, min_secs=1, min_gpu_temp=45)

    assert [phase for phase, _ in itertools.groupby(p.phase for p in heard)] == [
        "warm-up",
        "warming",
        "measuring",
    ]
    assert heard[-1].noise_percent < heard[-1].tolerance_percent
    assert heard[-1].secs_left == pytest.approx(9, abs=0.1)


def test_a_slow_reset_does_not_grow_the_batch_into_a_noise_timeout():
    bench = Bench()

    def after_a_slow_reset():
        while True:
            bench.clock.sleep(0.04)
            yield 6 * US

    assert bench.measure(after_a_slow_reset())["warnings"] == []
    assert bench.clock.now() < 1


def test_a_single_launch_gets_a_wide_interval():
    times = Bench().measure("copy_512M", launches=1)["time_secs"]

    assert times["ci95"][1] > 1.09 * times["median"]


def test_the_launch_cycle_is_not_taken_for_noise():
    cycle = [Batch([(100 + 4 * (index % 2)) * US] * 4) for index in range(20)]

    assert summarize(cycle, corrected=False, tick_secs=32e-9).half_width < 0.05 * US
