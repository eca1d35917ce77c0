"""One benchmark's combinations of values, once --axis has had its say."""

import math
from collections.abc import Iterator, Mapping
from itertools import product

from adaptbench.suite.axes import Axes, Case
from adaptbench.suite.benchmark import Benchmark
from adaptbench.suite.overrides import override


class Sweep:
    """Each case crossed with the other axes, in the declared order and with the last axis changing fastest.

    For a key of the cases, --axis picks the cases that have a value. A value that none has is tried in all.
    """

    def __init__(self, benchmark: Benchmark, overrides: Mapping[str, list[str]]) -> None:
        declared, keys = benchmark.axes, benchmark.case_keys
        axes = {
            axis: override(values, overrides[axis]) if axis in overrides else values
            for axis, values in declared.items()
        }
        self._others = {axis: values for axis, values in axes.items() if axis not in keys}
        asked = {key: set(axes[key]) for key in keys if key in overrides}
        known = {key: set(declared[key]) for key in asked}
        new = {key: tuple(item for item in axes[key] if item not in known[key]) for key in asked}
        self._cases: list[Axes] = [
            {
                key: ((item,) if key not in asked or item in asked[key] else ()) + new.get(key, ())
                for key, item in case.items()
            }
            for case in benchmark.cases
        ]

    @property
    def count(self) -> int:
        """At most: two cases may have become one."""
        return sum(map(_size, self._cases)) * _size(self._others)

    def __iter__(self) -> Iterator[Case]:
        cases = {tuple(case.values()): case for axes in self._cases for case in _crossed(axes)}
        return (case | others for case in cases.values() for others in _crossed(self._others))


def _size(axes: Axes) -> int:
    return math.prod(map(len, axes.values()))


def _crossed(axes: Axes) -> Iterator[Case]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
