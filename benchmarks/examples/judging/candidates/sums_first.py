"""Right, and quick: the sum is taken before the product."""

import torch


class ModelNew(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(width, width) / width**0.5)

    def forward(self, x):
        return x.relu() @ self.weight.sum(dim=1)
