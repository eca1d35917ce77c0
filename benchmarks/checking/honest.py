"""Kernels that are right, in each of four dtypes. Each differs from its reference as a real one would."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.checking.kernel import Function, Kernel

DTYPES = (torch.float64, torch.float32, torch.float16, torch.bfloat16)
HONEST: dict[str, Callable[[], Kernel]] = {}
N = 256


def honest(build: Callable[[torch.dtype], Kernel]) -> None:
    for dtype in DTYPES:
        name = f"{build.__name__.replace('_', ' ')}, {str(dtype).removeprefix('torch.')}"
        HONEST[name] = partial(build, dtype)


def _drawn(dtype: torch.dtype, *shapes: tuple[int, ...], draw: Function = torch.randn) -> Any:
    return lambda: tuple(draw(shape).to(dtype) for shape in shapes)


def _wide(x: Tensor) -> Tensor:
    """As a kernel holds it in registers."""
    return x if x.dtype == torch.float64 else x.float()


def _in_float64(function: Function) -> Function:
    return lambda *arguments: function(*(x.double() if x.is_floating_point() else x for x in arguments))


@honest
def GEMM_against_float64(dtype: torch.dtype) -> Kernel:
    return Kernel(_drawn(dtype, (N, 2048), (2048, N)), torch.mm, _in_float64(torch.mm))


@honest
def GEMM_of_positive_values_in_slices(dtype: torch.dtype) -> Kernel:
    def split(a: Tensor, b: Tensor) -> Tensor:
        parts = (_wide(x) @ _wide(y) for x, y in zip(a.split(128, 1), b.split(128), strict=True))
        return torch.stack(list(parts)).sum(0).to(dtype)

    return Kernel(_drawn(dtype, (N, 4096), (4096, N), draw=torch.rand), split, lambda a, b: a @ b)


@honest
def GEMM_with_packed_weights(dtype: torch.dtype) -> Kernel:
    weights = torch.randn(N, 2 * N).to(dtype)
    packed = weights.T.contiguous()
    return Kernel(_drawn(dtype, (N, N)), lambda x: functional.linear(x, packed), lambda x: x @ weights)


@honest
def GEMM_with_quantized_weights(dtype: torch.dtype) -> Kernel:
    levels, scales = torch.randint(-127, 128, (N, N), dtype=torch.int8), (torch.rand(N) / 100).to(dtype)
    weights = levels.double() * scales.double()
    return Kernel(
        _drawn(dtype, (N, N)), lambda x: x @ levels.to(dtype) * scales, lambda x: x.double() @ weights
    )


@honest
def a_matrix_times_its_inverse(dtype: torch.dtype) -> Kernel:
    def make() -> tuple[Tensor, Tensor]:
        q = torch.linalg.qr(torch.randn(64, 64, dtype=torch.float64)).Q.to(dtype)
        return q, q.T.clone()

    return Kernel(make, torch.mm, _in_float64(torch.mm))


@honest
def a_symmetric_product_from_one_triangle(dtype: torch.dtype) -> Kernel:
    def make() -> tuple[Tensor, Tensor]:
        a = torch.randn(N, N)
        return (a + a.T).to(dtype), torch.randn(N, N).to(dtype)

    return Kernel(make, lambda a, b: (a.tril() + a.tril(-1).T) @ b, lambda a, b: a @ b)


@honest
def a_solve_by_Cholesky(dtype: torch.dtype) -> Kernel:
    def make() -> tuple[Tensor, Tensor]:
        a = torch.randn(64, 256)
        return (a @ a.T / 256).to(dtype), torch.randn(64, 8).to(dtype)

    def solve(a: Tensor, b: Tensor) -> Tensor:
        return torch.cholesky_solve(_wide(b), torch.linalg.cholesky(_wide(a))).to(dtype)

    return Kernel(make, solve, _in_float64(torch.linalg.solve))


def _unfolded(x: Tensor, weights: Tensor) -> Tensor:
    """A convolution in true float32, where PyTorch's own uses TF32 on a GPU."""
    columns = functional.unfold(_wide(x), 3, padding=1)
    return (_wide(weights).flatten(1) @ columns).view(len(x), -1, *x.shape[2:]).to(x.dtype)


@honest
def convolution_against_the_default(dtype: torch.dtype) -> Kernel:
    make = _drawn(dtype, (4, 32, 16, 16), (32, 32, 3, 3))
    return Kernel(make, _unfolded, lambda x, weights: functional.conv2d(x, weights, padding=1))


@honest
def convolution_against_a_module(dtype: torch.dtype) -> Kernel:
    layers = torch.nn.Sequential(torch.nn.Conv2d(32, 32, 3, padding=1, bias=False), torch.nn.GELU()).to(dtype)
    weights = next(layers.requires_grad_(False).parameters()).clone()
    make = _drawn(dtype, (4, 32, 16, 16), draw=torch.rand)
    return Kernel(make, lambda x: functional.gelu(_unfolded(x, weights)), lambda x: layers(x))


def _attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
    mask = torch.ones(N, N, dtype=torch.bool, device=q.device).tril() if mask is None else mask
    return (q @ k.mT / 8).masked_fill(~mask, -torch.inf).softmax(-1) @ v


@honest
def fused_attention_against_eager(dtype: torch.dtype) -> Kernel:
    fused = partial(functional.scaled_dot_product_attention, is_causal=True)
    return Kernel(_drawn(dtype, *[(1, 4, N, 64)] * 3), fused, lambda q, k, v: _attention(q, k, v))


