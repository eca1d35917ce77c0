"""A fused Triton kernel against eager PyTorch: `baseline` adds the speed-up to the table."""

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


def fused(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(gate)
    swiglu_kernel[(triton.cdiv(out.numel(), 1024),)](gate, up, out, out.numel(), BLOCK=1024)
    return out


def eager(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.silu(gate) * up


@ab.benchmark(axes={"impl": ["torch", "triton"], "n": [1 << 18, 1 << 26]}, baseline={"impl": "torch"})
def swiglu(state: ab.State, impl: str, n: int) -> None:
    torch.manual_seed(state.seed)
    gate, up = torch.randn(2, n, device="cuda")
    expected = eager(gate.double(), up.double()).float()
    function = {"torch": eager, "triton": fused}[impl]

    state.set_items(n)
    state.add_reads(gate.nbytes + up.nbytes)
    state.add_writes(expected.nbytes)
    state.run(
        lambda: function(gate, up),
        check=lambda: torch.allclose(function(gate, up), expected, atol=1e-5, rtol=1e-4),
    )
