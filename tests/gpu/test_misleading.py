"""Callables that would hang or mislead a plain timer, on a real GPU."""

import itertools
import subprocess
import sys
import time

import pytest

import adaptbench as ab
from adaptbench import cuda
from tests.support.results import codes

pytestmark = pytest.mark.gpu
US = 1e-6


@pytest.mark.parametrize("secs", [350 * US, 10 * US])
@pytest.mark.parametrize("also_here", [False, True])
def test_work_on_a_side_stream_is_timed(spin, torch, secs, also_here):
    side = torch.cuda.Stream()
    there, here = spin(secs, stream=side), spin(2 * US)

    result = ab.measure(lambda: (there(), also_here and here()), noise_timeout_secs=0.3)

    assert "escaped_work" in codes(result)
    assert result.seconds == pytest.approx(secs, abs=8 * US)


def test_a_side_stream_that_is_joined_or_named_or_current_is_healthy(spin, torch):
    side = torch.cuda.Stream()
    there = spin(50 * US, stream=side)

    def joined():
        side.wait_stream(torch.cuda.current_stream())
        there()
        torch.cuda.current_stream().wait_stream(side)

    results = [ab.measure(joined, noise_tolerance_percent=10), ab.measure(there, stream=side)]
    with torch.cuda.stream(side):
        results.append(ab.measure(there))

    assert [codes(result) for result in results] == [[], [], []]
    assert all(50 * US < result.seconds < 75 * US for result in results)


@pytest.mark.parametrize("hot", [False, True])
def test_no_work_tells_an_empty_kernel_from_a_tiny_one(torch, hot):
    dead = cuda.compile("__global__ void dead(float* x) { float y = x[0] * 2; }", "dead")
    x = torch.ones(1, device="cuda")

    assert codes(ab.measure(lambda: None, hot=hot)) == ["no_work"]
    assert codes(ab.measure(dead.bind(x, grid=1, block=32), hot=hot)) == ["no_work"]
    assert codes(ab.measure(lambda: x.add_(1), hot=hot)) == []


def test_two_paths_are_multimodal_and_a_slowing_kernel_drifts(spin):
    paths = itertools.cycle([spin(20 * US), spin(26 * US)])
    slowing = iter([spin((100 + 0.1 * i) * US) for i in range(400)])

    assert codes(ab.measure(lambda: next(paths)())) == ["multimodal"]
    assert codes(ab.measure(lambda: next(slowing)(), launches=300)) == ["drift"]


def test_a_kernel_that_spoils_its_input_fails_unless_that_is_restored(torch):
    x = torch.ones(1024, device="cuda")

    with pytest.raises(ab.MeasurementError, match="after the timed launches"):
        ab.measure(lambda: x.mul_(2), check=lambda: x == 2, restore=False)
    assert ab.measure(lambda: x.mul_(2), reset=lambda: x.fill_(1), check=lambda: x == 2).record["checked"]


NEIGHBOUR = """
import sys
from adaptbench.backends.cuda.monitor.card import CudaCard
card = CudaCard.current()
card.heat(0.001)
print(flush=True)
sys.stdin.readline()
print(flush=True)
for _ in range(2000):
    card.heat(0.005)
"""


def test_a_neighbour_counts_once_it_works(spin):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", NEIGHBOUR], **pipes) as neighbour:
        try:
            neighbour.stdout.readline()
            idle = ab.measure(spin(100 * US))
            print(file=neighbour.stdin, flush=True)
            neighbour.stdout.readline()
            time.sleep(0.5)  # for which the last look holds, unless samples are interrupted
            busy = ab.measure(spin(100 * US), noise_timeout_secs=0.3)
        finally:
            neighbour.kill()

    assert (codes(idle), idle.record["telemetry"]["other_processes"]) == ([], 1)
    assert "shared_gpu" in codes(busy)
