"""The order of the driver calls, and what the timers make of it, against a fake driver."""

import gc
from functools import partial

import numpy as np
import pytest

import adaptbench as ab
from adaptbench import cuda
from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.backends.cuda.timing.lateness import Lateness
from adaptbench.backends.cuda.timing.resources import coarsest_tick
from adaptbench.measuring.execute import execute
from adaptbench.settings import resolve
from tests.support.fake_cuda import L2_BYTES
from tests.support.results import codes

US = 1e-6
WORK = 20 * US


def around_last(log, before, after):
    """Around the last timed launch. The extra passes come after the last look at the clock."""
    log = log[: len(log) - log[::-1].index("clock")]
    at = len(log) - 1 - log[::-1].index("work")
    return log[at - before : at + after + 1]


def test_a_launch_is_reset_swept_gated_and_bracketed_by_events(fake_gpu):
    open_during_calls = []

    def launch():
        open_during_calls.append(fake_gpu.gates_are_open())
        fake_gpu.work(WORK)

    result = ab.measure(launch, reset=lambda: fake_gpu.work(WORK, name="reset"))

    assert around_last(fake_gpu.log, 4, 1) == ["reset", "sweep", "gate", "event", "work", "event"]
    assert open_during_calls[:3] == [True] * 3, "the warm-up has the stream open"
    assert not any(open_during_calls[3:][: result.record["calls"]["kernel_calls"]])
    assert fake_gpu.gates_are_open()
    assert fake_gpu.log.count("cuCtxResetPersistingL2Cache") >= result.record["calls"]["kernel_calls"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"hot": True}, ["event", "gate", "event", "work", "event"]),
        ({"sync": True}, ["sweep", "event", "work", "event"]),
        ({"cache": "write", "correction": False}, ["memset 256 MiB", "gate", "event", "work", "event"]),
    ],
)
def test_settings_change_the_sequence(fake_gpu, settings, expected):
    result = ab.measure(lambda: fake_gpu.work(WORK), **settings)

    assert around_last(fake_gpu.log, len(expected) - 2, 1) == expected
    assert codes(result) == []


def test_the_events_own_cost_is_measured_and_subtracted(fake_gpu):
    record = ab.measure(lambda: fake_gpu.work(WORK)).record

    assert record["time_secs"]["median"] == pytest.approx(WORK)
    assert record["correction"]["subtracted_secs"] == pytest.approx(2.5 * US)
    assert record["correction"]["raw_median_secs"] == pytest.approx(22.5 * US)
    assert record["raw_samples_secs"][0] == pytest.approx(22.5 * US)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, 5), ({"hot": True}, 5), ({"regime": "free"}, 5), ({"sync": True}, None)],
    ids=str,
)
def test_a_calls_kernels_are_counted_and_its_resets_are_not(fake_gpu, settings, expected):
    result = ab.measure(
        lambda: [fake_gpu.work(WORK) for _ in range(5)], reset=lambda: fake_gpu.work(WORK), **settings
    )

    assert result.record["calls"]["kernels_per_call"] == expected


def test_the_interval_allows_for_the_gaps_between_a_calls_kernels(fake_gpu):
    one = ab.measure(lambda: fake_gpu.work(WORK))
    five = ab.measure(lambda: [fake_gpu.work(WORK / 5) for _ in range(5)])

    assert one.seconds == pytest.approx(five.seconds)
    assert one.ci95[1] - one.seconds == pytest.approx(0.16 * US, rel=0.05)
    assert five.ci95[1] - five.seconds == pytest.approx(0.92 * US, rel=0.05)


def test_uncorrected_times_are_what_the_events_read(fake_gpu):
    result = ab.measure(lambda: fake_gpu.work(WORK), correction=False)

    assert result.seconds == pytest.approx(22.5 * US)
    assert result.record["correction"] is None


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt, SystemExit])
def test_the_gate_is_released_whatever_the_callable_raises(fake_gpu, error):
    def launch():
        if not fake_gpu.gates_are_open():
            raise error

    with pytest.raises(error):
        ab.measure(launch)

    assert fake_gpu.gates_are_open()
    assert ab.measure(lambda: fake_gpu.work(WORK)).seconds == pytest.approx(WORK)


def test_the_queue_stays_short_however_large_the_batch(fake_gpu):
    ab.measure(lambda: fake_gpu.work(WORK), correction=False)
    fake_gpu.streams.deepest_queue = 0

    result = ab.measure(lambda: fake_gpu.work(WORK), regime="free", correction=False, launches=20_000)

    assert result.record["calls"]["kernel_calls_per_batch"] == 2000
    assert fake_gpu.streams.deepest_queue <= 30


