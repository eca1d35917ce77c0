"""Specializations that cost next to nothing themselves."""

import torch

import adaptbench as ab


@ab.benchmark(axes={"mib": list(range(1, 10))})
def negate(state: ab.State, mib: int) -> None:
    state.run(torch.ones(mib << 18, device="cuda").neg_)
