"""The figures beside the time, and calls too long for one gate, on a real GPU."""

import itertools
import time

import numpy as np
import pytest

import adaptbench as ab
from adaptbench import cuda
from adaptbench.measuring.execute import execute
from adaptbench.settings import resolve
from tests.support.results import codes

pytestmark = pytest.mark.gpu
US, MIB = 1e-6, 1 << 20


def busy(secs):
    until = time.perf_counter() + secs
    while time.perf_counter() < until:
        pass


@pytest.mark.parametrize("timer", ["events", "cupti"])
@pytest.mark.parametrize(("gpu_us", "host_us"), [(20, 300), (300, 20)])
def test_a_loop_goes_at_the_pace_of_the_slower_side(spin, timer, gpu_us, host_us):
    launch = spin(gpu_us * US)

    result = ab.measure(lambda: (busy(host_us * US), launch()), timer=timer)

    assert result.seconds == pytest.approx(gpu_us * US, abs=2 * US)
    assert result.host_seconds == pytest.approx(host_us * US, abs=30 * US)
    assert result.loop_seconds == pytest.approx(300 * US, rel=0.12)


def test_writes_are_written_back_later_and_reads_are_not(torch):
    x = torch.ones(5 * MIB, device="cuda")
    y = torch.empty_like(x)

    writing, reading = ab.measure(lambda: torch.neg(x, out=y)), ab.measure(x.sum)

    assert writing.writeback_seconds > 0.1 * writing.seconds  # a sixth on an H200, and more on an H100
    assert reading.writeback_seconds < 0.1 * reading.seconds


@pytest.mark.parametrize("timer", ["events", "cupti", "graph"])
def test_a_call_of_many_launches_gets_the_gpus_time_all_the_same(spin, timer):
    launch = spin(2 * US)

    few, many = (
        ab.measure(lambda n=n: [(busy(8 * US), launch()) for _ in range(n)], timer=timer) for n in (500, 2000)
    )

    assert codes(many) == []
    assert many.seconds == pytest.approx(4 * few.seconds, rel=0.05)


def test_many_launches_on_a_joined_side_stream_are_not_lost(spin, torch):
    side = torch.cuda.Stream()
    launch = spin(20 * US, stream=side)  # long beside the gaps, which on a side stream move by over 1 µs

    def joined(count):
        side.wait_stream(torch.cuda.current_stream())
        for _ in range(count):
            busy(40 * US)
            launch()
        torch.cuda.current_stream().wait_stream(side)

    few, many = (ab.measure(lambda n=n: joined(n), noise_timeout_secs=1) for n in (500, 2000))

    assert many.seconds == pytest.approx(4 * few.seconds, rel=0.15)


def test_many_launches_that_also_wait_still_end(spin):
    launch, x = spin(2 * US), cuda.empty(1)

    result = ab.measure(lambda: ([launch() for _ in range(1500)], x.to_numpy()), noise_timeout_secs=1)

    assert 3000 * US < result.seconds < 2 * result.loop_seconds


def test_a_copy_to_pageable_memory_has_not_escaped(torch):
    x = torch.ones(MIB, device="cuda")

    assert "escaped_work" not in codes(ab.measure(x.cpu, noise_timeout_secs=0.2))


@pytest.mark.parametrize("period", [2, 4, 15])
@pytest.mark.parametrize("how", [{}, {"hot": True}, {"timer": "cupti"}, {"launches": 120}])
def test_uneven_calls_cost_their_average(spin, period, how):
    launch, calls = spin(100 * US), itertools.count()

    result = ab.measure(lambda: next(calls) % period or launch(), **how)

    assert (codes(result), result.record["uneven"]["averaged_calls"]) == ([], period)
    assert result.seconds == pytest.approx(ab.measure(launch, **how).seconds / period, rel=0.06)


@pytest.mark.parametrize("elements", [1 << 10, 1 << 20])
@pytest.mark.parametrize("how", [{}, {"hot": True}, {"sync": True}])
def test_short_ordinary_calls_are_never_averaged(torch, elements, how):
    x = torch.ones(elements, device="cuda")

    results = [ab.measure(lambda: x.cumsum(0).neg(), noise_timeout_secs=0.1, **how) for _ in range(20)]

    assert {result.statistic for result in results} == {"median"}


@pytest.mark.parametrize("mib", [4, 16, 32, 128])
@pytest.mark.parametrize("how", [{}, {"hot": True}, {"launches": 50}])
def test_a_healthy_copy_is_not_above_peak_and_its_share_counts_the_write_back(torch, mib, how):
    def copy(state):
        x, out = torch.ones(2, mib * MIB, dtype=torch.uint8, device="cuda")
        state.add_reads(mib * MIB)
        state.add_writes(mib * MIB)
        state.run(lambda: out.copy_(x))

    record = execute(copy, name="copy", device="gpu", settings=resolve(how))

    assert "above_peak" not in [warning["code"] for warning in record["warnings"]]
    assert how or record["ceiling"]["percent"] <= 100


def test_growing_memory_is_named(spin):
    launch, kept = spin(100 * US), []

    assert "growing_memory" in codes(ab.measure(lambda: (kept.append(cuda.empty(MIB, np.uint8)), launch())))


@pytest.mark.parametrize("timer", ["events", "graph"])
def test_one_kernel_twice_on_shared_inputs_is_the_same(torch, timer):
    ranking = ab.compare(
        dict.fromkeys("ab", lambda x, out: torch.neg(x, out=out)),
        inputs=lambda: (torch.ones(16 * MIB, device="cuda"), torch.zeros(16 * MIB, device="cuda")),
        check=lambda x, out: out == -1,
        timer=timer,
    )

    assert ranking.verdicts["b"] == "same"