def leave_garbage_whose_freeing_waits(fake_gpu):
    class Garbage:
        def __del__(self):
            fake_gpu.cuStreamSynchronize(0)

    garbage = Garbage()
    garbage.cycle = garbage
    del garbage
    [[] for _ in range(10_000)]


def test_garbage_is_not_collected_behind_the_gate(fake_gpu):
    def launch():
        fake_gpu.work(WORK)
        if fake_gpu.log.count("work") == 30:
            leave_garbage_whose_freeing_waits(fake_gpu)

    assert codes(ab.measure(launch)) == []
    assert gc.isenabled()


def test_nor_is_it_collected_while_our_own_work_is_timed(fake_gpu):
    resources = CudaCard.current().resources

    resources.time_once(lambda: leave_garbage_whose_freeing_waits(fake_gpu))

    assert resources.gate.last_expired < resources.gate.ticket
    assert gc.isenabled()


@pytest.mark.parametrize("kernels", [1, 2, 3])
def test_the_slow_one_of_every_four_launches_falls_on_each_kernel_in_turn(fake_gpu, kernels):
    fake_gpu.every_fourth_secs = US

    record = ab.measure(lambda: [fake_gpu.work(WORK) for _ in range(kernels)], min_launches=64).record

    for start in range(0, 64, 8):
        cycle = np.subtract(record["raw_samples_secs"][start : start + 8], kernels * WORK + 2.5 * US)
        assert cycle.sum() == pytest.approx(2 * kernels * US)


@pytest.mark.parametrize("kernels", [1, 2, 5])
def test_a_late_stop_event_is_the_timers_cost_and_not_the_calls(fake_gpu, kernels):
    fake_gpu.late_stop_secs = US

    def spread(**settings):
        result = ab.measure(lambda: [fake_gpu.work(WORK) for _ in range(kernels)], **settings)
        return result.record["time_secs"]["max"] - result.record["time_secs"]["min"]

    assert spread() == pytest.approx(0, abs=1e-9)
    assert spread(correction=False) == pytest.approx(US * (kernels > 1), abs=1e-9)


def test_only_samples_that_can_have_been_late_are_moved():
    quarter, half = Lateness(1, 0.25), Lateness(1, 0.5)

    assert quarter.taken_off([5, 5, 6, 5, 5, 6, 6, 6]) == [5, 5, 6, 5, 5, 6, 5, 5]
    assert half.taken_off([5, 5, 6, 5, 5, 6, 6, 6]) == [5] * 8
    assert half.taken_off([5, 5.1, 5.2, 5.3]) == [5, 5.1, 5.2, 5.3]
    assert quarter.taken_off([5, 9, 5]) == [5, 9, 5]


@pytest.mark.parametrize(
    ("us", "late_us", "share"),
    [
        # Two, five and, with a hot cache, three empty kernels on an H100.
        ([5.79, 4.96, 5.63, 4.96, 4.77, 5.95, 5.12, 5.95], 0.99, 0.5),
        ([10.8, 11.2, 11.5, 12.3, 10.9, 11.2, 11.4, 50.0], 1.1, 0.25),
        ([6.88, 6.88, 7.04, 7.07, 6.88, 7.04, 6.88, 7.07], 0, 0),
    ],
)
def test_empty_kernels_show_how_late_and_how_often(us, late_us, share):
    found = Lateness.measure(lambda count, span: [each * US for each in us], 2)
    assert (found.secs, found.share) == (pytest.approx(late_us * US), share)


def test_the_pace_of_empty_kernels_is_recorded_for_a_call_of_several(fake_gpu):
    one, two = (ab.measure(lambda n=n: [fake_gpu.work(WORK) for _ in range(n)]).record for n in (1, 2))

    assert (one["calls"]["gap_secs"], two["calls"]["gap_secs"]) == (None, pytest.approx(0.8 * US))


@pytest.mark.parametrize("announced", [True, False])
def test_blocking_launches_turn_the_gate_off(fake_gpu, monkeypatch, announced):
    fake_gpu.launch_blocking = True
    if announced:
        monkeypatch.setenv("CUDA_LAUNCH_BLOCKING", "1")

    result = ab.measure(lambda: fake_gpu.work(WORK))

    assert codes(result) == ["sync_fallback"]
    assert "CUDA_LAUNCH_BLOCKING" in result.warnings[0].message


def test_a_host_slower_than_the_gates_timeout_is_told_so(fake_gpu):
    def launch():
        fake_gpu.sleep(0.02)
        fake_gpu.work(1e-3)

    result = ab.measure(launch, stream_blocking_timeout_secs=0.01, batch_window_size=2)

    assert codes(result) == ["sync_fallback"]
    assert "--stream-blocking-timeout-secs" in result.warnings[0].message


