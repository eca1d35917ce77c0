"""The figures beside the time, and the causes that are named, against a fake driver and on the host."""

import gc
import itertools
import mmap
from collections import deque

import numpy as np
import pytest

import adaptbench as ab
from adaptbench import cuda
from tests.support.fake_cuda import HOST_SECS
from tests.support.results import codes

US, MIB = 1e-6, 1 << 20


def call_of(fake, gpu_us, host_us=0, **more):
    return lambda: (fake.sleep(host_us * US), fake.work(gpu_us * US, **more))


@pytest.mark.parametrize(("gpu_us", "host_us"), [(20, 100), (100, 20), (50, 49), (3000, 10)])
def test_a_loop_goes_at_the_pace_of_the_slower_side(fake_gpu, gpu_us, host_us):
    result = ab.measure(call_of(fake_gpu, gpu_us, host_us))

    host_secs = host_us * US + HOST_SECS
    expected = (gpu_us * US, host_secs, max(gpu_us * US, host_secs))
    assert (result.seconds, result.host_seconds, result.loop_seconds) == pytest.approx(expected, rel=0.01)


def test_the_first_call_includes_its_compilation_but_not_the_reset(fake_gpu):
    waits = itertools.chain([2.0], itertools.repeat(0))

    result = ab.measure(
        lambda: (fake_gpu.sleep(next(waits)), fake_gpu.work(20 * US)), reset=lambda: fake_gpu.work(0.01)
    )

    assert result.first_call_seconds == pytest.approx(2.0, abs=1e-4)


@pytest.mark.parametrize(
    ("left_us", "pays_us", "expected_us"), [(0, 9, 0), (0.7, 9, 0), (7, 9, 7), (7, 2, 2)]
)
def test_write_back_is_the_next_sweeps_extra_time_or_what_the_call_itself_would_pay(
    fake_gpu, left_us, pays_us, expected_us
):
    def launch():
        after_writes = "memset 2 MiB" in fake_gpu.log[-3:]
        fake_gpu.work((20 + pays_us * after_writes) * US, dirty_secs=left_us * US)

    assert ab.measure(launch).writeback_seconds == pytest.approx(expected_us * US, abs=1e-9)


@pytest.mark.parametrize(
    ("gpu_us", "keywords", "measured"),
    [
        (20, {"launches": 10}, []),
        (20, {"reset": lambda: None}, ["writeback_secs"]),
        (20, {"hot": True}, ["loop_secs"]),
        (400_000, {}, []),
    ],
)
def test_a_pass_that_would_spoil_something_or_cost_seconds_is_left_out(fake_gpu, gpu_us, keywords, measured):
    record = ab.measure(call_of(fake_gpu, gpu_us, 9), **keywords).record

    assert [key for key in ("loop_secs", "writeback_secs") if record[key] is not None] == measured
    assert record["host_secs"] == pytest.approx(10 * US, rel=0.01)
    assert (record["peak_memory_bytes"], record["first_call_secs"] > 0) == (0, True)


def test_do_bench_takes_no_extra_passes(fake_gpu):
    assert ab.do_bench(call_of(fake_gpu, 20)) == pytest.approx(0.02)
    assert "work" not in fake_gpu.log[-fake_gpu.log[::-1].index("clock") - 1 :]


def test_peak_memory_is_the_most_held_at_once_by_the_call_alone(fake_gpu):
    held = [cuda.empty(MIB, np.uint8)]

    def launch():
        for nbytes in (3 * MIB, 2 * MIB):
            cuda.empty(nbytes, np.uint8)
        fake_gpu.work(20 * US)

    def reset():
        held[0] = cuda.empty(8 * MIB, np.uint8)

    result = ab.measure(launch, reset=reset)

    assert (result.peak_memory_bytes, codes(result)) == (3 * MIB, [])


def keeping(fake, kept, nbytes):
    return lambda: (kept.append(cuda.empty(nbytes, np.uint8)), fake.work(20 * US))


def test_memory_that_every_call_keeps_is_named(fake_gpu):
    result = ab.measure(keeping(fake_gpu, [], MIB))

    assert codes(result) == ["growing_memory"]
    assert "keeps 1 MiB" in result.warnings[0].message


def test_the_measurement_stops_before_memory_runs_out(fake_gpu):
    result = ab.measure(keeping(fake_gpu, [], 200 * MIB))

    assert (codes(result), result.seconds) == (["growing_memory"], pytest.approx(20 * US))
    assert "stopped early" in result.warnings[0].message


