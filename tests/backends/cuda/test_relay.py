"""Calls that wait for the GPU, or have more launches than fit behind one gate."""

import itertools
import sys
import threading
from functools import partial

import pytest

import adaptbench as ab
from adaptbench.backends.cuda.timing import cupti, relay
from tests.support.results import codes

US = 1e-6
WORK = 20 * US
WAYS = [{}, {"timer": "cupti"}, {"launches": 40}, {"launches": 40, "timer": "cupti"}, {"regime": "free"}]


def call_of(fake, words):
    steps = {
        "work": partial(fake.work, WORK),
        "side": partial(fake.work, 350 * US, stream=7),
        "wait": partial(fake.cuStreamSynchronize, 0),
        "wait-all": fake.cuCtxSynchronize,
        "item": partial(fake.copy, 8 * US, 4, to="pageable"),
        "host": partial(fake.sleep, 1e-3),
        "poll": fake.poll_memory,
    }
    return lambda: [steps[word]() for word in words.split()]


def many_launches(fake):
    """1,500 kernels of 2 µs that take the host 6 µs each."""
    return lambda: [(fake.sleep(5 * US), fake.work(2 * US)) for _ in range(1500)]


@pytest.mark.parametrize("settings", WAYS, ids=str)
@pytest.mark.parametrize(
    "words",
    [
        "work wait work",
        "wait work host work",
        "work work wait host",
        "work item wait host work",
        "wait-all work wait host wait work item",
    ],
)
def test_a_call_reads_the_same_with_its_waits_as_without(fake_gpu, words, settings):
    result = ab.measure(call_of(fake_gpu, words), **settings)

    assert (result.seconds, codes(result)) == (pytest.approx(2 * WORK, rel=1e-3), [])
    assert result.record["method"]["gated"]
    assert (fake_gpu.gates_are_open(), fake_gpu.cupti.subscribed) == (True, False)


def test_the_hosts_time_and_the_calls_own_kernels_stand_beside_it(fake_gpu):
    result = ab.measure(call_of(fake_gpu, "work wait host work wait work"))

    assert result.loop_seconds == pytest.approx(1e-3 + 3 * WORK, rel=0.03)
    assert result.record["calls"]["kernels_per_call"] == 3


@pytest.mark.parametrize("every", [1, 15])
def test_finding_a_wait_is_quick(fake_gpu, every):
    def wall_secs(wait):
        numbers, before = itertools.count(1), fake_gpu.streams.now()
        result = ab.measure(lambda: (fake_gpu.work(WORK), next(numbers) % every or wait()))
        assert (result.record["time_secs"]["max"], codes(result)) == (pytest.approx(WORK), [])
        return fake_gpu.streams.now() - before

    wall_secs(lambda: None)  # which makes what a process keeps

    assert wall_secs(fake_gpu.cuCtxSynchronize) - wall_secs(lambda: None) < (0.02 if every == 1 else 0.1)
    assert fake_gpu.log.count("gate gave up") == 2


@pytest.mark.parametrize("stall", ["poll", "host " * 30, "host " * 1100])
def test_one_stall_is_retaken_with_no_relay(fake_gpu, stall):
    numbers, once = itertools.count(), call_of(fake_gpu, stall)

    result = ab.measure(lambda: (fake_gpu.work(WORK), next(numbers) == 20 and once()))

    assert (fake_gpu.log.count("gate gave up"), "relay" in fake_gpu.log) == (1, False)
    assert (result.record["time_secs"]["max"], codes(result)) == (pytest.approx(WORK), [])


@pytest.mark.parametrize("stall", ["poll", "host " * 1100])
def test_one_stall_in_a_later_leg_is_retaken_too(fake_gpu, stall):
    numbers, call, once = itertools.count(), call_of(fake_gpu, "work wait work"), call_of(fake_gpu, stall)

    result = ab.measure(lambda: (call(), next(numbers) == 20 and once()))

    assert fake_gpu.log.count("gate gave up") == 3
    assert (result.record["time_secs"]["max"], codes(result)) == (pytest.approx(2 * WORK), [])


def test_an_occasional_wait_with_much_host_work_after_it_gets_the_relay(fake_gpu):
    numbers, log = itertools.count(1), call_of(fake_gpu, "wait " + "host " * 200)

    result = ab.measure(lambda: (fake_gpu.work(WORK), next(numbers) % 15 or log()))

    assert (result.seconds, codes(result)) == (pytest.approx(WORK), [])


@pytest.mark.parametrize(
    ("to", "function", "nbytes", "counts"),
    [
        ("device", "cuMemcpy", 4, True),
        ("pinned", "cuMemcpyAsync", 4, False),
        ("pageable", "cuMemcpyAsync", 4, False),
        ("pinned", "cuMemcpyAsync", 1 << 20, True),
        ("pinned", "cuMemcpy", 1 << 20, True),
        ("pageable", "cuMemcpyAsync", 1 << 20, True),
    ],
)
def test_a_copy_is_work_unless_it_only_fetches_a_few_bytes(fake_gpu, to, function, nbytes, counts):
    work, rest = call_of(fake_gpu, "work"), call_of(fake_gpu, "host wait work")

    result = ab.measure(lambda: (work(), fake_gpu.copy(100 * US, nbytes, to, function), rest()))

    assert (result.seconds, codes(result)) == (pytest.approx(2 * WORK + 100 * US * counts, abs=2 * US), [])