@pytest.mark.parametrize("secs", [None, 0.8 * US])
def test_nothing_or_an_empty_kernel_is_no_work_and_never_negative(fake_gpu, secs):
    result = ab.measure(lambda: secs and fake_gpu.work(secs))

    assert codes(result) == ["no_work"]
    assert result.seconds == pytest.approx(secs or 0)
    assert result.ci95[0] >= 0


def test_rotation_launches_back_to_back_over_twice_the_l2(fake_gpu):
    used = []

    def launch(x):
        used.append(x)
        fake_gpu.work(WORK)

    result = ab.measure(launch, buffers=lambda: (cuda.empty(L2_BYTES // 4, np.uint8),))

    method = result.record["method"]
    span = method["launches_per_sample"]
    assert (method["cache"], method["buffer_sets"]) == ("rotate", 8)
    assert span > 1
    assert result.record["calls"]["kernels_per_call"] == 1
    assert around_last(fake_gpu.log, span, 1) == ["event", *["work"] * span, "event"]
    assert all(x is used[index % 8] for index, x in enumerate(used))
    assert result.seconds == pytest.approx(WORK)


def test_rotation_with_a_reset_sweeps_and_frees_its_buffers_at_once(fake_gpu):
    gc.disable()
    try:
        ab.measure(
            lambda x: fake_gpu.work(WORK),
            buffers=lambda: cuda.empty(L2_BYTES),
            reset=lambda x: fake_gpu.work(WORK, name="reset"),
            check=lambda x: True,
        )
        held = sum(fake_gpu.allocated.values())
    finally:
        gc.enable()

    assert around_last(fake_gpu.log, 4, 1) == ["reset", "sweep", "gate", "event", "work", "event"]
    assert held == 2 * L2_BYTES


def test_a_hot_comparison_warms_the_cache_again_before_each_turn(fake_gpu):
    ab.compare({name: partial(fake_gpu.work, 600 * US, name=name) for name in ("work", "rival")}, hot=True)

    turns = [name for name in fake_gpu.log if name in ("work", "rival")][-20:]
    assert turns[::2] == turns[1::2]


@pytest.mark.parametrize("tick", [32e-9, 1024e-9])
def test_the_events_tick_is_found_from_what_they_read(tick):
    assert coarsest_tick([tick * round((2.3 + 1.92 * count) * US / tick) for count in range(1, 13)]) == tick


def test_rotation_with_no_buffers_says_so(fake_gpu):
    result = ab.measure(lambda: fake_gpu.work(WORK), cache="rotate")

    assert (result.record["method"]["cache"], codes(result)) == ("read", ["no_rotation"])


def test_fixed_launches_make_the_same_calls_even_when_the_gate_stalls(fake_gpu):
    totals = []
    for stall_at in (None, 4, 16):
        fake_gpu.log.clear()

        def launch(stall_at=stall_at):
            fake_gpu.work(WORK)
            if fake_gpu.log.count("work") == stall_at:
                fake_gpu.cuStreamSynchronize(0)

        ab.measure(launch, launches=25)
        totals.append(fake_gpu.log.count("work"))

    assert totals == [3 + 8 + 25] * 3


def test_the_graph_timer_replays_what_it_captured(fake_gpu):
    launch = cuda.compile('extern "C" __global__ void work() {}', "work").bind(grid=1, block=1)

    result = ab.measure(launch, timer="graph")

    assert fake_gpu.log.count("work") < fake_gpu.log.count("graph")
    assert (result.seconds, codes(result)) == (pytest.approx(1e-3), [])


def test_under_the_graph_timer_the_states_stream_can_be_captured(fake_gpu):
    def benchmark(state):
        stream = state.stream
        state.run(lambda: fake_gpu.work(WORK, stream=stream))

    body = execute(benchmark, name="b", device="gpu", settings=resolve({"timer": "graph"}))

    assert body["time_secs"]["median"] == pytest.approx(WORK)


def test_the_graph_timer_explains_a_callable_that_cannot_be_captured(fake_gpu):
    with pytest.raises(ab.MeasurementError, match=r"cannot be captured.*--timer events"):
        ab.measure(lambda: fake_gpu.work(WORK, stream=0), timer="graph")


def test_our_own_memory_is_twice_the_l2_and_does_not_grow(fake_gpu):
    for cache in ("read", "write", "hot", "read"):
        ab.measure(lambda: fake_gpu.work(WORK), cache=cache)

    assert sum(fake_gpu.allocated.values()) == 2 * L2_BYTES
