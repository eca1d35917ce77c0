"""A sweep in which Dynamo, left to itself, compiles the later shapes as dynamic."""

import torch

import adaptbench as ab


def norm(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6), -1)


@ab.benchmark(axes={"width": [4096, 2048, 1024]})
def compiled(state: ab.State, width: int) -> None:
    fn, x = torch.compile(norm), torch.randn((32 << 20) // width, width, dtype=torch.bfloat16, device="cuda")
    state.run(lambda: fn(x))
