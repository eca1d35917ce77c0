import collections
import dataclasses
import enum
import functools
import math
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import orjson
import pytest

from adaptbench.record.naming import specialization_name
from adaptbench.suite.naming import label


class Layout(enum.IntEnum):
    ROW = 1


class Bare:
    pass


class Broken:
    def __repr__(self):
        raise RuntimeError


@dataclasses.dataclass
class Tile:
    m: int
    dtype: type


TorchDtype = type("dtype", (), {"__module__": "torch", "__repr__": lambda self: "torch.bfloat16"})

CASES = [
    (1024, 1024),
    (0.5, 0.5),
    (True, True),
    (None, None),
    ("a b", "a b"),
    ("a\ud800", "a\\ud800"),
    (math.nan, "nan"),
    (-math.inf, "-inf"),
    (2**64 - 1, 2**64 - 1),
    (2**64, "18446744073709551616"),
    (Layout.ROW, "ROW"),
    (np.int32(7), 7),
    (np.float32(0.1), 0.1),
    (np.float64(0.25), 0.25),
    (np.float16("nan"), "nan"),
    (np.bool_(True), True),
    (np.str_("text"), "text"),
    (np.float16, "float16"),
    (np.dtype("int8"), "int8"),
    (TorchDtype(), "bfloat16"),
    (np.zeros((2, 3), "float32"), "float32[2x3]"),
    (np.add, "add"),
    ((128, np.int64(64)), "(128, 64)"),
    (["a", (1, 2)], "[a, (1, 2)]"),
    ({"b", "a"}, "{a, b}"),
    ({"n": 2, "m": 1}, "{m: 1, n: 2}"),
    (collections.namedtuple("Shape", "m n")(1, 2), "Shape(m=1, n=2)"),
    (Tile(64, np.int8), "Tile(m=64, dtype=int8)"),
    (SimpleNamespace(f=sorted), "(f=sorted)"),
    (lambda: 0, "lambda"),
    (functools.partial(np.sum, axis=0), "sum(axis=0)"),
    (math, "math"),
    (Path("data/a.bin"), "data/a.bin"),
    (Bare(), "Bare"),
    ((Bare(), 1), "(Bare, 1)"),
    (Broken(), "Broken"),
]


@pytest.mark.parametrize(("value", "expected"), CASES, ids=range(len(CASES)))
def test_a_value_gets_a_readable_json_scalar(value, expected):
    assert label(value) == expected
    assert type(label(value)) is type(expected)
    assert orjson.loads(orjson.dumps(label(value))) == expected


def test_long_values_are_shortened_and_stay_distinct():
    values = [10**5000, 10**5000 + 1, tuple(range(500)), (*range(499), 0)]
    assert len({label(value) for value in values}) == 4
    assert max(len(label(value)) for value in values) == 100


def test_a_value_that_holds_itself_has_a_name():
    value = []
    value.append(value)
    assert label(value) == "[[[[[[[...]]]]]]]"


def test_axes_are_sorted_by_key():
    assert specialization_name("copy", {"n": 4, "dtype": "float16"}) == "copy, dtype: float16, n: 4"


def test_names_are_the_same_under_every_hash_seed():
    code = (
        "from adaptbench.suite.axes import declare_axes\n"
        "axes = {'a': {'x', 'y', 'z', 10, 9}, 'b': [object(), object(), frozenset('pqrs'), lambda: 0]}\n"
        "print([[item.label for item in axis] for axis in declare_axes(axes).values()])"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed}, text=True
        )
        for seed in "123"
    }
    assert outputs == {"[[9, 10, 'x', 'y', 'z'], ['object#1', 'object#2', '{p, q, r, s}', 'lambda']]\n"}
