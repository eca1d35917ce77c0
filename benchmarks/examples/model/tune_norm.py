"""The fused norm's configurations, for a few numbers of rows."""

import fused_norm
import torch

import adaptbench as ab


@ab.benchmark(cases=[{"rows": 64}, {"rows": 4096}], axes={"num_warps": [1, 4, 16]})
def rms_norm(state: ab.State, rows: int, num_warps: int) -> None:
    x, weight = (torch.randn(shape, dtype=torch.bfloat16, device="cuda") for shape in ((rows, 2048), 2048))
    state.run(
        lambda: fused_norm.run(x, weight, num_warps=num_warps), reference=lambda: fused_norm.eager(x, weight)
    )
