"""From Python 3.14 on, an annotation needs no quotes to name what only a type checker imports."""

import functools
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pytest

import adaptbench as ab
from adaptbench.frameworks.signatures import signature_of

if TYPE_CHECKING:
    from decimal import Decimal

pytestmark = pytest.mark.skipif(sys.version_info < (3, 14), reason="Annotations are evaluated at once.")


def test_any_callable_gives_its_parameters():
    def plain(x: Decimal | None, y: np.only_in_the_stubs[int] = 1) -> Decimal: ...

    @dataclass
    class Kernel:
        x: Decimal
        y: int = 1

        def __call__(self, x: Decimal, y=1): ...

    wrapped = functools.wraps(plain)(lambda *args: None)
    for function in (plain, wrapped, functools.partial(plain, y=2), Kernel, Kernel(1)):
        assert list(signature_of(function).parameters) == ["x", "y"]


def test_a_benchmark_is_still_checked():
    def copy(state: Decimal, m: Decimal): ...

    with pytest.raises(ab.UsageError, match="no parameter for the axis n"):
        ab.benchmark(axes={"n": [1]})(copy)


def test_a_search_takes_make_and_restrict(fake_gpu):
    def make(us: Decimal) -> Decimal:
        return lambda: fake_gpu.work(us * 1e-6)

    def restrict(us: Decimal):
        return us > 10

    assert ab.tune(make, {"us": [10, 20, 40]}, restrict=restrict).best == {"us": 20}


def test_a_reset_is_called():
    resets = []

    def reset() -> Decimal:
        resets.append(None)

    ab.measure(int, reset=reset, device="cpu", launches=3)

    assert len(resets) >= 3
