"""What tells a timer's call from the others, the same from run to run and wherever its lines move."""

import dataclasses
import enum
import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any

from adaptbench.record.redaction import holds_secret
from adaptbench.record.sources import Sources
from adaptbench.sources.scripts.places import filled_by, loops_around, names_in, which_call
from adaptbench.suite.naming import Scalar, axis_label
from adaptbench.suite.tracebacks import is_ours

_MOST_AXES, _LONGEST_TEXT, _MOST_PARTS = 12, 40, 6  # so that a name can be read
_MOST_DIGITS = 6  # A float with more has been measured, and differs from run to run.

Meta = dict[str, Scalar]
Axes = dict[str, Any]


def meta_of_call(fn: object, script: str, sources: Sources) -> tuple[Meta, Meta]:
    """Its axes, and spare ones for calls that those do not tell apart."""
    frames = list(_frames())
    own = [f for f in frames if f.f_code.co_filename == script or sources.own_name(f.f_code.co_filename)]
    algo, axes, spare = _of_report(frames) or _of_functions(own, script)
    spare = _held_by(fn) | spare | dict(list(axes.items())[_MOST_AXES:])
    axes = dict(list(axes.items())[:_MOST_AXES])
    return {"algo": str(axis_label(algo)), **_labels(axes)}, _labels(spare)


def _of_report(frames: list[FrameType]) -> tuple[str, Axes, Axes] | None:
    for frame in frames:
        is_point = frame.f_globals.get("__name__") == "triton.testing" and frame.f_code.co_name == "_run"
        if is_point and (found := dict(frame.f_locals)).keys() >= {"self", "bench", "x_args", "y"}:
            bench = found["bench"]
            more = {**(bench.args or {}), **found.get("kwrags", found.get("kwargs", {}))}  # Triton's spelling
            axes = found["x_args"] | {bench.line_arg: found["y"]} | _plain(more)
            return bench.plot_name or found["self"].fn.__name__, axes, {}
    return None


def _of_functions(frames: list[FrameType], script: str) -> tuple[str, Axes, Axes]:
    """By the arguments and loop variables of the user's functions. The innermost counts, of one name."""
    swept = [(f, name) for f in frames for loop in loops_around(f) for name in names_in(loop.iter)]
    filled = [(f, name) for f in frames for name in filled_by(f)]
    held = (frame.f_locals.get(name) for frame, name in swept + filled)
    changing = {id(value) for value in held if isinstance(value, list | tuple | dict)}
    algo, axes, spare = "", Axes(), Axes()
    for frame in frames:
        code, loops = frame.f_code, loops_around(frame)
        values = {name: value for name, value in frame.f_locals.items() if id(value) not in changing}
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        targets = [name for loop in loops for name in names_in(loop.target)]
        arguments, turns = (
            _plain({name: values[name] for name in names if name in values and name.isidentifier()})
            for names in (parameters, [name for name in targets if name != "_"])
        )
        if algo and loops:  # It only drives the function that has the point's arguments.
            spare, arguments = arguments | spare, {}
        axes |= {name: value for name, value in (turns | arguments).items() if name not in axes}
        if not algo and arguments and code.co_name.isidentifier():
            algo = code.co_name
    secrets = [str(value) for name, value in (spare | axes).items() if holds_secret(name, str(value))]
    calls = [call for call in map(which_call, reversed(frames)) if call and not holds_secret("", call)]
    if calls := [call for call in calls if not any(secret in call for secret in secrets)]:
        axes = {"call": " ".join(call[:_LONGEST_TEXT] for call in calls)} | axes
    outermost = [name for f in frames if (name := f.f_code.co_name).isidentifier() and name != "main"][-1:]
    return algo or "".join(outermost) or os.path.splitext(os.path.basename(script))[0], axes, spare


def _held_by(fn: Any) -> Axes:
    if isinstance(fn, partial):
        return _held_by(fn.func) | _plain({f"arg{n}": part for n, part in enumerate(fn.args)} | fn.keywords)
    with suppress(TypeError, ValueError):  # It is no function of Python's, or has an empty cell.
        found = inspect.getclosurevars(fn)
        return _plain({"fn": fn, **found.globals, **found.nonlocals})
    return _plain({"fn": fn})


def _labels(axes: Axes) -> Meta:
    labels = {name: axis_label(value) for name, value in axes.items() if name != "algo"}
    return {name: label for name, label in labels.items() if not holds_secret(name, str(label))}


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame := frame and frame.f_back:
        if not is_ours(frame.f_code.co_filename):
            yield frame


def _plain(values: dict[Any, Any], depth: int = 0) -> Axes:
    """Those that another run would have too. A dataclass or a small dict stands for its fields."""
    found = Axes()
    for name, value in values.items():
        with suppress(Exception):  # The user's __getattr__ may raise anything.
            if dataclasses.is_dataclass(value) and not isinstance(value, type):
                value = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
            elif type(value) is dict and len(value) > _MOST_AXES:
                continue
            if type(value) is dict and depth < 2:
                found |= _plain({key: part for key, part in value.items() if isinstance(key, str)}, depth + 1)
            elif isinstance(shape := getattr(value, "shape", None), tuple) and shape:
                found[name] = "x".join(map(str, shape))
            elif _is_steady(value):
                found[name] = value
            elif callable(value) and str(own := getattr(value, "__name__", "")).isidentifier():
                found[name] = own
    return found


def _is_steady(value: object) -> bool:
    if isinstance(value, tuple | list):
        return 0 < len(value) <= _MOST_PARTS and all(map(_is_steady, value))
    if isinstance(value, float):
        return float(f"{value:.{_MOST_DIGITS}g}") == value
    if isinstance(value, str):
        return len(value) <= _LONGEST_TEXT and not os.path.isabs(value)
    return (
        isinstance(value, int | enum.Enum)
        or "dtype" in type(value).__name__.lower()
        or hasattr(type(value), "__index__")
    )