def test_memory_that_runs_out_at_once_has_its_cause_on_the_error(fake_gpu):
    with pytest.raises(ab.MeasurementError, match=r"(?s)out of memory.*growing_memory: Each call kept 2 GiB"):
        ab.measure(keeping(fake_gpu, [], 2048 * MIB))


def test_a_cache_that_fills_and_garbage_in_cycles_are_no_growth(fake_gpu):
    def with_cycle():
        cycle = [cuda.empty(MIB, np.uint8)]
        cycle.append(cycle)
        fake_gpu.work(20 * US)

    assert codes(ab.measure(keeping(fake_gpu, deque(maxlen=12), MIB))) == []
    assert codes(ab.measure(with_cycle)) == []


def test_memory_that_runs_out_in_a_comparison_has_its_cause_too(fake_gpu):
    with pytest.raises(ab.MeasurementError, match="growing_memory: Each call kept"):
        ab.compare({"clean": call_of(fake_gpu, 30), "leaky": keeping(fake_gpu, [], 2048 * MIB)})


def rotating(fake, set_bytes, keep):
    def launch(array):
        keep(array)
        fake.work(20 * US)

    return ab.measure(launch, buffers=lambda: cuda.empty(set_bytes, np.uint8))


def test_what_each_set_of_buffers_gains_once_is_no_growth(fake_gpu):
    def give_gradient(array):
        array.grad = cuda.empty(256, np.uint8)

    result = rotating(fake_gpu, 256, give_gradient)

    assert result.record["method"]["buffer_sets"] > result.record["calls"]["kernel_calls"]
    assert codes(result) == []


@pytest.mark.parametrize(("set_bytes", "kept_bytes"), [(MIB // 4, MIB), (256, 20 * MIB)])
def test_growth_under_rotation_is_named_if_it_goes_on_or_would_run_out(fake_gpu, set_bytes, kept_bytes):
    kept = []

    result = rotating(fake_gpu, set_bytes, lambda _: kept.append(cuda.empty(kept_bytes, np.uint8)))

    assert codes(result) == ["growing_memory"]


def test_reading_through_a_mapped_file_is_no_growth(tmp_path):
    (tmp_path / "data").write_bytes(bytes(52 * MIB))
    rows = iter(np.memmap(tmp_path / "data", mode="r").reshape(-1, MIB // 2))

    result = ab.measure(lambda: next(rows).max(), device="cpu", launches=100)

    assert "growing_memory" not in codes(result)


def allocating():
    launch = cuda.compile('extern "C" __global__ void work() {}', "work").bind(grid=1, block=1)
    return lambda: (cuda.empty(MIB, np.uint8), launch())


@pytest.mark.parametrize(
    ("keywords", "peak"),
    [
        ({"timer": "graph"}, MIB),
        ({"timer": "graph", "warmup_launches": 1}, None),
        ({"warmup_launches": 1, "warmup_secs": 0.1}, MIB),
    ],
)
def test_peak_memory_after_a_short_warm_up_is_the_callables_or_unknown(fake_gpu, keywords, peak):
    assert ab.measure(allocating(), **keywords).peak_memory_bytes == peak


def test_a_slow_second_call_does_not_keep_rotation_from_launching_back_to_back(fake_gpu):
    waits = itertools.chain([0, 0.01], itertools.repeat(0))

    result = rotating(fake_gpu, MIB, lambda _: fake_gpu.sleep(next(waits)))

    assert result.record["method"]["launches_per_sample"] == 32


def test_a_rivals_growth_is_not_the_others(fake_gpu):
    ranking = ab.compare({"clean": call_of(fake_gpu, 30), "leaky": keeping(fake_gpu, [], MIB)})

    assert [codes(result) for result in ranking.results.values()] == [[], ["growing_memory"]]


def test_host_code_that_keeps_memory_is_named():
    gc.collect()  # Earlier tests' garbage, if freed midway, would hide some of the growth.
    kept = []

    def keep():
        # Straight from the system, since the allocator may have resident memory to spare from earlier tests.
        kept.append(mmap.mmap(-1, MIB, flags=mmap.MAP_PRIVATE))
        kept[-1].write(bytes(MIB))

    result = ab.measure(keep, device="cpu", launches=100)

    assert "growing_memory" in codes(result)


def test_a_winner_that_loses_in_a_loop_is_said_to(fake_gpu):
    ranking = ab.compare({"graph": call_of(fake_gpu, 60, 5), "eager": call_of(fake_gpu, 50, 400)})

    assert ranking.fastest == "eager"
    assert "slower in a loop" in repr(ranking)
