"""Bands, set and learned, on recorded warming and cooling curves."""

import re

import pytest

from adaptbench.engine.protocols import Learned, Reading
from adaptbench.errors import BandError
from tests.support.replay import BOOST_MHZ, Bench, ReplayCard, warnings_of


class NoSensor(ReplayCard):
    unmonitored = "NVML: Not Supported"

    def __init__(self, clock):
        super().__init__(clock)
        self.learned, self.processes = Learned(BOOST_MHZ, None), None

    def read(self):
        return Reading()


def test_a_cold_card_is_heated_into_the_band_and_that_is_no_noise_timeout():
    body = Bench().measure("copy_512M", min_gpu_temp=50, max_gpu_temp=60, noise_timeout_secs=0.5)

    telemetry = body["telemetry"]
    assert telemetry["temp_celsius"]["min"] >= 50
    assert telemetry["warming_secs"] > 0.5
    assert telemetry["band_celsius"] == {"min": 50, "max": 60, "learned": False}
    assert body["warnings"] == []


def test_a_hot_card_is_waited_for():
    bench = Bench()
    bench.card.start_cooling("idle_after_gemm")

    telemetry = bench.measure("copy_512M", max_gpu_temp=50)["telemetry"]

    assert telemetry["temp_celsius"]["max"] <= 50
    assert telemetry["cooling_secs"] > 0
    assert bench.card.heated_secs == 0


@pytest.mark.parametrize(
    "band", [{"min_gpu_temp": 80, "max_warming_secs": 5}, {"max_gpu_temp": 20, "max_cooling_secs": 5}]
)
def test_a_band_out_of_reach_is_an_error_with_one_that_works(band):
    bench = Bench()

    with pytest.raises(BandError, match=r"reached \d+ °C after 5 s") as raised:
        bench.measure("copy_512M", **band)

    assert bench.clock.now() == pytest.approx(5, abs=0.1)
    low, high = re.search(r"--min-gpu-temp (\d+) --max-gpu-temp (\d+)", str(raised.value)).groups()
    assert Bench().measure("copy_512M", min_gpu_temp=low, max_gpu_temp=high)["warnings"] == []


def test_with_no_band_a_rested_card_is_left_alone():
    telemetry = Bench().measure("copy_512M")["telemetry"]

    assert telemetry["band_celsius"] == {"min": 35, "max": 45, "learned": True}
    assert telemetry["warming_secs"] == telemetry["cooling_secs"] == 0


def test_with_no_band_the_card_cools_after_heavy_work():
    bench = Bench()
    bench.card.start_cooling("idle_after_heater")

    body = bench.measure("copy_512M")

    assert body["telemetry"]["temp_celsius"]["max"] <= 45
    assert 0 < body["telemetry"]["cooling_secs"] < 1
    assert body["warnings"] == []


def test_a_card_that_stays_warm_gives_one_warning_and_no_error():
    bench = Bench()
    bench.card.read = lambda: Reading(70, 200, ())

    first, second = bench.measure("copy_512M"), bench.measure("copy_512M")

    assert "stayed at 70 °C" in warnings_of(first)["temperature"]
    assert (second["warnings"], second["telemetry"]["cooling_secs"]) == ([], 0)


def test_with_no_sensor_timing_goes_on_and_the_record_says_so():
    body = Bench(NoSensor).measure("copy_512M")

    assert list(warnings_of(body)) == ["no_monitoring"]
    assert body["gpu_temp_celsius"] == {"start": None, "end": None}
    unknown = ("temp_celsius", "power_watts", "throttle_reasons", "band_celsius", "other_processes")
    assert [body["telemetry"][key] for key in unknown] == [None] * 5


def test_a_set_band_with_no_sensor_is_an_error():
    with pytest.raises(BandError, match=r"cannot be read \(NVML: Not Supported\)"):
        Bench(NoSensor).measure("copy_512M", min_gpu_temp=40)


def test_time_spent_cooling_is_not_counted_against_the_noise_timeout():
    bench, hot_until = Bench(), 0.0

    def times():
        nonlocal hot_until
        while True:
            hot_until = bench.clock.now() + 0.5
            yield 1e-3

    bench.card.read = lambda: Reading(70 if bench.clock.now() < hot_until else 50)

    body = bench.measure(times(), max_gpu_temp=60, noise_timeout_secs=1)

    assert body["telemetry"]["cooling_secs"] > 4
    assert (body["noise_timeout"], body["calls"]["batches"]) == (False, 10)
