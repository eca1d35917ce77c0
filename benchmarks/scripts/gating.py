"""One operation in three ways, for the script and for the native benchmark."""

import torch
import triton
import triton.language as tl

SIZES = [round(2 ** (power / 2)) << 14 for power in range(6, 22)]
PROVIDERS = ["triton", "torch", "torch in two"]


@triton.jit
def product(xs, ys, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(xs + at, at < n) * tl.load(ys + at, at < n), at < n)


def call_of(n: int, provider: str):
    x, y, out = torch.rand(3, n, device="cuda")
    return {
        "triton": lambda: product[(triton.cdiv(n, 1024),)](x, y, out, n, 1024),
        "torch": lambda: torch.mul(x, y, out=out),
        "torch in two": lambda: out.copy_(x).mul_(y),
    }[provider]
