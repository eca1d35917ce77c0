import cProfile
import os
import re
import subprocess
import sys

import pytest

import adaptbench as ab
from adaptbench.frameworks import dynamo
from tests.support.results import codes


@pytest.fixture
def torch(torch):
    torch.compiler.reset()
    return torch


def double(x):
    return x.sin() * 2


def watched(call):
    """The warning about a second call."""
    call()
    with dynamo.FallbackWatch() as watch:
        call()
    assert watch.warning is None or watch.warning.code == "compile_fallback"
    return watch.warning and watch.warning.message


def test_without_dynamo_nothing_is_imported_or_hooked(monkeypatch):
    monkeypatch.delitem(sys.modules, "torch._dynamo", raising=False)

    dynamo.reset()
    with dynamo.FallbackWatch() as watch:
        hook = sys.getprofile()

    assert (hook, watch.warning, "torch._dynamo" in sys.modules) == (None, None, False)


def test_an_unused_dynamo_is_not_reset(torch, monkeypatch):
    monkeypatch.setattr(torch._dynamo, "reset", lambda: pytest.fail("There was nothing to reset."))

    dynamo.reset()


@pytest.mark.parametrize(("between", "dynamic"), [(dynamo.reset, [False] * 10), (list, [False, True])])
def test_after_a_reset_each_shape_is_compiled_as_if_alone(torch, between, dynamic):
    seen = []

    def backend(graph, inputs):
        seen.append(any(isinstance(value, torch.SymInt) for value in inputs))
        return graph

    for size in range(2, 12):
        between()
        torch.compile(double, backend=backend)(torch.ones(size))

    assert seen == dynamic


@pytest.mark.parametrize("name", ["double", "Tanh.forward"])
def test_each_shape_past_the_recompile_limit_is_a_fallback(torch, name):
    compiled = torch.compile(double if name == "double" else torch.nn.Tanh(), backend="eager", dynamic=False)

    messages = [watched(lambda size=size: compiled(torch.ones(size))) for size in [*range(2, 13), 2]]

    assert [message is not None for message in messages] == [False] * 8 + [True] * 3 + [False]
    assert f"function {name} (" in messages[-2]
    assert getattr(torch._dynamo.config, re.search(r"config\.(\w+)", messages[-2])[1]) == 8


def test_a_suppressed_error_is_a_fallback(torch):
    def broken(graph, inputs):
        raise ValueError("no compiler")

    with torch._dynamo.config.patch(suppress_errors=True):
        message = watched(lambda: torch.compile(double, backend=broken)(torch.ones(2)))

    assert "double" in message
    assert "suppress_errors" in message


def test_a_disabled_dynamo_is_a_fallback(torch):
    def triple(x):  # its own, since older versions never look at it again
        return x * 3

    with torch._dynamo.config.patch(disable=True):
        assert "disabled" in watched(lambda: torch.compile(triple, backend="eager")(torch.ones(2)))
        assert watched(lambda: torch.compiler.disable(triple)(torch.ones(2))) is None


def test_the_name_of_pytorchs_wrapper_does_not_matter(torch, monkeypatch):
    maker = torch._dynamo.eval_frame._TorchDynamoContext.__call__
    parts = [c.replace(co_name="_fn") if hasattr(c, "co_name") else c for c in maker.__code__.co_consts]
    monkeypatch.setattr(maker, "__code__", maker.__code__.replace(co_consts=tuple(parts)))
    compiled = torch.compile(double, backend="eager", dynamic=False)

    with torch._dynamo.config.patch(cache_size_limit=1):
        messages = [watched(lambda size=size: compiled(torch.ones(size))) for size in (2, 3)]

    assert messages[0] is None and "function double (" in messages[1]


def test_the_disabling_variable_matters_once_something_is_compiled(torch):
    code = """
import torch, torch._dynamo
from adaptbench.frameworks.dynamo import FallbackWatch
for _ in range(2):
    with FallbackWatch() as watch:
        pass
    print(watch.warning is not None)
    torch.compile(abs, backend="eager")
"""
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"TORCHDYNAMO_DISABLE": "1"}, text=True
    )

    assert printed.split() == ["False", "True"]


def test_a_function_of_which_nothing_compiles_is_a_fallback(torch):
    def looping(x):
        for _ in range(2):
            x = x + 1
            torch._dynamo.graph_break()
        return x

    assert "fullgraph=True" in watched(lambda: torch.compile(looping, backend="eager")(torch.ones(2)))


def test_healthy_code_is_no_fallback(torch):
    x, compiled_double = torch.ones(2, 4), torch.compile(double, backend="eager")
    left_out = torch.compiler.disable(lambda x: double(x))

    def broken_once(x):
        y = x.cos()
        torch._dynamo.graph_break()
        return double(y)

    def broken_in_a_loop(x):
        for _ in range(2):
            x = double(x)
            torch._dynamo.graph_break()
        return x

    def forced(x):
        with torch.compiler.set_stance("force_eager"):
            return compiled_double(x)

    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU())
    functions = [broken_once, broken_in_a_loop, model, lambda x: left_out(x + 1) + 1, lambda x: x]
    calls = [compiled_double, double, forced, *(torch.compile(f, backend="aot_eager") for f in functions)]

    assert [watched(lambda call=call: call(x)) for call in calls] == [None] * len(calls)


def test_compiling_under_the_watch_is_no_fallback(torch):
    compiled = torch.compile(double, backend="eager")
    compiled(torch.ones(2))

    with dynamo.FallbackWatch() as watch:
        compiled(torch.ones(3))

    assert watch.warning is None
    assert len(torch._dynamo.eval_frame._debug_get_cache_entry_list(double.__code__)) == 2


def test_the_users_profilers_go_on(torch):
    torch.compile(double, backend="eager")(torch.ones(2))

    def hook(*_):
        pass

    sys.setprofile(hook)
    with dynamo.FallbackWatch():
        pass
    restored = sys.getprofile()
    sys.setprofile(None)
    with cProfile.Profile() as profile:
        with dynamo.FallbackWatch():
            pass
        double(torch.ones(2))

    assert restored is hook
    assert double.__code__ in [entry.code for entry in profile.getstats()]


@pytest.mark.parametrize("warmup_launches", [1, 2])
def test_a_fallback_on_the_host_is_found_after_a_short_warm_up(torch, warmup_launches):
    compiled = torch.compile(double, backend="eager", dynamic=False)
    with torch._dynamo.config.patch(cache_size_limit=1):
        compiled(torch.ones(2))
        x = torch.ones(3)

        result = ab.measure(
            lambda: compiled(x), device="cpu", warmup_launches=warmup_launches, noise_timeout_secs=0.05
        )

    assert "compile_fallback" in codes(result)
