"""PyTorch, timed as written: causal attention over the length of the sequence, and a backward pass."""

import torch
from torch.nn.functional import scaled_dot_product_attention

import adaptbench as ab

BATCH, HEADS, WIDTH = 4, 16, 64


@ab.benchmark(axes={"length": [512, 2048], "dtype": ["float16", "bfloat16"]})
def torch_attention(state: ab.State, length: int, dtype: str) -> None:
    torch.manual_seed(state.seed)
    q, k, v = torch.randn(3, BATCH, HEADS, length, WIDTH, dtype=getattr(torch, dtype), device="cuda")

    def attend(*operands: torch.Tensor) -> torch.Tensor:
        return scaled_dot_product_attention(*operands, is_causal=True)

    state.set_items(BATCH * length)
    state.add_reads(3 * q.nbytes)
    state.add_writes(q.nbytes)
    # Two matrix products, of which the causal mask leaves half.
    state.add_flops(2 * BATCH * HEADS * length * length * WIDTH, dtype=dtype)
    state.run(lambda: attend(q, k, v), reference=lambda: attend(q.float(), k.float(), v.float()))


@ab.benchmark(axes={"tokens": [2048, 8192]})
def torch_layer_norm_backward(state: ab.State, tokens: int) -> None:
    torch.manual_seed(state.seed)
    norm = torch.nn.LayerNorm(HEADS * WIDTH, device="cuda")
    x = torch.randn(tokens, HEADS * WIDTH, device="cuda", requires_grad=True)

    state.set_items(tokens)
    state.add_reads(2 * x.nbytes)  # the input, and the output's gradient
    state.add_writes(x.nbytes)

    def eager() -> torch.Tensor:
        variance, mean = torch.var_mean(x, -1, correction=0, keepdim=True)
        return (x - mean) * torch.rsqrt(variance + norm.eps) * norm.weight + norm.bias

    # Both are forward passes, which are not timed. Their gradients are compared.
    state.run(lambda: norm(x), backward=True, reference=eager)
