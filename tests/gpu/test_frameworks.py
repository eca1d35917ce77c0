"""The graph and CUPTI timers, ceilings and do_bench with frameworks' code, on a real GPU."""

import subprocess
import sys
import time

import pytest

import adaptbench as ab
from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.measuring.execute import execute
from adaptbench.settings import Settings
from benchmarks.fresh import environment
from tests.support.results import codes

pytestmark = pytest.mark.gpu
US = 1e-6


def test_graphs_capture_pytorch(torch):
    a = torch.randn(1024, 1024, device="cuda", dtype=torch.bfloat16)

    replayed = ab.measure(lambda: (a @ a).relu(), timer="graph")

    assert replayed.seconds == pytest.approx(ab.measure(lambda: (a @ a).relu()).seconds, rel=0.25)
    assert codes(replayed) == []


def test_graphs_capture_cupy():
    cupy = pytest.importorskip("cupy")
    x = cupy.ones(1 << 24, "float32")

    replayed = ab.measure(lambda: cupy.add(x, x, out=x), timer="graph")

    assert replayed.seconds == pytest.approx(ab.measure(lambda: cupy.add(x, x, out=x)).seconds, rel=0.1)


def test_ceilings_are_measured_and_near_the_hardwares(torch):
    card = CudaCard.current()
    a = torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16)

    def gemm(state):
        state.add_reads(2 * a.nbytes)
        state.add_flops(2 * 4096**3, dtype=a.dtype)
        state.run(lambda: a @ a)

    ceiling = execute(gemm, name="gemm", device="gpu", settings=Settings())["ceiling"]

    assert (ceiling["bound"], ceiling["compute"]["source"]) == ("compute", "measured")
    assert 75 < ceiling["percent"] < 105
    assert 0.75 < ceiling["memory"]["per_second"] / card.device.peak_bytes_per_second < 1
    assert card.ceilings.compute({"float4": 1}) is None


def test_too_many_declared_bytes_are_above_peak(spin):
    def boastful(state):
        state.add_reads(1 << 34)
        state.run(spin(20 * US))

    (warning,) = execute(boastful, name="b", device="gpu", settings=Settings())["warnings"]

    assert warning["code"] == "above_peak"


def test_do_bench_drops_gradients_and_answers_in_milliseconds(spin, torch):
    x = torch.ones(1024, device="cuda", requires_grad=True)

    assert ab.do_bench(spin(100 * US), quantiles=[0.5, 0.2, 0.8]) == pytest.approx([0.1] * 3, rel=0.02)
    assert ab.do_bench(lambda: (x * 2).sum().backward(), grad_to_none=[x]) > 0
    assert x.grad.max().item() == 2


def test_cupti_gives_the_span_by_kernel_on_any_stream(spin, torch):
    here, there = spin(20 * US), spin(50 * US, stream=torch.cuda.Stream())
    x = torch.ones(1 << 20, device="cuda")
    before = ab.measure(here).seconds

    alone = ab.measure(here, timer="cupti", reset=x.zero_)
    both = ab.measure(lambda: (there(), x.add_(1), x.add_(1)), timer="cupti", noise_tolerance_percent=10)

    assert (alone.seconds, codes(alone)) == (pytest.approx(20.7 * US, abs=0.7 * US), [])
    assert [kernel["name"] for kernel in alone.record["kernels"]] == ["spin(unsigned long long)"]
    assert 50 * US < both.seconds < 70 * US
    assert sorted(kernel["launches_per_call"] for kernel in both.record["kernels"]) == [1, 2]
    assert ab.measure(here).seconds == pytest.approx(before, abs=0.5 * US), "CUPTI leaves no trace"


def test_cupti_held_by_another_profiler_is_an_error(torch):
    """In a process of its own, since PyTorch's profiler never lets go."""
    code = """
import adaptbench as ab, torch
x = torch.ones(1024, device="cuda")
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
    ab.measure(x.zero_, timer="cupti")
"""
    done = subprocess.run([sys.executable, "-c", code], env=environment(), capture_output=True, text=True)

    assert "MeasurementError: Another profiler holds CUPTI" in done.stderr


def test_many_idle_streams_and_a_sleepy_host_are_not_escaped_work(spin, torch):
    for priority in (0, -1, -2, -3):
        for _ in range(32):
            spin(US, stream=torch.cuda.Stream(priority=priority))()
    launch = spin(20 * US)

    results = [ab.measure(lambda: (time.sleep(0.005), launch()), launches=20) for _ in range(3)]

    assert [codes(result) for result in results] == [[]] * 3


def test_events_refuse_jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    double, x = jax.jit(lambda x: 2 * x), jax.numpy.ones(1 << 27)

    with pytest.raises(ab.MeasurementError, match="For JAX, use --timer cupti"):
        ab.measure(lambda: double(x))
