"""An RMSNorm in one kernel. It is a candidate for the judge, and also what ships: it needs no adaptbench."""

import json
import math
from functools import cache
from pathlib import Path

import torch
import triton
import triton.language as tl

CONFIGS = Path(__file__).with_name("configs.json")


def eager(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


@triton.jit
def rms_norm_rows(x, weight, y, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0).to(tl.int64) * width + columns, columns < width
    row = tl.load(x + at, inside, other=0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / width + 1e-6)
    tl.store(y + at, row * scale * tl.load(weight + columns, inside), inside)


@cache
def config_for(rows: int) -> dict[str, int]:
    """The pick for the nearest shape, once there are any."""
    if not CONFIGS.exists():
        return {}
    picks = json.loads(CONFIGS.read_text("utf-8"))["benchmarks"]["rms_norm"]["picks"]
    return min(picks, key=lambda pick: abs(math.log(pick["shape"]["rows"] / rows)))["config"]


def run(x: torch.Tensor, weight: torch.Tensor, **config: int) -> torch.Tensor:
    y, width = torch.empty_like(x), x.shape[-1]
    rows = x.numel() // width
    rms_norm_rows[(rows,)](x, weight, y, width, triton.next_power_of_2(width), **config or config_for(rows))
    return y
