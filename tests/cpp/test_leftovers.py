"""Which first calls show leftovers: scripted calls on a made-up host, and on the fake GPU."""

import itertools
import mmap
from types import SimpleNamespace

import numpy as np
import pytest

from adaptbench.backends import open_backend
from adaptbench.cpp import leftovers
from adaptbench.errors import MeasurementError

MS = 1e-3


class Benchmark:
    """`secs(set_up, call)` does one call, and gives the host's time in it. Both count from 0."""

    def __init__(self, secs):
        self.set_ups, self._secs = 0, secs

    def check(self, backend, first_secs=1.0):
        record = {"first_call_secs": first_secs, "time_secs": {"median": MS}, "host_secs": None}
        leftovers.check(record, self._set_up, backend)

    def _set_up(self, take):
        calls = itertools.count()
        take(SimpleNamespace(repeat=lambda _: self._secs(self.set_ups, next(calls))), 0)
        self.set_ups += 1


@pytest.fixture
def host(monkeypatch):
    host = SimpleNamespace(card=None, cache_bytes=lambda: 1, faults=0, held_bytes=0, is_cold=False)
    host.memory = SimpleNamespace(held_bytes=lambda: host.held_bytes)

    def ones(size, dtype):
        return SimpleNamespace(max=lambda initial: setattr(host, "is_cold", size > 0))

    monkeypatch.setattr(leftovers, "_page_faults", lambda: host.faults)
    monkeypatch.setattr(leftovers, "np", SimpleNamespace(ones=ones, uint8=np.uint8))
    return host


@pytest.mark.parametrize(("first_secs", "shown"), [(20 * MS, "20.00 ms"), (MS / 20, "50.00 µs")])
def test_a_first_call_that_is_always_unlike_the_rest_fails_with_the_cure(host, first_secs, shown):
    def secs(set_up, call):
        is_disturbed = (set_up, call) in ((1, 1), (3, 2), (4, 5))
        return (MS if call else first_secs) + is_disturbed * 30 * MS

    with pytest.raises(MeasurementError, match=f"took {shown} at best, and the second 1.000 ms.*::inputs"):
        Benchmark(secs).check(host, first_secs)


@pytest.mark.parametrize("disturbed", range(6))
def test_one_trial_in_a_slow_spell_hides_nothing(host, disturbed):
    with pytest.raises(MeasurementError, match="its own leftovers"):
        Benchmark(lambda set_up, call: MS if call and set_up != disturbed else 20 * MS).check(host)


def test_a_quick_first_call_is_not_hidden_where_cold_caches_make_it_as_slow_as_the_rounds(host):
    def secs(set_up, call):
        was_cold, host.is_cold = host.is_cold, False
        return (MS if call else MS / 10) * (6 if was_cold else 1)

    with pytest.raises(MeasurementError, match="its own leftovers"):
        Benchmark(secs).check(host, first_secs=MS / 10)


def test_an_ordinary_round_is_not_set_up_again(host):
    benchmark = Benchmark(lambda set_up, call: MS)

    benchmark.check(host, first_secs=1.9 * MS)

    assert benchmark.set_ups == 0


@pytest.mark.parametrize(
    ("secs", "set_ups"),
    [
        pytest.param(lambda set_up, call: MS, 1, id="once in a process"),
        pytest.param(lambda set_up, call: MS if call else 1.9 * MS, 1, id="a little slower"),
        pytest.param(lambda set_up, call: 1e-7 if call else 5e-6, 1, id="a few microseconds"),
        pytest.param(lambda set_up, call: MS if call or set_up == 5 else 20 * MS, 6, id="slow moments"),
        pytest.param(lambda set_up, call: MS / 100 if call % 100 else 20 * MS, 6, id="work that recurs"),
    ],
)
def test_other_slow_first_calls_pass(host, secs, set_ups):
    benchmark = Benchmark(secs)

    benchmark.check(host)

    assert benchmark.set_ups == set_ups


