"""Where a frame stands in its source, told without line numbers."""

import ast
import linecache
from collections.abc import Iterator
from functools import cache
from types import FrameType
from typing import Any

_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.Module
_ADDING = ("append", "extend", "update", "setdefault")


def loops_around(frame: FrameType) -> list[ast.For | ast.comprehension]:
    nested = ([n] if isinstance(n, ast.For) else getattr(n, "generators", ()) for n in path_to(frame))
    return [loop for loops in nested for loop in loops]


def names_in(node: ast.AST) -> list[str]:
    return [part.id for part in ast.walk(node) if isinstance(part, ast.Name)]


def filled_by(frame: FrameType) -> Iterator[str]:
    """The variables that its function adds to, as it would to a table of results."""
    for node in (node for home in path_to(frame)[:1] for node in ast.walk(home)):
        is_stored_in = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
        if is_stored_in or (isinstance(node, ast.Attribute) and node.attr in _ADDING):
            yield from names_in(node)[:1]


def which_call(frame: FrameType) -> str:
    """Where a function calls one name in several places: what it assigns to, or else what it passes."""
    path = path_to(frame)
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
            return words[call]
    return ""


def path_to(frame: FrameType) -> list[ast.AST]:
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
