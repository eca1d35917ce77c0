"""Calls of more launches than fit behind one gate."""

import threading
import time

import pytest

import adaptbench as ab
from tests.support.results import codes

US = 1e-6


def many_launches(fake, stream=0):
    """1,500 kernels of 2 µs that take the host 6 µs each. It waits for the relay, which is in real time."""

    def launch():
        for _ in range(10):
            seen = len(fake.log)
            for _ in range(150):
                fake.sleep(5 * US)
                fake.work(2 * US, stream=stream)
            while set(threading.enumerate()) - threads and "context wait" not in fake.log[seen:]:
                time.sleep(1e-4)

    threads = set(threading.enumerate())
    return launch


@pytest.mark.parametrize("timer", ["events", "cupti"])
def test_the_time_is_the_gpus_and_the_hosts_stands_beside_it(fake_gpu, timer):
    result = ab.measure(many_launches(fake_gpu), timer=timer, batch_window_size=3, noise_tolerance_percent=20)

    assert (codes(result), result.record["calls"]["kernels_per_call"]) == ([], 1500)
    assert result.seconds == pytest.approx(3000 * US, rel=0.1)
    assert result.loop_seconds == pytest.approx(9000 * US, rel=0.01)
    assert fake_gpu.gates_are_open()


def test_the_relay_is_released_when_the_callable_raises(fake_gpu):
    launch = many_launches(fake_gpu)

    def failing():
        launch()
        if not fake_gpu.gates_are_open():
            raise KeyError

    with pytest.raises(KeyError):
        ab.measure(failing)

    assert fake_gpu.gates_are_open()


def test_a_driver_that_cannot_hold_all_streams_turns_the_gate_off(fake_gpu):
    fake_gpu.version = 12040

    result = ab.measure(many_launches(fake_gpu), batch_window_size=2)

    assert (codes(result), result.seconds) == (["sync_fallback"], pytest.approx(9000 * US, rel=0.05))


def test_an_autotuners_launches_in_the_only_warm_up_call_start_no_relay(fake_gpu):
    first = [many_launches(fake_gpu)]

    result = ab.measure(lambda: first.pop()() if first else fake_gpu.work(5 * US), warmup_launches=1)

    assert (result.record["calls"]["kernels_per_call"], "relay" in fake_gpu.log) == (1, False)


def test_a_call_that_outgrows_the_gate_after_one_warm_up_call_gets_the_relay(fake_gpu):
    result = ab.measure(
        many_launches(fake_gpu), warmup_launches=1, batch_window_size=3, noise_tolerance_percent=20
    )

    assert (codes(result), result.seconds) == ([], pytest.approx(3000 * US, rel=0.1))


@pytest.mark.parametrize("step", ["start", "join"])
def test_ctrl_c_around_the_thread_leaves_it_not_running_and_no_gate_closed(fake_gpu, monkeypatch, step):
    start, join, threads = threading.Thread.start, threading.Thread.join, []

    def interrupted(thread):
        threads.append(thread)
        if step == "start":
            start(thread)
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, step, interrupted)
    with pytest.raises(KeyboardInterrupt):
        ab.measure(many_launches(fake_gpu))
    join(threads[0], 10)

    assert (threads[0].is_alive(), fake_gpu.gates_are_open()) == (False, True)
