"""A name for a timer's call, which stays the same from run to run and wherever its lines move."""

import ast
import dataclasses
import enum
import linecache
import os
import sys
from collections.abc import Iterator
from functools import cache
from types import FrameType
from typing import Any

from adaptbench.record.sources import Sources
from adaptbench.suite.naming import Scalar, axis_label
from adaptbench.suite.tracebacks import is_ours

_MOST_AXES, _LONGEST_TEXT, _MOST_PARTS = 12, 40, 6
_MOST_DIGITS = 6  # A float with more has been measured, and differs from run to run.
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.Module

Meta = dict[str, Scalar]


def meta_of_call(script: str, sources: Sources) -> Meta:
    """By perf_report's arguments; or else by the arguments and loop variables of the user's functions."""
    frames = list(_frames())
    for frame in frames:
        is_point = frame.f_globals.get("__name__") == "triton.testing" and frame.f_code.co_name == "_run"
        if is_point and (found := frame.f_locals).keys() >= {"self", "bench", "x_args", "y"}:
            bench = found["bench"]
            axes = found["x_args"] | {bench.line_arg: found["y"]} | dict(_plain(bench.args or {}))
            return _meta(bench.plot_name or found["self"].fn.__name__, axes)
    own = [f for f in frames if f.f_code.co_filename == script or sources.own_name(f.f_code.co_filename)]
    named = [f.f_code.co_name for f in own if f.f_code.co_name.isidentifier() and f.f_code.co_name != "main"]
    axes = {}
    for frame in own:  # The innermost counts, of two that have one name.
        axes |= {name: value for name, value in _axes_in(frame) if name not in axes}
    if calls := " ".join(filter(None, map(_which_call, reversed(own)))):
        axes["call"] = calls
    return _meta(named[-1] if named else os.path.splitext(os.path.basename(script))[0], axes)


def _meta(algo: object, axes: dict[str, Any]) -> Meta:
    kept = [(name, axis_label(value)) for name, value in axes.items() if name != "algo"]
    return {"algo": str(axis_label(algo)), **dict(kept[: _MOST_AXES - 1] + kept[_MOST_AXES - 1 :][-1:])}


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame := frame and frame.f_back:
        if not is_ours(frame.f_code.co_filename):
            yield frame


def _axes_in(frame: FrameType) -> Iterator[tuple[str, object]]:
    code, values = frame.f_code, frame.f_locals
    names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    for node in _path_to(frame):
        loops = [node] if isinstance(node, ast.For) else getattr(node, "generators", ())
        names += [part.id for loop in loops for part in ast.walk(loop.target) if isinstance(part, ast.Name)]
    return _plain(
        {name: values[name] for name in names if name in values and name.isidentifier() and name != "_"}
    )


def _plain(values: dict[str, Any], depth: int = 0) -> Iterator[tuple[str, object]]:
    """Those that another run would have too. A dataclass or a dict stands for its fields."""
    for name, value in values.items():
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            value = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
        if type(value) is dict and depth < 2:
            yield from _plain({key: part for key, part in value.items() if isinstance(key, str)}, depth + 1)
        elif isinstance(shape := getattr(value, "shape", None), tuple) and shape:
            yield name, "x".join(map(str, shape))
        elif _is_steady(value):
            yield name, value
        elif callable(value) and str(own := getattr(value, "__name__", "")).isidentifier():
            yield name, own


def _is_steady(value: object) -> bool:
    if isinstance(value, tuple | list):
        return 0 < len(value) <= _MOST_PARTS and all(map(_is_steady, value))
    if isinstance(value, float):
        return float(f"{value:.{_MOST_DIGITS}g}") == value
    if isinstance(value, str):
        return len(value) <= _LONGEST_TEXT and os.sep not in value
    return (
        isinstance(value, int | enum.Enum)
        or "dtype" in type(value).__name__.lower()
        or hasattr(type(value), "__index__")
    )


def _which_call(frame: FrameType) -> str:
    """Where a function calls one name in several places: what it assigns to, or else what it passes."""
    path = _path_to(frame)
    if not path or not isinstance(call := path[-1], ast.Call):
        return ""
    callee, home = ast.unparse(call.func), path[0]
    alike = [
        node for node in ast.walk(home) if isinstance(node, ast.Call) and ast.unparse(node.func) == callee
    ]
    assignments = [node for node in ast.walk(home) if isinstance(node, ast.Assign)]
    targets = {part: ast.unparse(node.targets[0]) for node in assignments for part in ast.walk(node.value)}
    passed = {node: ast.unparse(node.args[0]).removeprefix("lambda: ") for node in alike if node.args}
    for words in (targets, passed) if len(alike) > 1 else ():
        if call in words and sum(words.get(node) == words[call] for node in alike) == 1:
            return words[call][:_LONGEST_TEXT]
    return ""


def _path_to(frame: FrameType) -> list[ast.AST]:
    """The nodes from the frame's function down to the call that it is making."""
    line, last_line, column, last_column = list(frame.f_code.co_positions())[frame.f_lasti // 2]
    path: list[ast.AST] = []
    node: ast.AST | None = _tree(frame.f_code.co_filename) if line and last_line else None
    start, end = (line or 0, column or 0), (last_line or 0, last_column or 0)
    while node:
        path = [node] if isinstance(node, _FUNCTIONS) else [*path, node]
        node = next(
            (child for child in _placed(node) if _span(child)[0] <= start and end <= _span(child)[1]), None
        )
    return path


def _placed(node: ast.AST) -> Iterator[ast.AST]:
    """Its children, and those of a child that has no place of its own."""
    for child in ast.iter_child_nodes(node):
        yield from [child] if hasattr(child, "lineno") else _placed(child)


def _span(node: Any) -> tuple[tuple[int, int], tuple[int, int]]:
    return (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)


@cache
def _tree(file: str) -> ast.AST | None:
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):  # It has been edited since.
        return None
