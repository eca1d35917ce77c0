"""Right, and no quicker."""

import torch


class ModelNew(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(width, width) / width**0.5)

    def forward(self, x):
        return torch.einsum("ij,jk->ik", x.relu(), self.weight).sum(dim=1)