@pytest.mark.parametrize(("counter", "step"), [("faults", 1), ("held_bytes", mmap.PAGESIZE)])
def test_page_faults_are_no_evidence(host, counter, step):
    def secs(set_up, call):
        setattr(host, counter, getattr(host, counter) + (0 if call else 1000 * step))
        return MS if call else 20 * MS

    benchmark = Benchmark(secs)
    benchmark.check(host)

    assert benchmark.set_ups == 1


def test_cold_caches_are_no_evidence(host):
    def secs(set_up, call):
        was_cold, host.is_cold = host.is_cold or not call, False
        return 20 * MS if was_cold else MS

    benchmark = Benchmark(secs)
    benchmark.check(host)

    assert benchmark.set_ups == 6


@pytest.mark.parametrize("waits", [False, True])
def test_on_a_gpu_the_first_calls_work_is_evidence(fake_gpu, waits):
    def secs(set_up, call):
        started = fake_gpu.streams.now()
        fake_gpu.work(MS / 10 if call else 20 * MS)
        if waits:
            fake_gpu.cuCtxSynchronize()
        return fake_gpu.streams.now() - started

    with pytest.raises(MeasurementError, match="its own leftovers"):
        Benchmark(secs).check(open_backend("gpu"))


@pytest.mark.parametrize("disturbed", range(5))
@pytest.mark.parametrize("other_process", ["takes turns", "takes memory"])
def test_on_a_gpu_one_disturbed_trial_hides_nothing(fake_gpu, other_process, disturbed):
    def secs(set_up, call):
        if set_up == disturbed and other_process == "takes memory":
            fake_gpu.cuMemAlloc(1 << 20)
        is_slowed = set_up == disturbed and other_process == "takes turns"
        fake_gpu.work(MS if call and not is_slowed else 20 * MS)
        return 0.0

    with pytest.raises(MeasurementError, match="its own leftovers"):
        Benchmark(secs).check(open_backend("gpu"))


@pytest.mark.parametrize("host_ms", [[5, 4, 3, 3, 3], [3, 4, 5, 4, 4], [0, 5, 5, 0, 0]])
def test_on_a_gpu_the_hosts_time_in_one_trial_does_not_excuse_another(fake_gpu, host_ms):
    def secs(set_up, call):
        host_secs = 0.0 if call else host_ms[set_up] * MS / 2
        fake_gpu.sleep(host_secs)
        fake_gpu.work(MS / 10 if call else MS)
        return host_secs

    with pytest.raises(MeasurementError, match="its own leftovers"):
        Benchmark(secs).check(open_backend("gpu"))


@pytest.mark.parametrize("stalled", [1, 4])
def test_on_a_gpu_a_host_that_stalls_does_not_make_a_slow_start_fail(fake_gpu, stalled):
    """A late return makes the call seem to wait for the GPU, so that the host's time would be evidence."""

    def secs(set_up, call):
        host_secs = 20 * MS if not call else 5 * MS * (set_up < stalled and call > 2)
        fake_gpu.sleep(host_secs)
        fake_gpu.work(MS)
        return host_secs

    benchmark = Benchmark(secs)
    benchmark.check(open_backend("gpu"))

    assert benchmark.set_ups == stalled + 1


@pytest.mark.parametrize(("cause", "set_ups"), [("the host", 1), ("new memory", 2)])
def test_on_a_gpu_a_first_calls_preparations_are_no_evidence(fake_gpu, cause, set_ups):
    def secs(set_up, call):
        host_secs = 20 * MS if not call and cause == "the host" else 0.0
        fake_gpu.sleep(host_secs)
        if not call and cause == "new memory":
            fake_gpu.cuMemAlloc(1 << 20)
            fake_gpu.work(20 * MS)
        fake_gpu.work(MS)
        return host_secs

    benchmark = Benchmark(secs)
    benchmark.check(open_backend("gpu"))

    assert benchmark.set_ups == set_ups