@pytest.mark.parametrize("timer", ["events", "cupti"])
@pytest.mark.parametrize("words", ["host side host wait-all work", "work wait host side host wait-all"])
def test_another_streams_work_counts_in_its_leg(fake_gpu, words, timer):
    result = ab.measure(call_of(fake_gpu, words), timer=timer)

    assert (result.seconds, codes(result)) == (pytest.approx(350 * US + WORK, abs=3 * US), [])


def test_a_wait_on_one_thread_does_not_cut_off_anothers_launch(fake_gpu):
    def wait_for_nothing():
        with fake_gpu.cupti.calling("cuEventQuery"):
            pass

    def launch():
        with fake_gpu.cupti.launching("work"):
            thread = threading.Thread(target=wait_for_nothing)
            thread.start()
            thread.join()
            fake_gpu.streams.add("work", 0, WORK)
        fake_gpu.cuStreamSynchronize(0)

    assert ab.measure(launch).seconds == pytest.approx(WORK)


def test_nothing_of_ours_goes_into_a_graph_that_the_call_captures(fake_gpu):
    captured = set()

    def launch():
        fake_gpu.cuCtxSynchronize()
        with fake_gpu.cupti.calling("cuStreamBeginCapture"):
            fake_gpu.cuStreamBeginCapture(7, 0)
        fake_gpu.work(WORK, stream=7)
        with fake_gpu.cupti.calling("cuStreamEndCapture"):
            captured.add(tuple(fake_gpu.cuStreamEndCapture(7)[1]))
        fake_gpu.work(WORK)

    assert (ab.measure(launch).seconds, captured) == (pytest.approx(WORK), {(WORK,)})


def test_rivals_with_and_without_a_wait_read_alike(fake_gpu):
    words = ("work work", "work wait host work", "work item work")

    ranking = ab.compare({each: call_of(fake_gpu, each) for each in words})

    assert [ranking.results[each].seconds for each in words] == pytest.approx([2 * WORK] * 3)


@pytest.mark.parametrize("timer", ["events", "cupti"])
def test_a_call_of_too_many_launches_for_one_gate(fake_gpu, timer):
    result = ab.measure(many_launches(fake_gpu), timer=timer, batch_window_size=3)

    assert (codes(result), result.record["calls"]["kernels_per_call"]) == ([], 1500)
    assert result.seconds == pytest.approx(3000 * US, rel=1e-3)
    assert result.loop_seconds == pytest.approx(9000 * US, rel=0.01)
    assert "gate gave up" not in fake_gpu.log


def test_an_autotuners_launches_in_the_only_warm_up_call_start_no_relay(fake_gpu):
    first = [many_launches(fake_gpu)]

    result = ab.measure(lambda: first.pop()() if first else fake_gpu.work(5 * US), warmup_launches=1)

    assert (result.record["calls"]["kernels_per_call"], "relay" in fake_gpu.log) == (1, False)


def test_a_call_that_outgrows_the_gate_after_one_warm_up_call_gets_the_relay(fake_gpu):
    result = ab.measure(many_launches(fake_gpu), warmup_launches=1, batch_window_size=3)

    assert (codes(result), result.seconds) == ([], pytest.approx(3000 * US, rel=1e-3))


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        ("CUDA 12.5", "work wait host"),
        ("another profiler", "work wait host"),
        ("extra cupti-cu13", "work wait host"),
        ("cannot be foreseen", "work poll host"),
        ("cannot be foreseen", "wait work poll wait work poll wait work poll host"),
    ],
)
def test_where_there_can_be_no_relay_the_gate_is_soon_off_and_the_cause_named(
    fake_gpu, monkeypatch, cause, words
):
    fake_gpu.version = 12040 if "CUDA" in cause else 13000
    fake_gpu.cupti.taken_by_another = "profiler" in cause
    if "extra" in cause:
        monkeypatch.setattr(cupti, "find", lambda: None)
    call, began = call_of(fake_gpu, words), []

    result = ab.measure(lambda: (began.append(fake_gpu.streams.now()), call()))

    assert (codes(result), result.record["method"]["gated"]) == (["sync_fallback"], False)
    assert cause in result.warnings[0].message
    assert result.seconds > 1e-3
    assert began[12] - began[0] < 0.1


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
@pytest.mark.parametrize("where", ["the callable", "our callback"])
def test_an_error_in_a_later_leg_arrives_and_leaves_nothing_behind(fake_gpu, monkeypatch, where, error):
    call, hear, hook = call_of(fake_gpu, "work wait work"), relay.Relay._hear, sys.unraisablehook

    def fail(here):
        if here == where and fake_gpu.log.count("relay") > 5 and not fake_gpu.gates_are_open():
            raise error

    monkeypatch.setattr(relay.Relay, "_hear", lambda *given: (hear(*given), fail("our callback")))
    with pytest.raises(error):
        ab.measure(lambda: (call(), fail("the callable")))

    assert (fake_gpu.gates_are_open(), fake_gpu.cupti.subscribed, sys.unraisablehook) == (True, False, hook)
