"""A small model, and a benchmark of its step with the eager norm and with the fused one."""

import fused_norm
import torch
from torch import nn

import adaptbench as ab

TOKENS, WIDTH, LAYERS = 4096, 2048, 4


class RMSNorm(nn.Module):
    def __init__(self, fused: bool) -> None:
        super().__init__()
        self.fused, self.weight = fused, nn.Parameter(torch.rand(WIDTH) + 0.5)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (fused_norm.run if self.fused else fused_norm.eager)(x, self.weight)


class Layer(nn.Module):
    def __init__(self, fused: bool) -> None:
        super().__init__()
        self.norm = RMSNorm(fused)
        self.up, self.down = nn.Linear(WIDTH, 2 * WIDTH, bias=False), nn.Linear(2 * WIDTH, WIDTH, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.down(nn.functional.silu(self.up(self.norm(x))))


@ab.benchmark(axes={"norm": ["eager", "fused"]}, baseline={"norm": "eager"})
def step(state: ab.State, norm: str) -> None:
    with torch.device("cuda"):
        model = nn.Sequential(*(Layer(norm == "fused") for _ in range(LAYERS))).bfloat16()
        x = torch.randn(TOKENS, WIDTH, dtype=torch.bfloat16)
    with torch.no_grad():
        state.run(lambda: model(x))
