"""The Triton kernel of benchmarks.autotune, tuned by a timer or traced by the reference."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from typing import Any

import torch
import triton
import triton.language as tl

from benchmarks.fresh import Row
from benchmarks.launching import machine

SIDE = 2048

CONFIGS = {
    f"{rows}×{columns}×{depth}, {warps} warps": triton.Config(
        {"ROWS": rows, "COLUMNS": columns, "DEPTH": depth}, num_warps=warps, num_stages=3
    )
    for rows, columns, depth, warps in product((64, 128), (32, 64, 128), (32, 64, 128), (4, 8))
}


@triton.jit
def matmul(
    a_ptr, b_ptr, c_ptr, N: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr
):
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None]
    columns = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, N, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        a = tl.load(a_ptr + rows * N + inner[None, :])
        b = tl.load(b_ptr + inner[:, None] * N + columns)
        total = tl.dot(a, b, total)
    tl.store(c_ptr + rows * N + columns, total.to(tl.float16))


def _grid(meta: dict[str, Any]) -> tuple[int, int]:
    return SIDE // meta["ROWS"], SIDE // meta["COLUMNS"]


def _prepare() -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments, and a checked launch of each configuration, so that none compiles while it is timed."""
    torch.manual_seed(0)
    a, b, c = (torch.randn(SIDE, SIDE, dtype=torch.float16, device="cuda") for _ in range(3))
    arguments = (a, b, c, SIDE)
    with ThreadPoolExecutor() as pool, triton.AsyncCompileMode(pool):
        for config in CONFIGS.values():
            matmul.warmup(*arguments, grid=_grid, **config.all_kwargs())
    calls = {name: partial(matmul[_grid], *arguments, **each.all_kwargs()) for name, each in CONFIGS.items()}
    expected = a.float() @ b.float()
    for name, call in calls.items():
        c.zero_()
        call()
        if not (c - expected).norm() < 0.01 * expected.norm():
            raise RuntimeError(f"The product is wrong with {name}.")
    return arguments, calls


def tune(timer: str, repeats: int) -> Iterator[Row]:
    arguments, calls = _prepare()
    if timer == "adaptbench":
        from adaptbench import do_bench
    else:
        from triton.testing import do_bench
    do_bench(next(iter(calls.values())))
    for _ in range(repeats):
        chosen = do_bench if timer == "adaptbench" else None
        tuner = triton.autotune(list(CONFIGS.values()), key=["N"], do_bench=chosen)(matmul)
        start = time.perf_counter()
        tuner[_grid](*arguments)
        yield {
            "wall_secs": time.perf_counter() - start,
            "pick": next(name for name, config in CONFIGS.items() if config is tuner.best_config),
            "secs": {name: tuner.configs_timings[config][0] * 1e-3 for name, config in CONFIGS.items()},
        }


def trace(passes: int) -> Iterator[Row]:
    from benchmarks.peers.reference import Reference

    _, calls = _prepare()
    reference = Reference()
    for _ in range(passes):
        secs = {name: reference.measure(call, samples=40)["secs"] for name, call in calls.items()}
        yield {"secs": secs, "machine": machine()}
