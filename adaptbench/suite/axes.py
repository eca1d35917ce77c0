"""A benchmark's axes: each value beside the label that names it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from adaptbench.errors import UsageError, did_you_mean
from adaptbench.suite.naming import Scalar, axis_label, encodable, label

SWEEP_LIMIT = 100_000


@dataclass(frozen=True, eq=False)
class AxisValue:
    value: Any  # what the function is given
    label: Scalar  # what the name and the record hold
    problem: str | None = None  # why this benchmark cannot take a value that --axis gave


Axes = dict[str, tuple[AxisValue, ...]]
Case = dict[str, AxisValue]
Cases = tuple[Case, ...]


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


def declare_cases(cases: Any) -> Cases:
    """Check the decorator's cases=. Each key's values are named as an axis's are."""
    example = "a list of dicts such as [dict(m=1, n=4096), dict(m=512, n=1024)]"
    if not isinstance(cases, Iterable) or isinstance(cases, str | bytes | Mapping):
        raise UsageError(f"cases must be {example}, not {label(cases)}.")
    given = list(islice(cases, SWEEP_LIMIT + 1))
    if not 0 < len(given) <= SWEEP_LIMIT:
        raise UsageError(f"cases must hold from 1 to {SWEEP_LIMIT:,} cases.")
    for number, case in enumerate(given, 1):
        if not isinstance(case, Mapping) or not case:
            raise UsageError(f"cases must be {example}, but case {number} is {label(case)}.")
        if case.keys() != given[0].keys():
            raise UsageError(
                f"Every case must have the same keys, but case {number} has {some(map(str, case))} and the "
                f"first has {some(map(str, given[0]))}."
            )
    columns = {key: _distinct([case[key] for case in given]) for key in given[0]}
    axes = declare_axes({key: values for key, (values, _) in columns.items()})
    declared: dict[tuple[int, ...], Case] = {}
    for places in zip(*(places for _, places in columns.values()), strict=True):
        case = {key: axes[key][place] for key, place in zip(axes, places, strict=True)}
        if declared.setdefault(places, case) is not case:
            raise UsageError(f"cases has {_spelled(case)} twice.")
    return tuple(declared.values())


def axes_of(cases: Cases) -> Axes:
    """The values that each key has in some case."""
    return {key: tuple(dict.fromkeys(case[key] for case in cases)) for key in cases[0]}


def _spelled(case: Case) -> str:
    return some(f"{key}={item.label}" for key, item in case.items())


def _distinct(values: list[Any]) -> tuple[list[Any], list[int]]:
    """The values without repeats, and the place of each given one among them."""
    distinct: list[Any] = []
    by_name: dict[str, list[int]] = defaultdict(list)
    places = []
    for value in values:
        alike = by_name[str(label(value))]
        place = next((p for p in alike if _same(distinct[p], value)), len(distinct))
        if place == len(distinct):
            distinct.append(value)
            alike.append(place)
        places.append(place)
    return distinct, places


def declare_baseline(baseline: object, axes: Axes, cases: Cases) -> dict[str, Scalar]:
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
        name = str(axis_label(wanted))
        found = next((item for item in axes[axis] if _same(item.value, wanted)), by_name.get(name))
        if found is None:
            raise UsageError(f"The baseline {name} is not a value of the axis {axis}: {some(by_name)}.")
        labels[axis] = found.label
    known = {tuple(str(item.label) for item in case.values()) for case in cases}
    for case in cases:
        if tuple(str(labels.get(key, item.label)) for key, item in case.items()) not in known:
            raise UsageError(
                f"The case {_spelled(case)} has no baseline among the cases. Add it, or name more keys in "
                "baseline=."
            )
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

    items = [AxisValue(value, axis_label(value)) for value in values]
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
