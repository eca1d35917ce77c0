"""reference= with backward=True."""

import contextlib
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


@pytest.mark.parametrize(("fault", "words"), [(None, ""), ("zeros", "differs"), ("none", "does not give")])
def test_weights_that_start_alike_are_compared_too(torch, measure, fault, words):
    theirs = torch.nn.Sequential(
        *(torch.nn.LayerNorm(8) if n % 2 else torch.nn.Linear(8, 8) for n in range(4))
    )
    ours, x = copy.deepcopy(theirs), torch.randn(9, 8)
    weight = ours[1].weight
    if fault == "zeros":
        weight.register_hook(torch.zeros_like)
    if fault == "none":
        ours[1].forward = lambda x: torch.layer_norm(x, (8,), weight.detach(), ours[1].bias)

    with pytest.raises(WrongAnswer, match=words) if fault else contextlib.nullcontext():
        assert measure(lambda: ours(x), reference=lambda: theirs(x), backward=True).record["checked"]


def test_a_gradient_that_is_only_rounding_errors_passes(torch, measure):
    x, bias = torch.randn(64, 32, requires_grad=True), torch.randn(64, 1, requires_grad=True)

    def by_hand():
        powers = (x + bias).exp()
        return powers / powers.sum(1, keepdim=True)

    record = measure(by_hand, reference=lambda: (x + bias).softmax(1), backward=True).record

    assert record["checked"] and record["relative_error"] < 1e-5


@pytest.mark.parametrize("seed", range(3))
def test_bfloat16_may_flip_a_relu(torch, doubt, measure, seed):
    torch.manual_seed(seed)
    layers = [torch.nn.Linear(128, 128), torch.nn.ReLU(), torch.nn.Linear(128, 128), torch.nn.ReLU()]
    ours, x = torch.nn.Sequential(*layers).bfloat16(), torch.randn(64, 128).bfloat16().requires_grad_()
    theirs = copy.deepcopy(ours).float()

    assert not doubt(lambda: ours(x), reference=lambda: theirs(x.float()), backward=True)
    with pytest.raises(WrongAnswer):
        measure(lambda: 1.05 * ours(x), reference=lambda: theirs(x.float()), backward=True)
