"""A GEMM by CUTLASS's guidelines: sustained power, rotating buffers, uniform data in [-1, 1]."""

import torch

import adaptbench as ab


def gemm(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> torch.Tensor:
    return torch.mm(a, b, out=c)


def product(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> torch.Tensor:
    return a.float() @ b.float()


@ab.benchmark(axes={"n": [4096]}, preset="cutlass")
def sustained_gemm(state: ab.State, n: int) -> None:
    torch.manual_seed(state.seed)

    def operands() -> tuple[torch.Tensor, ...]:
        a, b, c = (torch.empty(n, n, dtype=torch.bfloat16, device="cuda") for _ in range(3))
        return a.uniform_(-1, 1), b.uniform_(-1, 1), c

    state.add_reads(2 * n * n * torch.bfloat16.itemsize)
    state.add_writes(n * n * torch.bfloat16.itemsize)
    state.add_flops(2 * n**3, dtype="bfloat16")
    # `operands` is called until the sets outgrow the L2, and the launches take them in turn.
    state.run(gemm, buffers=operands, reference=product)