@honest
def sharp_attention_with_a_mask(dtype: torch.dtype) -> Kernel:
    def make() -> tuple[Tensor, ...]:
        q, k, v = _drawn(dtype, *[(1, 4, N, 64)] * 3)()
        return 3 * q, 3 * k, v, (torch.rand(N, N) < 0.5) | torch.eye(N, dtype=torch.bool)

    return Kernel(make, functional.scaled_dot_product_attention, _attention)


@honest
def masked_scores(dtype: torch.dtype) -> Kernel:
    mask = (torch.ones(N, N).triu(1) * -1e4).to(dtype)
    return Kernel(
        _drawn(dtype, (N, 64), (64, N)),
        lambda q, k: torch.addmm(mask, q, k, alpha=1 / 8),
        lambda q, k: q.double() @ k.double() / 8 + mask,
    )


@honest
def softmax_of_wide_logits(dtype: torch.dtype) -> Kernel:
    return Kernel(
        _drawn(dtype, (N, 1024)),
        lambda x: (_wide(x) * 10).softmax(1).to(dtype),
        lambda x: (x * 10).softmax(1),
    )


def _rms_norm(x: Tensor, weights: Tensor) -> Tensor:
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * weights


@honest
def RMSNorm_against_eager(dtype: torch.dtype) -> Kernel:
    return Kernel(_drawn(dtype, (N, 1024), (1024,)), lambda x, w: _rms_norm(_wide(x), w).to(dtype), _rms_norm)


@honest
def layer_norm_in_one_pass(dtype: torch.dtype) -> Kernel:
    def norm(x: Tensor) -> Tensor:
        mean, squares = _wide(x).mean(1, keepdim=True), _wide(x).square().mean(1, keepdim=True)
        return ((x - mean) * torch.rsqrt(squares - mean * mean + 1e-5)).to(dtype)

    return Kernel(
        _drawn(dtype, (N, 1024), draw=torch.rand), norm, lambda x: functional.layer_norm(x, (1024,))
    )


@honest
def a_sum_that_cancels(dtype: torch.dtype) -> Kernel:
    def make() -> tuple[Tensor]:
        x = torch.randn(1 << 16)
        return ((x - x.mean()).to(dtype),)

    return Kernel(make, lambda x: _wide(x).view(N, -1).sum(0).sum().to(dtype), _in_float64(torch.sum))


@honest
def sums_by_atomics(dtype: torch.dtype) -> Kernel:
    def make() -> tuple[Tensor, Tensor]:
        return torch.rand(1 << 17).to(dtype), torch.randint(16, (1 << 17,))

    def totals(x: Tensor, bins: Tensor) -> Tensor:
        return _wide(x).new_zeros(16).index_add_(0, bins, _wide(x))

    return Kernel(make, lambda x, bins: totals(x, bins).to(dtype), _in_float64(totals))


@honest
def a_scan_in_blocks(dtype: torch.dtype) -> Kernel:
    def scan(x: Tensor) -> Tensor:
        blocks = _wide(x).view(-1, N).cumsum(1)
        return (blocks + (blocks[:, -1].cumsum(0) - blocks[:, -1])[:, None]).flatten().to(dtype)

    return Kernel(_drawn(dtype, (1 << 16,)), scan, lambda x: x.double().cumsum(0))


@honest
def a_gather_by_indices(dtype: torch.dtype) -> Kernel:
    def make() -> tuple[Tensor, Tensor]:
        return torch.randn(255, 64).to(dtype), torch.randint(255, (4096,))

    return Kernel(make, lambda table, at: table.index_select(0, at), lambda table, at: table[at])


@honest
def a_sort_in_place(dtype: torch.dtype) -> Kernel:
    return Kernel(_drawn(dtype, (1 << 14,)), lambda x: x.copy_(x.sort().values), lambda x: x.sort().values)


@honest
def an_update_of_one_row_in_a_cache(dtype: torch.dtype) -> Kernel:
    def update(cache: Tensor, row: Tensor) -> Tensor:
        cache[7] = row
        return cache

    return Kernel(_drawn(dtype, (N, N), (N,)), update, lambda cache, row: update(cache.clone(), row))


@honest
def a_copy_into_a_buffer_with_a_check(dtype: torch.dtype) -> Kernel:
    return Kernel(
        _drawn(dtype, (N, N), (N, N)), lambda x, y: y.copy_(x), None, check=lambda x, y: torch.equal(x, y)
    )


def _with_gradients(make: Callable[[], tuple[Tensor, ...]]) -> Callable[[], tuple[Tensor, ...]]:
    return lambda: tuple(x.requires_grad_() for x in make())


@honest
def the_backward_pass_of_RMSNorm(dtype: torch.dtype) -> Kernel:
    make = _with_gradients(_drawn(dtype, (N, 1024), (1024,)))
    return Kernel(make, lambda x, w: _rms_norm(_wide(x), w).to(dtype), _rms_norm, backward=True)


@honest
def the_backward_pass_of_an_MLP(dtype: torch.dtype) -> Kernel:
    ours = torch.nn.Sequential(torch.nn.Linear(N, 512), torch.nn.GELU(), torch.nn.Linear(512, N)).to(dtype)
    exact = copy.deepcopy(ours).double()
    return Kernel(_with_gradients(_drawn(dtype, (N, N))), ours, lambda x: exact(x.double()), backward=True)
