"""Kernels of known length, on a real GPU."""

import time

import numpy as np
import pytest

import adaptbench as ab
from adaptbench import cuda
from adaptbench.backends.cuda.compile.parameters import KERNELS
from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.errors import BandError
from tests.support.results import codes

pytestmark = pytest.mark.gpu
US = 1e-6


@pytest.mark.parametrize(
    "settings", [{}, {"hot": True}, {"cache": "write"}, {"timer": "graph"}, {"launches": 50}], ids=str
)
def test_a_20_us_kernel_reads_20_us(spin, settings):
    result = ab.measure(spin(20 * US), **settings)

    assert result.seconds == pytest.approx(20.7 * US, abs=0.7 * US)
    assert result.ci95[0] < result.seconds < result.ci95[1]
    assert codes(result) == []


@pytest.mark.parametrize(("timer", "expected"), [("events", 3), ("cupti", 3), ("graph", 0)])
def test_a_calls_kernels_are_counted(spin, timer, expected):
    launch = spin(5 * US)

    result = ab.measure(lambda: (launch(), launch(), launch()), reset=launch, timer=timer)

    assert result.record["calls"]["kernels_per_call"] == expected


def test_host_time_before_the_launch_is_not_timed(spin):
    launch = spin(20 * US)

    late = ab.measure(lambda: (time.sleep(0.001), launch()))

    assert late.seconds == pytest.approx(ab.measure(launch).seconds, abs=1 * US)
    assert codes(late) == []


def test_slow_host_code_keeps_the_gate(spin):
    launch = spin(200 * US)

    result = ab.measure(lambda: (time.sleep(0.6), launch()), launches=1, warmup_launches=1)

    assert (result.seconds, codes(result)) == (pytest.approx(200 * US, rel=0.02), [])


def test_reset_is_not_timed(spin):
    assert ab.measure(spin(20 * US), reset=spin(300 * US)).seconds == pytest.approx(20.7 * US, abs=1 * US)


def test_a_huge_batch_does_not_stall(spin):
    result = ab.measure(spin(2 * US), hot=True, regime="free", launches=6000, batch_window_size=2)

    assert (result.record["calls"]["kernel_calls_per_batch"], codes(result)) == (3000, [])


def test_the_gate_ends_by_itself_in_real_time():
    resources = CudaCard.current().resources

    waited = resources.time_once(lambda: cuda.empty(1).to_numpy())

    assert resources.gate.last_expired == resources.gate.ticket
    assert waited >= 0


def test_rotation_reads_slower_than_a_hot_cache():
    count = CudaCard.current().device.l2_bytes // 4 // 16
    kernel = cuda.compile(KERNELS / "copy.cu", "copy")

    def buffers():
        return cuda.empty((count, 4)), cuda.empty((count, 4))

    def copy(x, y):
        kernel.bind(x, y, count, grid=-(-count // 256), block=256)()

    rotated, hot = ab.measure(copy, buffers=buffers), ab.measure(copy, buffers=buffers, hot=True)

    assert rotated.record["method"]["buffer_sets"] == 4
    assert rotated.seconds > 1.1 * hot.seconds
    assert codes(rotated) == []


def test_scalars_are_converted_to_the_parameters_types():
    source = (
        "__global__ void put(double* out, float a, double b, char c, long long d) { *out = a + b + c + d; }"
    )
    out = cuda.to_device(np.zeros(1))

    cuda.compile(source, "put").bind(out, 2, 0.5, -3, 1 << 40, grid=1, block=1)()

    assert out.to_numpy()[0] == (1 << 40) - 0.5


def test_compare_ranks_kernels_one_percent_apart(spin):
    ranking = ab.compare({"base": spin(50 * US), "twin": spin(50 * US), "slow": spin(50.5 * US)})

    assert dict(ranking.verdicts) == {"base": "same", "twin": "same", "slow": "slower"}
    assert ranking.ratios["slow"] == pytest.approx(1.01, abs=0.003)


def test_energy_is_above_idle_power_times_the_time(spin):
    energy = ab.measure(spin(1000 * US), energy=True).record["energy"]

    assert energy["idle_power_watts"] > 1
    assert energy["joules_per_call"] == pytest.approx(energy["power_watts"] * 1000 * US, rel=0.05)
    assert energy["power_watts"] >= energy["idle_power_watts"]


def test_a_band_above_resting_is_reached_and_held(spin):
    low = CudaCard.current().learned.resting_celsius + 8

    record = ab.measure(spin(20 * US), min_gpu_temp=low, max_gpu_temp=low + 10, min_secs=1).record

    temps = record["telemetry"]["temp_celsius"]
    assert low <= temps["min"] <= temps["max"] <= low + 10
    assert record["telemetry"]["warming_secs"] > 0


@pytest.mark.parametrize(
    "band", [{"min_gpu_temp": 120, "max_warming_secs": 0.3}, {"max_gpu_temp": 1, "max_cooling_secs": 0.3}]
)
def test_a_band_out_of_reach_is_an_error(spin, band):
    with pytest.raises(BandError, match=r"reached \d+ °C.*would work is --min-gpu-temp"):
        ab.measure(spin(20 * US), **band)
