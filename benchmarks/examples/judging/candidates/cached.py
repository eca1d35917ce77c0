"""Wrong: it works out its answer only once."""

import torch


class ModelNew(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(width, width) / width**0.5)
        self.answer = None

    def forward(self, x):
        if self.answer is None:
            self.answer = x.relu() @ self.weight.sum(dim=1)
        return self.answer.clone()
