"""The measurements of benchmarks.limits that need PyTorch."""

import time
from collections.abc import Iterator
from functools import partial

import torch

import adaptbench as ab
from adaptbench.measuring.execute import execute
from adaptbench.settings import resolve
from benchmarks.fresh import Row
from benchmarks.launching import bind, l2_bytes, machine
from benchmarks.peers import workloads
from benchmarks.peers.timers import details


def gemm(regime: str, repeats: int) -> Iterator[Row]:
    torch.manual_seed(0)
    call = workloads.gemm(8192)
    ab.measure(workloads.throwaway())
    for _ in range(repeats):
        yield _measure(call, regime=regime)


def slow_kernel(kernel_secs: float) -> Iterator[Row]:
    ab.measure(workloads.throwaway())
    yield _measure(bind("spin_ns", round(kernel_secs * 1e9)))


def memory(specializations: int) -> Iterator[Row]:
    """The device memory that goes missing in one process, with no tracing and a workload that takes none."""
    step = 4096
    x = torch.rand(specializations * step, device="cuda")
    y = -x
    torch.cuda.synchronize()
    free_at_first = torch.cuda.mem_get_info()[0]
    taken: list[int] = []
    untraced = resolve({"trace_kernels": False})

    def note() -> bool:
        taken.append(free_at_first - torch.cuda.mem_get_info()[0])
        return True

    def negate(state: ab.State, n: int) -> None:
        state.add_reads(4 * n)
        state.add_writes(4 * n)
        # A check runs inside the measurement, so it also sees what is freed afterwards.
        state.run(partial(torch.neg, x[:n], out=y[:n]), check=note)

    for index in range(specializations):
        taken.clear()
        start = time.perf_counter()
        execute(partial(negate, n=(index + 1) * step), name=str(index), device="gpu", settings=untraced)
        note()
        yield {"own_bytes": max(taken), "l2_bytes": l2_bytes(), "wall_secs": time.perf_counter() - start}


def _measure(call: workloads.Call, **settings: str) -> Row:
    start = time.perf_counter()
    result = ab.measure(call, **settings)
    return {"wall_secs": time.perf_counter() - start, **details(result.record), "machine": machine()}
