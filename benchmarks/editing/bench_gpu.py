"""Three sizes of one Triton kernel, whose time follows STEPS, and 197 that do not. It is copied and run."""

import torch
import triton
import triton.language as tl

import adaptbench as ab

STEPS = 1000
BLOCK = 1024


@triton.jit
def chain_kernel(x_ptr, out_ptr, STEPS: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + at)
    y = x
    # Ten at a time, so that the loop's own cost is small and STEPS can move by 1%.
    for _ in range(STEPS // 10):
        for _step in tl.static_range(10):
            y = tl.fma(y, x, x)
    tl.store(out_ptr + at, y)


@ab.benchmark(axes={"n": [1 << 19, 1 << 20, 1 << 22]})  # from about 16 µs on an H100
def chain(state: ab.State, n: int) -> None:
    x = torch.rand(n, device="cuda") / 2
    out = torch.empty_like(x)
    state.run(lambda: chain_kernel[(n // BLOCK,)](x, out, STEPS, BLOCK))


@ab.benchmark(axes={"blocks": range(1024, 1024 + 197 * 8, 8)})
def untouched(state: ab.State, blocks: int) -> None:
    """Steady ones, which a full diff decides as soon as it can."""
    x = torch.rand(blocks * BLOCK, device="cuda") / 2
    out = torch.empty_like(x)
    state.run(lambda: chain_kernel[(blocks,)](x, out, 600, BLOCK))
