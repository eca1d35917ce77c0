"""A definition's axes, and their sizes in one workload."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, Literal

from msgspec import Struct

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,  # which overflows at once, where ** would go on for ever
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


class Axis(Struct):
    type: Literal["const", "var", "expr"]
    value: int | None = None
    expression: str = ""


def resolve(axes: Mapping[str, Axis], given: Mapping[str, int]) -> dict[str, int]:
    """Raises ValueError."""
    sizes = {name: axis.value for name, axis in axes.items() if axis.value is not None} | dict(given)
    for name, axis in axes.items():
        if axis.type == "expr":
            try:
                value = _value(ast.parse(axis.expression.strip(), mode="eval").body, sizes)
                if value != int(value):
                    raise ValueError(f"{value} is no whole number")
            except (SyntaxError, ArithmeticError, ValueError) as error:
                raise ValueError(f"The axis {name} is {axis.expression!r}, and {error}") from None
            sizes[name] = int(value)
    return sizes


def _value(node: ast.expr, sizes: Mapping[str, int]) -> Any:
    match node:
        case ast.Constant(int(number) | float(number)):
            return number
        case ast.Name(name) if name in sizes:
            return sizes[name]
        case ast.BinOp(left, how, right) if type(how) in _OPERATORS:
            return _OPERATORS[type(how)](_value(left, sizes), _value(right, sizes))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(operand, sizes))
    raise ValueError(f"{ast.unparse(node)} is no number, known axis or arithmetic")
