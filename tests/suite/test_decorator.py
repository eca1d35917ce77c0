import functools
import itertools
import sys
from types import ModuleType

import numpy as np
import pytest

import adaptbench as ab
from adaptbench.suite.registry import declared_in


@pytest.fixture(autouse=True)
def prompt(monkeypatch):
    module = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    return module


def anything(state, **axes):
    return axes


def test_the_function_stays_callable():
    assert ab.benchmark(anything) is anything
    assert ab.benchmark(axes={"n": [1]}, hot=True)(anything)(None, n=3) == {"n": 3}


def test_running_a_cell_again_replaces_the_benchmark(prompt):
    cell = "import adaptbench as ab\n@ab.benchmark(axes={{'n': [{}]}})\ndef copy(state, n): pass"
    exec(cell.format(1), vars(prompt))
    exec(cell.format(2), vars(prompt))
    [benchmark] = declared_in(prompt)
    assert [item.value for item in benchmark.axes["n"]] == [2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": " "}, "not blank"),
        ({"name": 3}, "must be a string"),
        ({"axes": [1, 2]}, "axes must be a dict"),
        ({"axes": {"n": []}}, "axis n is empty"),
        ({"axes": {"dtype": "float16"}}, r"write \['float16'\]"),
        ({"axes": {"n": 1024}}, r"write \[1024\]"),
        ({"axes": {"algo": ["a"]}}, "cannot be called algo"),
        ({"axes": {1: [1]}}, "parameter's name"),
        ({"axes": {"n": itertools.count()}}, "more than 100,000"),
        ({"axes": {"n": [1, 2, 1]}}, "value 1 twice"),
        ({"axes": {"n": [[1, 2], [1, 2]]}}, r"value \[1, 2\] twice"),
        ({"axes": {"n": [1, "1"]}}, r"\(int and str\) would both be named 1"),
        ({"axes": {"n": [np.int8(1), np.int16(1)]}}, "would both be named 1"),
        ({"axes": {"n": [np.float16, "float16"]}}, "would both be named float16"),
        ({"axes": {"f": {lambda: 1, lambda: 2}}}, "would both be named lambda"),
        ({"axis": {"n": [1]}}, "Did you mean axes"),
        ({"tag": "a"}, "Did you mean tags"),
        ({"devise": "cpu"}, "Did you mean device"),
        ({"noise_tolerance": 1}, "Did you mean noise_tolerance_percent"),
        ({"min_secs": -1}, "min_secs must be"),
        ({"json_out": "a.json"}, "whole run"),
        ({"tags": [1]}, "tags must be"),
        ({"device": "cuda:1"}, "--devices"),
        ({"baseline": "cublas"}, "must name an axis and its value"),
        ({"axes": {"impl": ["a"]}, "baseline": {"imp": "a"}}, "Did you mean impl"),
        ({"axes": {"impl": ["a", "b"]}, "baseline": {"impl": "c"}}, "not a value of the axis impl: a, b"),
        ({"options": {"seed": 1}}, "hide adaptbench's own --seed"),
        ({"options": {"no_hot": True}}, "hide"),
        ({"options": {"a-b": 1}}, "identifier"),
        ({"options": {"alpha": float("nan")}}, "finite"),
        ({"options": {"alpha": [1]}}, "must be a bool"),
        ({"options": {"n": 1}, "axes": {"n": [1]}}, "both an axis and an option"),
    ],
)
def test_a_bad_declaration_is_refused(arguments, message):
    with pytest.raises(ab.UsageError, match=message):
        ab.benchmark(**arguments)(anything)


async def coroutine(state, n): ...


def generator(state, n):
    yield


@functools.wraps(lambda state, m: 0)
def wrapper(*args, **kwargs): ...


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (coroutine, "async"),
        (generator, "generator"),
        (lambda: 0, "first parameter"),
        (lambda n: 0, "first parameter"),
        (lambda state, nn: 0, "no parameter for the axis n. Did you mean nn"),
        (lambda state, n, m: 0, "parameter m has no axis"),
        (lambda state, n, /: 0, "passed by keyword"),
        (wrapper, "no parameter for the axis n"),
        (dict, "goes on a function"),
        ("copy", "Write name='copy'"),
    ],
)
def test_a_function_that_cannot_take_its_axes_is_refused(function, message):
    with pytest.raises(ab.UsageError, match=message):
        ab.benchmark(axes={"n": [1]})(function)
