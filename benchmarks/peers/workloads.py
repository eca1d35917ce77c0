"""What every tool times. No workload synchronizes or uses adaptbench, and each can be captured in a graph."""

from collections.abc import Callable
from functools import partial

import torch
import triton
import triton.language as tl
from torch.nn import functional

from benchmarks.launching import bind, reading

Call = Callable[[], object]

KIB, MIB = 1 << 10, 1 << 20


def normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda")


def _copy(nbytes: int) -> Call:
    source = torch.rand(nbytes // 4, device="cuda")
    return bind("copy_quads", source, torch.empty_like(source), nbytes // 16, threads=nbytes // 16)


def gemm(n: int) -> Call:
    return partial(torch.mm, normal(n, n), normal(n, n), out=normal(n, n))


def _rms_norm() -> Call:
    x = normal(64, 4096, dtype=torch.float32)
    return lambda: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)


def _attention() -> Call:
    return partial(functional.scaled_dot_product_attention, *normal(3, 4, 16, 1024, 64), is_causal=True)


def _convolution() -> Call:
    images = normal(32, 64, 56, 56).contiguous(memory_format=torch.channels_last)
    filters = normal(64, 64, 3, 3).contiguous(memory_format=torch.channels_last)
    return partial(functional.conv2d, images, filters, padding=1)


def _embedding() -> Call:
    return partial(functional.embedding, torch.randint(32768, (2048,), device="cuda"), normal(32768, 1024))


@triton.jit
def _normalize_rows(in_ptr, out_ptr, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(in_ptr + at).to(tl.float32)
    tl.store(out_ptr + at, (row * tl.rsqrt(tl.sum(row * row) + 1e-6)).to(tl.bfloat16))


def _triton_norm() -> Call:
    x = normal(512, 2048)
    return partial(_normalize_rows[(512,)], x, torch.empty_like(x), WIDTH=2048)


SETS: dict[str, dict[str, Callable[[], Call]]] = {
    "ten": {
        "spin 3,960 cycles": lambda: bind("spin_cycles", 3960),
        "spin 39,600 cycles": lambda: bind("spin_cycles", 39600),
        "copy 64 KiB": lambda: _copy(64 * KIB),
        "copy 4 MiB": lambda: _copy(4 * MIB),
        "read 32 MiB": lambda: reading("read_quads", 32 * MIB),
        "copy 32 MiB": lambda: _copy(32 * MIB),
        "copy 512 MiB": lambda: _copy(512 * MIB),
        "GEMM 1024³": lambda: gemm(1024),
        "GEMM 4096³": lambda: gemm(4096),
        "eager RMSNorm": _rms_norm,
    },
    "library": {
        "GELU": lambda: partial(functional.gelu, normal(256, 1024)),
        "Triton row norm": _triton_norm,
        "embedding": _embedding,
        "softmax": lambda: partial(torch.softmax, normal(2048, 1024), -1),
        "layer norm": lambda: partial(functional.layer_norm, normal(8192, 1024), (1024,), *normal(2, 1024)),
        "cumsum": lambda: partial(torch.cumsum, normal(4 * MIB, dtype=torch.float32), 0),
        "sum": lambda: normal(16 * MIB, dtype=torch.float32).sum,
        "convolution": _convolution,
        "GEMV": lambda: partial(torch.mv, normal(8192, 8192), normal(8192)),
        "attention": _attention,
        "sort": lambda: normal(MIB, dtype=torch.float32).sort,
        "transpose": lambda: normal(8192, 4096, dtype=torch.float32).t().contiguous,
    },
}


def throwaway() -> Call:
    """What each tool measures first, so that its own loading is not in its wall time."""
    return bind("spin_cycles", 100_000)
