"""From what `tune` is given to its configurations."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

from adaptbench.errors import UsageError, did_you_mean
from adaptbench.frameworks.signatures import signature_of
from adaptbench.suite.axes import SWEEP_LIMIT, declare_axes
from adaptbench.suite.naming import Scalar, axis_label, label

Config = dict[str, Any]

_EXAMPLE = 'a dict of lists, such as {"BLOCK": [64, 128]}, or a list of dicts or of triton.Config'


@dataclass(frozen=True, slots=True)
class Point:
    config: Config
    labels: dict[str, Scalar]  # as the record holds them


def points_of(space: object, restrict: Callable[..., object] | None) -> list[Point]:
    if isinstance(space, str | bytes) or not isinstance(space, Iterable):
        raise UsageError(f"space must be {_EXAMPLE}, not {type(space).__name__}.")
    every = _crossed(space) if isinstance(space, Mapping) else map(_listed, space)
    if restrict is not None:
        every = filter(_asking(restrict), every)
    points = list(islice(every, SWEEP_LIMIT + 1))
    if not points:
        raise UsageError("restrict= leaves no configuration." if restrict else "The space is empty.")
    if len(points) > SWEEP_LIMIT:
        raise UsageError(f"The space has more than {SWEEP_LIMIT:,} configurations. Narrow it with restrict=.")
    if not isinstance(space, Mapping):
        _tell_apart(points)
    return points


def check_takes(make: Callable[..., object], points: list[Point]) -> None:
    """A misspelt key is one mistake, and not a failure of every configuration."""
    if not callable(make):
        raise UsageError(f"make must be a function of a configuration's keys, not {type(make).__name__}.")
    try:
        signature = signature_of(make, follow_wrapped=False)
    except (TypeError, ValueError):  # A compiled function need not have one.
        return
    for keys in {tuple(point.config) for point in points}:
        try:
            signature.bind(**dict.fromkeys(keys))
        except TypeError as error:
            raise UsageError(f"make(**config) cannot take the keys {', '.join(keys)}: {error}.") from None


def _crossed(space: Mapping[Any, Any]) -> Iterator[Point]:
    axes = declare_axes(space)
    for values in product(*axes.values()) if axes else ():
        chosen = dict(zip(axes, values, strict=True))
        yield Point({key: v.value for key, v in chosen.items()}, {key: v.label for key, v in chosen.items()})


def _listed(config: Any) -> Point:
    if hasattr(config, "all_kwargs"):  # a triton.Config
        if getattr(config, "pre_hook", None) is not None:
            raise UsageError("tune cannot call a Config's pre_hook. Do its work in make, or in reset=.")
        config = config.all_kwargs()
    if not isinstance(config, Mapping) or not all(isinstance(key, str) for key in config):
        raise UsageError(f"space must be {_EXAMPLE}, but it holds {label(config)}.")
    if "algo" in config:
        raise UsageError("A key cannot be called algo, which holds the search's name in the record.")
    return Point(dict(config), {key: axis_label(value) for key, value in config.items()})


def _tell_apart(points: list[Point]) -> None:
    """Distinct objects of one name, such as generated functions, are named as an axis's would be."""
    objects: dict[tuple[str, Scalar], dict[int, object]] = {}
    for point in points:
        for key, value in point.config.items():
            if not isinstance(value, str | int | float | tuple):
                objects.setdefault((key, point.labels[key]), {})[id(value)] = value
    names: dict[tuple[str, int], Scalar] = {}
    for (key, _), alike in objects.items():
        with suppress(UsageError):  # They are equal, so one name serves.
            names |= {(key, id(item.value)): item.label for item in declare_axes({key: alike.values()})[key]}
    for point in points:
        point.labels.update({k: names[k, id(v)] for k, v in point.config.items() if (k, id(v)) in names})


def _asking(restrict: Callable[..., object]) -> Callable[[Point], object]:
    """It takes the keys that it names, or all with **; a lone parameter that is no key takes the dict."""
    if not callable(restrict):
        raise UsageError("restrict must be a function, such as `lambda BLOCK, num_warps: BLOCK > num_warps`.")
    parameters = signature_of(restrict).parameters.values()
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters)
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    required = [name for name, p in named.items() if p.default is p.empty]

    def ask(point: Point) -> object:
        config = point.config
        if not (missing := [name for name in required if name not in config]):
            return restrict(**{key: value for key, value in config.items() if takes_all or key in named})
        hint = did_you_mean(missing[0], config)
        if len(required) > 1 or takes_all:
            raise UsageError(f"restrict takes {missing[0]}, which is no key of the space.{hint}")
        try:
            return restrict(dict(config))
        except TypeError as error:
            error.add_note(f"restrict was given the whole dict, since {missing[0]} is no key of it.{hint}")
            raise

    return ask
