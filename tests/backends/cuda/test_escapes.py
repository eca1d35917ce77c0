"""Work that leaves the timed stream, against a fake driver."""

import sys
from types import SimpleNamespace

import pytest

import adaptbench as ab
from adaptbench.backends.cuda.timing import escapes
from tests.support.results import codes

US = 1e-6
WORK = 20 * US


@pytest.mark.parametrize("idle_wait_secs", [0, 200 * US])
@pytest.mark.parametrize("from_call", [0, 20])
def test_work_on_another_stream_is_timed_and_reported(fake_gpu, from_call, idle_wait_secs):
    fake_gpu.idle_wait_secs = idle_wait_secs

    def launch():
        fake_gpu.work(WORK)
        if fake_gpu.log.count("work") > from_call:
            fake_gpu.work(350 * US, stream=7, name="elsewhere")

    result = ab.measure(launch)

    assert codes(result) == ["escaped_work"]
    assert result.seconds == pytest.approx(350 * US)


@pytest.mark.parametrize("from_call", [0, 20])
def test_hiccups_of_the_host_do_not_fail_work_on_another_stream(fake_gpu, monkeypatch, from_call):
    wait, hiccups = escapes._wait_secs, [1e-3, 0, 0, 0] * 2

    def wait_with_hiccups():
        all_streams = fake_gpu.log.count("context event") > 4 * 8 + 4  # more than the probes record
        return wait() + (hiccups.pop(0) if all_streams and hiccups else 0)

    def launch():
        fake_gpu.work(WORK)
        if fake_gpu.log.count("work") > from_call:
            fake_gpu.work(350 * US, stream=7, name="elsewhere")

    monkeypatch.setattr(escapes, "_wait_secs", wait_with_hiccups)

    result = ab.measure(launch, min_launches=60)

    assert hiccups == []
    assert (result.seconds, codes(result)) == (pytest.approx(350 * US), ["escaped_work"])


def test_work_that_is_launched_after_the_call_has_returned_fails(fake_gpu, monkeypatch):
    synchronize, owed = fake_gpu.cuCtxSynchronize, []

    def synchronize_after_the_thread():
        while owed:
            fake_gpu.work(owed.pop(), stream=7)
        return synchronize()

    monkeypatch.setattr(fake_gpu, "cuCtxSynchronize", synchronize_after_the_thread)

    with pytest.raises(ab.MeasurementError, match=r"escaped_work.*another thread"):
        ab.measure(lambda: owed.append(350 * US))


def test_jax_is_sent_to_the_cupti_timer_and_other_code_beside_it_is_not(fake_gpu, monkeypatch):
    class Array:
        pass

    monkeypatch.setitem(sys.modules, "jax", SimpleNamespace(Array=Array))

    with pytest.raises(ab.MeasurementError, match=r"escaped_work.*JAX, use --timer cupti"):
        ab.measure(lambda: [Array(), fake_gpu.work(350 * US, stream=7)])
    assert codes(ab.measure(lambda: [fake_gpu.work(350 * US, stream=7)])) == ["escaped_work"]


@pytest.mark.parametrize("settings", [{}, {"sync": True}])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_after_a_wait_only_another_streams_work_has_escaped(fake_gpu, settings, elsewhere):
    def launch():
        fake_gpu.work(WORK)
        fake_gpu.cuStreamSynchronize(0)
        if elsewhere:
            fake_gpu.work(350 * US, stream=7)

    assert ("escaped_work" in codes(ab.measure(launch, **settings))) == elsewhere


def test_a_named_stream_is_the_one_timed(fake_gpu):
    class Stream:
        def __cuda_stream__(self):
            return 0, 7

    result = ab.measure(lambda: fake_gpu.work(WORK, stream=7), stream=Stream())

    assert (result.seconds, codes(result)) == (pytest.approx(WORK), [])


def test_an_old_driver_fails_escaped_work(fake_gpu):
    fake_gpu.version = 12040

    with pytest.raises(ab.MeasurementError, match=r"escaped_work.*12\.5"):
        ab.measure(lambda: fake_gpu.work(350 * US, stream=7))


def test_work_on_another_gpu_fails(fake_gpu):
    def launch():
        fake_gpu.work(WORK)
        fake_gpu.other_gpu_busy_secs = 350 * US

    fake_gpu.other_gpu_busy_secs = 0.0

    with pytest.raises(ab.MeasurementError, match="escaped_work: GPU 1"):
        ab.measure(launch)


@pytest.mark.parametrize("other_gpu_busy_secs", [None, 0.0])
def test_a_context_that_is_slow_to_wait_for_is_not_escaped_work(fake_gpu, other_gpu_busy_secs):
    fake_gpu.idle_wait_secs, fake_gpu.other_gpu_busy_secs = 200 * US, other_gpu_busy_secs

    result = ab.measure(lambda: fake_gpu.work(WORK))

    assert (result.seconds, codes(result)) == (pytest.approx(WORK), [])
