"""Llama's MLP with its activation and its product in one kernel, as a candidate for the saved problem."""

import torch
import triton
import triton.language as tl
from torch.nn.functional import linear

BLOCK = 1024


@triton.jit
def swiglu(gates, ups, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gate = tl.load(gates + at, at < count).to(tl.float32)
    tl.store(out + at, gate * tl.sigmoid(gate) * tl.load(ups + at, at < count), at < count)


def run(gate_weight, x, up_weight, down_weight):
    gates, ups = linear(x, gate_weight), linear(x, up_weight)
    out = torch.empty_like(gates)
    swiglu[(triton.cdiv(out.numel(), BLOCK),)](gates, ups, out, out.numel(), BLOCK)
    return linear(out, down_weight)
