"""The traced pass and the counters, on a real GPU."""

import subprocess
import sys

import numpy as np
import pytest

import adaptbench as ab
from adaptbench import cuda
from tests.support.results import codes

pytestmark = pytest.mark.gpu
MIB = 1 << 20

KERNELS = """
__global__ void stack(float* out, int k) {
    __shared__ float tile[512];
    volatile float own[200];
    for (int i = 0; i < 200; i++) own[i] = i * k;
    tile[threadIdx.x] = own[(k + threadIdx.x) % 200];
    __syncthreads();
    out[threadIdx.x] = tile[k];
}
"""


@pytest.mark.parametrize("timer", ["events", "graph", "cupti"])
def test_a_kernels_launch_is_recorded_under_any_timer(spin, timer):
    stack = cuda.compile(KERNELS, "stack").bind(cuda.empty(512, np.float32), 3, grid=(2, 3), block=96)
    long = spin(200e-6)

    result = ab.measure(lambda: (stack(), long(), stack()), timer=timer, trace_kernels=True)

    longest, other = result.record["kernels"]
    assert longest["name"].startswith("spin") and longest["time_secs"] == pytest.approx(200e-6, rel=0.03)
    assert (longest["local_bytes"], longest["occupancy_percent"]) == (0, 50)
    assert (other["grid"], other["block"], other["launches_per_call"]) == ([2, 3, 1], [96, 1, 1], 2)
    assert (other["shared_bytes"], other["local_bytes"]) == (2048, 800)
    assert 8 <= other["registers_per_thread"] <= 255


def test_the_runtimes_kernels_and_copies_are_recorded_too(torch):
    x = torch.ones(MIB, device="cuda")

    result = ab.measure(lambda: (x.neg(), torch.empty_like(x).copy_(x)), trace_kernels=True)

    kernel, copy = sorted(result.record["kernels"], key=lambda kernel: kernel["grid"] is None)
    assert "elementwise_kernel" in kernel["name"] and kernel["local_bytes"] == 0
    assert (copy["name"], copy["occupancy_percent"]) == ("[memcpy]", None)


def hashes(call, **how):
    kernels = ab.measure(call, trace_kernels=True, noise_timeout_secs=0.1, **how).record["kernels"]
    return [(k["code_hash"], k["launch_hash"]) for k in sorted(kernels, key=lambda kernel: kernel["name"])]


@pytest.mark.parametrize("timer", ["events", "graph", "cupti"])
def test_the_hashes_follow_the_code_and_the_scalars_but_not_the_buffers(timer):
    outs = [cuda.empty(512, np.float32) for _ in range(2)]

    def of(source=KERNELS, out=0, k=3, block=96):
        return hashes(cuda.compile(source, "stack").bind(outs[out], k, grid=1, block=block), timer=timer)[0]

    code, launch = of()
    assert code and launch and of(f"// a comment\n{KERNELS}", out=1) == (code, launch)
    assert [
        (c == code, w == launch) for c, w in (of(KERNELS.replace("i * k", "i + k")), of(k=4), of(block=64))
    ] == [
        (False, True),
        (True, False),
        (True, False),
    ]


def test_pytorchs_and_its_libraries_kernels_have_hashes_too(torch):
    def of(n):
        x = torch.ones(n, 512, device="cuda", dtype=torch.bfloat16)
        return x, hashes(lambda: (x.t() + 1, x @ x.t(), x.sum(1), x.softmax(1), x.clone()))

    (_, first), (_, again), (_, larger) = of(512), of(512), of(1024)

    assert first == again != larger
    assert all(launch for _, launch in first) and sum(code is None for code, _ in first) == 1  # the copy


def test_counters_give_the_bytes_under_the_timings_cache_state(torch):
    large, small = torch.ones(64 * MIB, device="cuda"), torch.ones(MIB, device="cuda")

    cold = ab.measure(large.sum, counters=True)
    if any("administrators" in warning.message for warning in cold.warnings):
        pytest.skip(cold.warnings[0].message)
    hot = ab.measure(small.sum, counters=True, hot=True)

    assert codes(cold) == codes(hot) == []
    assert cold.record["counters"]["dram_read_bytes"] == pytest.approx(256 * MIB, rel=0.02)
    assert 50 < cold.record["ceiling"]["percent"] < 110
    assert 50 < cold.record["counters"]["memory_throughput_percent"] <= 100
    assert hot.record["counters"]["dram_read_bytes"] < MIB


PROFILED = """
import torch, adaptbench as ab
x = torch.ones(1024, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    x.neg()
def kernels():
    return ab.measure(graph.replay, trace_kernels=True).record["kernels"]
def profiled():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        x.neg(), torch.cuda.synchronize()
    return [event for event in profile.events() if event.device_type.name == "CUDA"]
print(*(len(kernels()) for _ in range(3)), len(profiled()), kernels(), len(profiled()))
"""


def test_the_users_profiler_works_before_and_after(torch):
    done = subprocess.run([sys.executable, "-c", PROFILED], capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["1", "1", "1", "1", "None", "1"], done.stderr
