"""PyTorch, timed as written: causal attention over the length of the sequence."""

import torch
from torch.nn.functional import scaled_dot_product_attention

import adaptbench as ab

BATCH, HEADS, WIDTH = 4, 16, 64


@ab.benchmark(axes={"length": [512, 2048], "dtype": ["float16", "bfloat16"]})
def torch_attention(state: ab.State, length: int, dtype: str) -> None:
    torch.manual_seed(state.seed)
    q, k, v = torch.randn(3, BATCH, HEADS, length, WIDTH, dtype=getattr(torch, dtype), device="cuda")
    expected = scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True)

    def attend() -> torch.Tensor:
        return scaled_dot_product_attention(q, k, v, is_causal=True)

    state.set_items(BATCH * length)
    state.add_reads(3 * q.nbytes)
    state.add_writes(q.nbytes)
    # Two matrix products, of which the causal mask leaves half.
    state.add_flops(2 * BATCH * HEADS * length * length * WIDTH, dtype=dtype)
    state.run(attend, check=lambda: torch.allclose(attend().float(), expected, atol=0.03, rtol=0.02))
