"""The Triton kernels that benchmarks.autotune tunes, each with its inputs and its space."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import torch
import triton
import triton.language as tl

SIDE = 2048
NORM_ROWS, NORM_WIDTH = 8192, 4096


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


@triton.jit
def rms_norm(x_ptr, weight_ptr, y_ptr, N: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None]
    squares = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, N, COLUMNS):
        x = tl.load(x_ptr + rows * N + start + tl.arange(0, COLUMNS)[None, :]).to(tl.float32)
        squares += x * x
    scale = tl.rsqrt(tl.sum(squares, 1) / N + 1e-6)[:, None]
    for start in range(0, N, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)[None, :]
        y = tl.load(x_ptr + rows * N + columns) * scale * tl.load(weight_ptr + columns)
        tl.store(y_ptr + rows * N + columns, y.to(tl.float16))


@triton.jit
def fill(x_ptr, BLOCK: tl.constexpr):
    tl.store(x_ptr + tl.arange(0, BLOCK), 1.0)


@dataclass(frozen=True)
class Problem:
    kernel: Any
    arguments: tuple[Any, ...]
    output: torch.Tensor
    grid: Callable[[dict[str, Any]], tuple[int, ...]]
    space: dict[str, list[int]]
    reference: Callable[[], torch.Tensor]

    def make(self, **config: int) -> Callable[[], torch.Tensor]:
        def launch() -> torch.Tensor:
            self.kernel[self.grid](*self.arguments, **config)
            return self.output

        return launch

    def configs(self) -> list[dict[str, int]]:
        return [dict(zip(self.space, values, strict=True)) for values in product(*self.space.values())]


def _random(*shape: int, device: str) -> torch.Tensor:
    torch.manual_seed(sum(shape))
    return torch.randn(shape, dtype=torch.float16, device=device)


def gemm(device: str = "cuda") -> Problem:
    """Bound by compute. Some configurations spill, and some need more shared memory than there is."""
    a, b, c = _random(3, SIDE, SIDE, device=device)
    space = {"ROWS": [64, 128], "COLUMNS": [64, 128, 256], "DEPTH": [32, 64, 128]}
    space |= {"num_warps": [4, 8], "num_stages": [3, 4]}

    def grid(meta: dict[str, Any]) -> tuple[int, int]:
        return SIDE // meta["ROWS"], SIDE // meta["COLUMNS"]

    return Problem(matmul, (a, b, c, SIDE), c, grid, space, lambda: a @ b)


def norm(device: str = "cuda") -> Problem:
    """Bound by memory, so that many configurations are close."""
    (x, y), weight = _random(2, NORM_ROWS, NORM_WIDTH, device=device), _random(NORM_WIDTH, device=device)
    space = {"ROWS": [1, 2, 4, 8], "COLUMNS": [512, 1024, 2048, 4096], "num_warps": [2, 4, 8, 16]}

    def reference() -> torch.Tensor:
        return torch.nn.functional.rms_norm(x.float(), (NORM_WIDTH,), weight.float(), 1e-6).half()

    arguments = (x, weight, y, NORM_WIDTH)
    return Problem(rms_norm, arguments, y, lambda meta: (NORM_ROWS // meta["ROWS"],), space, reference)


def trivial(device: str = "cuda") -> Problem:
    """Tuned first, for what a tool does once in a process."""
    x = torch.zeros(128, device=device)
    return Problem(fill, (x,), x, lambda meta: (1,), {"BLOCK": [64, 128]}, lambda: x)


PROBLEMS = {"gemm": gemm, "norm": norm}
