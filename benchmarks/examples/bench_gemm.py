"""A GEMM by CUTLASS's guidelines: sustained power, rotating buffers, uniform data in [-1, 1]."""

import torch

import adaptbench as ab


def gemm(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> torch.Tensor:
    return torch.mm(a, b, out=c)


@ab.benchmark(axes={"n": [4096]}, preset="cutlass")
def sustained_gemm(state: ab.State, n: int) -> None:
    torch.manual_seed(state.seed)

    def operands() -> tuple[torch.Tensor, ...]:
        a, b, c = (torch.empty(n, n, dtype=torch.bfloat16, device="cuda") for _ in range(3))
        return a.uniform_(-1, 1), b.uniform_(-1, 1), c

    def check() -> bool:
        a, b, c = operands()
        expected = a.float() @ b.float()
        return bool((gemm(a, b, c) - expected).norm() < 0.01 * expected.norm())

    state.add_reads(2 * n * n * torch.bfloat16.itemsize)
    state.add_writes(n * n * torch.bfloat16.itemsize)
    state.add_flops(2 * n**3, dtype="bfloat16")
    # `operands` is called until the sets outgrow the L2, and the launches take them in turn.
    state.run(gemm, buffers=operands, check=check)
