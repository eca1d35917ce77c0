"""reference= with backward=True."""

import copy

import pytest

from adaptbench.errors import WrongAnswer


def test_a_linear_function_is_checked_by_another_upstream_gradient(torch, measure, doubt):
    x, first = torch.randn(9, 4, requires_grad=True), []

    class Remembering(torch.autograd.Function):
        forward = staticmethod(lambda context, x: 2 * x)
        backward = staticmethod(
            lambda context, gradient: first.append(gradient.tolist()) or 2 * torch.tensor(first[0])
        )

    assert not doubt(lambda: x + x, reference=lambda: 2 * x, backward=True)
    with pytest.raises(WrongAnswer, match=r"stored answer.*under another gradient"):
        measure(lambda: Remembering.apply(x), reference=lambda: 2 * x, backward=True)


def test_the_weights_of_a_copy_are_compared_too(torch, measure, doubt):
    layer, x = torch.nn.Linear(4, 3), torch.randn(9, 4)
    exact = copy.deepcopy(layer).double()
    keywords = {"reference": lambda: exact(x.double()), "backward": True}

    assert not doubt(lambda: layer(x), **keywords)
    layer.bias.register_hook(lambda gradient: 2 * gradient)
    with pytest.raises(WrongAnswer, match=r"the gradient of the \(3,\) tensor"):
        measure(lambda: layer(x), **keywords)


def test_a_check_that_counts_on_a_gradient_of_ones_is_told_the_cure(torch, measure):
    layer, x = torch.nn.Linear(4, 3), torch.randn(9, 4)
    with pytest.raises(WrongAnswer, match=r"upstream gradient is random.*reference="):
        measure(lambda: layer(x), backward=True, check=lambda: layer.bias.grad == 9)
