"""Backward passes, peak memory and torch.compile, on a real GPU."""

import subprocess
import sys

import pytest

import adaptbench as ab
from benchmarks.fresh import environment
from tests.support.results import codes

pytestmark = pytest.mark.gpu
US, MIB = 1e-6, 1 << 20

SWEEP = """
import torch
import adaptbench as ab

def double(x):
    return x * 2

def static_only(graph, inputs):
    assert not any(isinstance(value, torch.SymInt) for value in inputs), "compiled for dynamic shapes"
    return graph

@ab.benchmark(axes={"dynamic": [False, None], "n": list(range(2, 12))}, launches=5)
def sweep(state, dynamic, n):
    compiled, x = torch.compile(double, backend=static_only, dynamic=dynamic), torch.ones(n, device="cuda")
    state.run(lambda: compiled(x))
"""


def test_the_backward_pass_is_timed_alone_and_does_not_accumulate(spin, torch):
    slow, quick = spin(300 * US), spin(100 * US)

    class Spinning(torch.autograd.Function):
        forward = staticmethod(lambda context, x: (slow(), x * 2)[1])
        backward = staticmethod(lambda context, gradient: (quick(), gradient * 2)[1])

    x = torch.ones(1024, device="cuda", requires_grad=True)

    result = ab.measure(lambda: Spinning.apply(x), backward=True, reference=lambda: x * 2)

    assert (result.seconds, codes(result)) == (pytest.approx(104 * US, abs=5 * US), [])


@pytest.mark.parametrize("hidden", [False, True])
def test_peak_memory_is_pytorchs_own_and_leaves_its_peak_alone(torch, hidden):
    x = torch.ones(11 * MIB // 4, device="cuda")

    def call():
        return ((x + 1) * (x + 2)).cumsum(0)[:100] + 1

    torch.cuda.empty_cache()
    call()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    expected = torch.cuda.max_memory_allocated() - before
    if hidden:
        with torch.cuda.stream(torch.cuda.Stream()):  # whose blocks the call cannot be given
            torch.empty(256 * MIB, dtype=torch.uint8, device="cuda")
    users_peak = torch.cuda.max_memory_allocated()

    result = ab.measure(call, launches=5)

    assert result.record["peak_memory_bytes"] == pytest.approx(expected, rel=0.02)
    assert torch.cuda.max_memory_allocated() >= users_peak
    assert not torch._C._cuda_isHistoryEnabled()


def test_the_users_memory_history_goes_on(torch):
    torch.cuda.memory._record_memory_history(stacks="python")
    try:
        x = torch.ones(12345, dtype=torch.uint8, device="cuda")
        ab.measure(lambda: x[:10] + 1, launches=5)
        trace = torch.cuda.memory._snapshot()["device_traces"][0]
    finally:
        torch.cuda.memory._record_memory_history(None)

    assert {12345, 10} <= {event["size"] for event in trace}


def test_peak_memory_counts_cupys_pool():
    cupy = pytest.importorskip("cupy")
    x = cupy.ones(MIB, "float32")

    assert ab.measure(lambda: (x + x) + x, launches=5).record["peak_memory_bytes"] == 8 * MIB


def test_a_call_that_keeps_memory_is_growing(torch):
    x, kept = torch.ones(MIB // 4, device="cuda"), []

    assert "growing_memory" in codes(ab.measure(lambda: kept.append(x + 1)))


def test_the_ninth_shape_and_later_ones_are_a_compile_fallback(torch):
    torch.compiler.reset()
    compiled = torch.compile(lambda x: x * 2, backend="eager", dynamic=False)
    inputs = [torch.ones(size, device="cuda") for size in range(2, 12)]

    results = [ab.measure(lambda x=x: compiled(x), launches=5) for x in inputs]
    torch.compiler.reset()

    assert ["compile_fallback" in codes(result) for result in results] == [False] * 8 + [True] * 2


def test_a_sweep_compiles_each_shape_as_if_alone(torch, tmp_path):
    (tmp_path / "bench_sweep.py").write_text(SWEEP)
    command = [sys.executable, "-m", "adaptbench", "run", "bench_sweep.py", "--repeat", "1"]

    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert ["compile_fallback" in codes(result) for result in ab.load(tmp_path / "results.json")] == [
        False
    ] * 20
