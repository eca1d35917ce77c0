"""A run as flat rows, for data frames and CSV."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from adaptbench.record.result import Result

if TYPE_CHECKING:
    from adaptbench.record.run import Run


def lookup(value: Any, *keys: str) -> Any:
    """value[key][key]..., or None if a step is null or missing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _at(*keys: str) -> Callable[[Result], Any]:
    return lambda result: lookup(result.record, *keys)


def _number(*keys: str) -> Callable[[Result], float | None]:
    return lambda result: None if (value := lookup(result.record, *keys)) is None else float(value)


_FIGURES: dict[str, Callable[[Result], Any]] = {
    "device": _at("device"),
    "gpu": _at("gpu", "name"),
    "seconds": lambda result: result.seconds,
    "statistic": lambda result: result.statistic,
    "ci95_low_secs": lambda result: result.ci95[0] if result.ci95 else None,
    "ci95_high_secs": lambda result: result.ci95[1] if result.ci95 else None,
    **{f"{key}_secs": _number("time_secs", key) for key in ("median", "mean", "q1", "q3", "min", "max")},
    "bytes_per_second": _number("bytes_per_second"),
    "items_per_second": _number("items_per_second"),
    "flops_per_second": _number("flops_per_second"),
    "ceiling_percent": _number("ceiling", "percent"),
    "joules_per_call": _number("energy", "joules_per_call"),
    "noise_percent": _number("noise_percent"),
    "noise_timeout": _at("noise_timeout"),
    "timer": _at("method", "timer"),
    "cache": _at("method", "cache"),
    "regime": _at("method", "regime"),
    "warnings": lambda result: " ".join(warning.code for warning in result.warnings),
}
_COSTS = {key: _number(key) for key in ("host_secs", "loop_secs", "writeback_secs", "first_call_secs")}
_COSTS["peak_memory_bytes"] = _at("peak_memory_bytes")
_SPEEDUP_ENDS = ("speedup_ci95_low", "speedup_ci95_high")
FIXED_COLUMNS = ("index", "name", "algo", *_FIGURES, "speedup", *_SPEEDUP_ENDS, *_COSTS)
_RESERVED = {*FIXED_COLUMNS, "gib_per_second"}  # CSV adds that one.


def rows(run: "Run") -> list[dict[str, Any]]:
    """Every row has every column: the names, then one column an axis, then the figures."""
    axes = _axis_columns(run)
    return [
        {"index": result.record["index"], "name": result.name, "algo": result.record["meta"]["algo"]}
        | {column: values[position] for column, values in axes.items()}
        | {column: read(result) for column, read in _FIGURES.items()}
        | {"speedup": run.speedup(result)}
        | dict(zip(_SPEEDUP_ENDS, run.speedup_ci95(result) or (None, None), strict=True))
        | {column: read(result) for column, read in _COSTS.items()}
        for position, result in enumerate(run)
    ]


def _axis_columns(run: "Run") -> dict[str, list[Any]]:
    metas = [result.record["meta"] for result in run]
    axes = sorted({axis for meta in metas for axis in meta} - {"algo"})
    columns: dict[str, list[Any]] = {}
    for axis in axes:
        column = axis
        # An axis called "device" must not hide the column that marks host time.
        while column in _RESERVED or column in columns or (column != axis and column in axes):
            column = f"axis_{column}"
        columns[column] = _of_one_type([meta.get(axis) for meta in metas])
    return columns


def _of_one_type(values: list[Any]) -> list[Any]:
    """A data frame's column has one type, while two benchmarks may use one axis name in their own ways."""
    types = {type(value) for value in values if value is not None}
    if len(types) <= 1:
        return values
    convert = float if types == {int, float} else axis_text
    return [None if value is None else convert(value) for value in values]


def axis_text(value: Any) -> str:
    """The same text for 1.0 and 1, which some JSON tools turn into one another."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e16
    return str(int(value) if whole else value)
