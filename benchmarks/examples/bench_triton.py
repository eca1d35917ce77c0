"""A fused Triton kernel against eager PyTorch: `baseline` adds the speed-up to the table.

`adaptbench tune bench_triton.py --filter blocks` picks the kernel's block size for each case.
"""

from collections.abc import Callable
from functools import partial

import torch
import triton
import triton.language as tl

import adaptbench as ab


@triton.jit
def swiglu_kernel(gate_ptr, up_ptr, out_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gate = tl.load(gate_ptr + at, mask=at < n)
    up = tl.load(up_ptr + at, mask=at < n)
    tl.store(out_ptr + at, gate * tl.sigmoid(gate) * up, mask=at < n)


def fused(gate: torch.Tensor, up: torch.Tensor, block: int = 1024) -> torch.Tensor:
    out = torch.empty_like(gate)
    swiglu_kernel[(triton.cdiv(out.numel(), block),)](gate, up, out, out.numel(), BLOCK=block)
    return out


def eager(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.silu(gate) * up


def run(state: ab.State, function: Callable[..., torch.Tensor], n: int) -> None:
    torch.manual_seed(state.seed)
    gate, up = torch.randn(2, n, device="cuda")

    state.set_items(n)
    state.add_reads(gate.nbytes + up.nbytes)
    state.add_writes(gate.nbytes)
    state.run(lambda: function(gate, up), reference=lambda: eager(gate.double(), up.double()))


@ab.benchmark(axes={"impl": ["torch", "triton"], "n": [1 << 18, 1 << 26]}, baseline={"impl": "torch"})
def swiglu(state: ab.State, impl: str, n: int) -> None:
    run(state, {"torch": eager, "triton": fused}[impl], n)


@ab.benchmark(cases=[{"n": 1 << 18}, {"n": 1 << 24}], axes={"block": [256, 1024, 4096]})
def swiglu_blocks(state: ab.State, n: int, block: int) -> None:
    run(state, partial(fused, block=block), n)
