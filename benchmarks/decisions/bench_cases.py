"""26 cases whose work can be raised by an exact percentage. It is copied and run, beside kernels.cu.

It uses only adaptbench's public names, so that an older checkout can run it too.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch.nn import functional

import adaptbench as ab
from adaptbench import cuda

EXTRA_PERCENT: dict[str, float] = {}  # by case; the line that a diff's working tree changes

Call = Callable[[], object]
BLOCK, FMA_BLOCKS = 256, 528
ROOM = 1.05  # buffers have one size whatever the work, so that more work does not move them
# The cycles, float4s or steps that take an H100 about a microsecond. On another card only the sizes shift.
WORK_PER_US = {"spin": 2000, "copy": 100_000, "read": 200_000, "fma": 60}

# The kernel, its microseconds, and its launches in a call.
OWN = {
    "spin 5": ("spin", 5, 1),
    "spin 25": ("spin", 25, 1),
    "fma 10": ("fma", 10, 1),
    "fma 100": ("fma", 100, 1),
    "copy 8": ("copy", 8, 1),
    "copy 25": ("copy", 25, 1),
    "copy 100": ("copy", 100, 1),
    "read 8": ("read", 8, 1),
    "read 25": ("read", 25, 1),
    "4 spins": ("spin", 4, 4),
}
# The function and its arguments' shapes. More work is more rows of the first, which has a multiple of 200.
LIBRARY: dict[str, tuple[Callable[..., object], list[tuple[int, ...]]]] = {
    "ReLU": (torch.relu, [(200, 16)]),
    "GELU": (functional.gelu, [(8000, 1024)]),
    "bias": (torch.add, [(16000, 1024), (1024,)]),
    "small softmax": (lambda x: x.softmax(-1), [(2000, 1024)]),
    "softmax": (lambda x: x.softmax(-1), [(16000, 1024)]),
    "layer norm": (lambda x: functional.layer_norm(x, x.shape[1:]), [(8000, 1024)]),
    "row sums": (lambda x: x.sum(-1), [(16000, 1024)]),
    "transpose": (lambda x: x.transpose(1, 2).contiguous(), [(2000, 64, 64)]),
    "GEMV": (torch.mv, [(8000, 2048), (2048,)]),
    "GEMM": (torch.mm, [(80000, 512), (512, 512)]),
    "attention": (lambda x: functional.scaled_dot_product_attention(x, x, x), [(400, 4, 256, 64)]),
    "sum": (torch.sum, [(16000, 1024)]),
    "cumsum": (lambda x: x.flatten().cumsum(0), [(4000, 1024)]),
    "eager RMSNorm": (lambda x: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6), [(1000, 4096)]),
    "MLP": (lambda x, up, down: functional.gelu(x @ up) @ down, [(20000, 256), (256, 1024), (1024, 256)]),
    "sort": (lambda x: x.flatten().sort(), [(1000, 1024)]),
}
SEVERAL_OPERATIONS = {"4 spins", "attention", "sum", "cumsum", "eager RMSNorm", "MLP", "sort"}


def launchers(case: str, *extra_percents: float) -> list[Call]:
    """The case's call once for each amount of extra work, all on the same buffers."""
    factors = [1 + percent / 100 for percent in extra_percents]
    if case in OWN:
        return _own(*OWN[case], factors)
    fn, ((rows, *row), *shapes) = LIBRARY[case]
    first, *others = tensors([(round(rows * ROOM), *row), *shapes])
    return [partial(fn, first[: round(rows * factor)], *others) for factor in factors]


def tensors(shapes: list[tuple[int, ...]]) -> list[torch.Tensor]:
    torch.manual_seed(0)
    return [torch.randn(shape, dtype=torch.bfloat16, device="cuda") for shape in shapes]


def _own(kind: str, us: int, launches: int, factors: list[float]) -> list[Call]:
    source = next(path for up in Path(__file__).parents if (path := up / "kernels.cu").exists())
    work = WORK_PER_US[kind] * us
    amounts = [round(work * factor) for factor in factors]
    if kind == "spin":
        calls = [cuda.compile(source, "spin_cycles").bind(n, grid=1, block=1) for n in amounts]
    elif kind == "fma":
        kernel, sink = cuda.compile(source, "fma_chains"), torch.zeros(1, device="cuda")
        calls = [kernel.bind(sink, n, grid=FMA_BLOCKS, block=BLOCK) for n in amounts]
    else:
        kernel, data = (
            cuda.compile(source, f"{kind}_quads"),
            torch.rand(4 * round(work * ROOM), device="cuda"),
        )
        target = torch.empty_like(data if kind == "copy" else data[:1])
        calls = [kernel.bind(data, target, n, grid=-(-n // BLOCK), block=BLOCK) for n in amounts]
    return [lambda call=call: [call() for _ in range(launches)] for call in calls]


@ab.benchmark(axes={"case": [*OWN, *LIBRARY]})
def call(state: ab.State, case: str) -> None:
    state.run(*launchers(case, EXTRA_PERCENT.get(case, 0)))
