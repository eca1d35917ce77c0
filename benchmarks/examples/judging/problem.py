"""A problem in KernelBench's format: adaptbench judge problem.py candidates/ --device cpu"""

import torch


class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(width, width) / width**0.5)

    def forward(self, x):
        return (x.relu() @ self.weight).sum(dim=1)


def get_init_inputs():
    return [512]


def get_inputs():
    return [torch.rand(1024, 512)]
