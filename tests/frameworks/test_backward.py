import dataclasses
import sys
import weakref

import pytest

from adaptbench.errors import UsageError
from adaptbench.frameworks.backward import single_threaded, split


def run(forward, *arguments, passes=3):
    fn, reset = split(forward)
    for _ in range(passes):
        reset(*arguments)
        fn(*arguments)


@dataclasses.dataclass
class Output:
    value: object


@pytest.mark.parametrize(
    "nest", [lambda y: y, lambda y: (y, None, y.detach(), y), lambda y: {"a": [y], "b": 1}, Output]
)
def test_gradients_are_those_of_one_pass(torch, nest):
    x = torch.ones(3, requires_grad=True)
    x.grad = torch.full((3,), 100.0)

    for passes in (1, 3):
        with torch.no_grad():
            run(lambda: nest(x * x), passes=passes)

        assert x.grad.tolist() == [2, 2, 2]


def test_the_timed_call_does_what_a_plain_backward_does(torch):
    from torch.utils._python_dispatch import TorchDispatchMode

    class Operations(TorchDispatchMode):
        def __enter__(self):
            self.names = []
            return super().__enter__()

        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            self.names.append(str(operation))
            return operation(*args, **(kwargs or {}))

    model, x, seed = torch.nn.Linear(4, 4), torch.ones(2, 4), torch.ones(2, 4)
    output = model(x).relu()
    with Operations() as plain:
        output.backward(seed)
    fn, reset = split(lambda: model(x).relu())
    reset()
    with Operations() as timed:
        fn()
    with Operations() as untimed:
        reset()

    assert timed.names == plain.names
    assert not any("ones" in name for name in untimed.names), "the seeds are reused"


@pytest.mark.parametrize("kind", ["compiled", "checkpoint", "reentrant"])
def test_compiled_and_checkpointed_weights_do_not_accumulate(torch, kind):
    from torch.utils.checkpoint import checkpoint

    layer, x = torch.nn.Linear(4, 4), torch.ones(2, 4, requires_grad=True)
    layer(layer(x)).sum().backward()
    expected = layer.weight.grad.clone()

    def twice(x):
        for _ in range(2):
            x = layer(x) if kind == "compiled" else checkpoint(layer, x, use_reentrant=kind == "reentrant")
        return x

    for passes in (1, 3):
        run(torch.compile(twice, backend="aot_eager") if kind == "compiled" else twice, x, passes=passes)

        torch.testing.assert_close(layer.weight.grad, expected)


def test_each_set_of_arguments_is_reset_then_run_and_only_the_last_keeps_gradients(torch):
    sets, order = [torch.ones(1, requires_grad=True) for _ in range(2)], []
    fn, reset = split(lambda x: order.append(("forward", id(x))) or x * 3, lambda x: order.append(id(x)))

    for x in sets:
        reset(x)
        fn(x)

    assert order == [step for x in sets for step in (id(x), ("forward", id(x)))]
    assert (sets[0].grad, sets[1].grad.item()) == (None, 3)


def test_a_pass_that_overwrites_its_seed_gets_a_new_one(torch):
    class InPlace(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x * 2)
        backward = staticmethod(lambda context, gradient: gradient.mul_(2))

    x = torch.ones(1, requires_grad=True)

    run(lambda: InPlace.apply(x))

    assert x.grad.item() == 2


def test_the_output_is_let_go_after_the_pass(torch):
    x, outputs = torch.ones(1, requires_grad=True), weakref.WeakSet()
    fn, reset = split(lambda: (outputs.add(y := x * 2), y))

    reset()
    fn()

    assert not outputs


def test_mistakes_are_named(torch):
    x = torch.ones(1, requires_grad=True)
    stale = x * x

    with pytest.raises(UsageError, match="returned Tensor with none"):
        run(x.detach)
    with pytest.raises(UsageError, match="returned NoneType"):
        run(lambda: (x * 2).backward())
    with pytest.raises(UsageError, match="new autograd graph"):
        run(lambda: stale + 1)
    with pytest.raises(UsageError, match="inference_mode"), torch.inference_mode():
        run(lambda: x * 2)
    with pytest.raises(UsageError, match="none was run"):
        split(lambda: x * 2)[0]()


def test_without_pytorch_it_says_so(monkeypatch):
    monkeypatch.delitem(sys.modules, "torch", raising=False)

    with single_threaded(), pytest.raises(UsageError, match="torch has not been imported"):
        split(list)


def test_autograd_is_single_threaded_only_inside(torch):
    with single_threaded():
        inside = torch.autograd.is_multithreading_enabled()

    assert (inside, torch.autograd.is_multithreading_enabled()) == (False, True)
