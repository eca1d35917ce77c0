"""A benchmark's axes: each value beside the label that names it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from adaptbench.errors import UsageError, did_you_mean
from adaptbench.suite.naming import Scalar, encodable, label

SWEEP_LIMIT = 100_000


@dataclass(frozen=True, eq=False)
class AxisValue:
    value: Any  # what the function is given
    label: Scalar  # what the name and the record hold
    problem: str | None = None  # why this benchmark cannot take a value that --axis gave


Axes = dict[str, tuple[AxisValue, ...]]


def declare_axes(axes: object) -> Axes:
    """Check the decorator's axes=, and name every value."""
    if not isinstance(axes, Mapping):
        raise UsageError(f"axes must be a dict such as {{'n': [1024, 4096]}}, not {label(axes)}.")
    for name in axes:
        if not isinstance(name, str) or not name or name != encodable(name):
            raise UsageError(f"An axis's name must be a parameter's name, not {name!r}.")
        if name == "algo":
            raise UsageError(
                "An axis cannot be called algo, which holds the benchmark's name in the record. "
                "Call it impl or algorithm."
            )
    return {name: _declare_axis(name, values) for name, values in axes.items()}


def declare_baseline(baseline: object, axes: Axes) -> dict[str, Scalar]:
    """Check the decorator's baseline=, and return the labels that it picks."""
    if baseline is None:
        return {}
    if not isinstance(baseline, Mapping) or not baseline:
        raise UsageError(
            f"baseline must name an axis and its value, as {{'impl': 'cublas'}}, not {baseline!r}."
        )
    labels = {}
    for axis, wanted in baseline.items():
        if axis not in axes:
            raise UsageError(f"baseline names {axis!r}, which is not an axis.{did_you_mean(str(axis), axes)}")
        by_name = {str(item.label): item for item in axes[axis]}
        name = str(label(wanted))
        found = next((item for item in axes[axis] if _same(item.value, wanted)), by_name.get(name))
        if found is None:
            raise UsageError(f"The baseline {name} is not a value of the axis {axis}: {some(by_name)}.")
        labels[axis] = found.label
    return labels


def some(names: Iterable[str], most: int = 12) -> str:
    """The first few names, for a message."""
    first = list(islice(names, most + 1))
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")


def _declare_axis(name: str, given: Any) -> tuple[AxisValue, ...]:
    try:
        iterator = None if isinstance(given, str | bytes) else iter(given)
    except TypeError:
        iterator = None
    if iterator is None:
        raise UsageError(f"The axis {name} must be a list of values: write [{label(given)!r}].")
    values = list(islice(iterator, SWEEP_LIMIT + 1))  # it may be endless
    if not values:
        raise UsageError(f"The axis {name} is empty.")
    if len(values) > SWEEP_LIMIT:
        raise UsageError(f"The axis {name} has more than {SWEEP_LIMIT:,} values, the limit of a sweep.")

    items = [AxisValue(value, label(value)) for value in values]
    ordered = not isinstance(given, set | frozenset)
    if not ordered:
        items.sort(
            key=lambda i: (0, i.label, "") if isinstance(i.label, int | float) else (1, 0, str(i.label))
        )
    return _told_apart(name, items, ordered)


def _told_apart(axis: str, items: list[AxisValue], ordered: bool) -> tuple[AxisValue, ...]:
    """Tell distinct objects of one name apart, by their packages or by number. Refuse any other clash."""
    places = defaultdict(list)
    for place, item in enumerate(items):
        places[str(item.label)].append(place)
    for name, group in places.items():
        if len(group) == 1:
            continue
        values = [items[place].value for place in group]
        if len(set(map(id, values))) < len(values) or any(_same(values[0], other) for other in values[1:]):
            raise UsageError(f"The axis {axis} has the value {name} twice.")
        plain = any(isinstance(value, str | int | float | None) for value in values)
        if plain or not ordered or not isinstance(items[group[0]].label, str):
            kinds = " and ".join(type(value).__name__ for value in values[:2])
            raise UsageError(
                f"Two values of the axis {axis} ({kinds}) would both be named {name}. "
                "Make the axis a list of distinct names, and look the values up in the function."
            )
        packages = [str(getattr(value, "__module__", None) or type(value).__module__) for value in values]
        names = [f"{package.partition('.')[0]}.{name}" for package in packages]
        if len(set(names)) < len(names):
            names = [f"{name}#{number}" for number in range(1, len(group) + 1)]
        for place, distinct in zip(group, names, strict=True):
            items[place] = AxisValue(items[place].value, distinct)
    return tuple(items)


def _same(first: object, second: object) -> bool:
    try:
        return first is second or (type(first) is type(second) and (first == second) is True)
    except Exception:  # containers of arrays have no truth
        return False
