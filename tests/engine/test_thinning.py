"""However long a measurement lasts, it holds a bounded number of samples, and tells the same story."""

import itertools

import pytest

import adaptbench as ab
from adaptbench.backends import host
from adaptbench.engine import thinning
from adaptbench.engine.executor import Executor
from adaptbench.engine.protocols import Batch, WallClock
from tests.support.replay import US, Bench


@pytest.fixture
def measure(monkeypatch):
    """Host code in virtual time, under small bounds. Returns its record and the most that was held."""
    now, held, step = [0.0], [], Executor.step
    monkeypatch.setattr(thinning, "MOST_SAMPLES", 4096)
    monkeypatch.setattr(thinning, "MOST_HOST_BATCHES", 32)
    monkeypatch.setattr(host, "_MOST_SAMPLES_AT_ONCE", 1024)
    monkeypatch.setattr(host, "perf_counter", lambda: now[0])
    monkeypatch.setattr(host, "_loop_secs", lambda: US)
    monkeypatch.setattr(WallClock, "now", lambda self: now[0])

    def watched(self):
        kept = step(self)
        held.append((len(self.batches), sum(len(batch.samples) for batch in self.batches)))
        assert len(self.conditions) == len(self.batches)
        return kept

    monkeypatch.setattr(Executor, "step", watched)

    def measure(times, **settings):
        def call():
            now[0] += next(times)

        result = ab.measure(call, reset=list, device="cpu", **settings)
        return result.record, *map(max, zip(*held, strict=True))

    return measure


def test_a_long_measurement_keeps_its_counts_its_mean_and_its_slowest_call(measure):
    times = itertools.chain([4 * US] * 30_000, [900 * US], itertools.repeat(4 * US))
    record, batches, samples = measure(times, min_secs=0.4)
    assert batches < 32 and samples <= 4096
    calls, secs = record["calls"], record["time_secs"]
    assert calls["kernel_calls"] == calls["batches"] * calls["kernel_calls_per_batch"] > 99_000
    assert (secs["median"], secs["max"]) == pytest.approx((4 * US, 900 * US))
    assert secs["mean"] == pytest.approx((4 + 896 / calls["kernel_calls"]) * US)
    assert record["timeline"]["at_secs"][0] < 0.01 and record["timeline"]["at_secs"][-1] > 0.35


def test_a_huge_batch_is_never_held_whole_and_still_shows_uneven_calls(measure):
    record, _, samples = measure(itertools.cycle([US] * 15 + [40 * US]), launches=8_001, batch_window_size=2)
    assert samples <= 2048 and record["calls"]["kernel_calls"] == 8_001
    assert (record["uneven"]["averaged_calls"], record["warnings"]) == (16, [])
    assert record["time_secs"]["median"] == pytest.approx(55 / 16 * US, rel=0.01)


def test_a_batch_s_first_sample_stays_as_often_as_any():
    batches = (Batch([100.0 + n] + [1.0] * 9) for n in range(1000))
    assert 160 < sum(max(thinning.thinned(batch, 2).samples) > 1 for batch in batches) < 240


def test_a_gpu_s_figure_is_the_same_from_fewer_samples(monkeypatch):
    whole = Bench().measure("copy_4M", min_gpu_ms_per_batch=1)
    monkeypatch.setattr(thinning, "MOST_SAMPLES", 512)
    thin = Bench().measure("copy_4M", min_gpu_ms_per_batch=1)
    assert len(thin["raw_samples_secs"]) <= 512 < len(whole["raw_samples_secs"])
    assert (thin["calls"], thin["warnings"]) == (whole["calls"], whole["warnings"])
    assert thin["time_secs"]["median"] == pytest.approx(whole["time_secs"]["median"], rel=0.01)
