"""A run as flat rows, for data frames and CSV."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any

from adaptbench.record.result import ResultView


def lookup(value: Any, *keys: str) -> Any:
    """value[key][key]..., or None if a step is null or missing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _at(*keys: str) -> Callable[[ResultView], Any]:
    return lambda result: lookup(result.record, *keys)


def _number(*keys: str) -> Callable[[ResultView], float | None]:
    return lambda result: None if (value := lookup(result.record, *keys)) is None else float(value)


_FIGURES: dict[str, Callable[[ResultView], Any]] = {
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
_RESERVED = {*FIXED_COLUMNS, "speedup_withheld", "gib_per_second"}  # CSV adds the last.
# These are columns only where some result has them.
COUNTERS = (
    "dram_read_bytes",
    "dram_write_bytes",
    "l2_hit_percent",
    "achieved_occupancy_percent",
    "sm_throughput_percent",
    "memory_throughput_percent",
)
OPTIONAL_FIGURES = {key: _number("counters", key) for key in COUNTERS}
OPTIONAL_FIGURES |= {key: _number(key) for key in ("reference_error", "relative_error")}

Speedup = tuple[float | None, tuple[float, float] | None]  # with its 95% interval


def rows(results: Sequence[ResultView], speedup: Callable[[ResultView], Speedup]) -> list[dict[str, Any]]:
    """Every row has every column: the names, one column an axis, the figures, and the user's own."""
    metas = [result.record["meta"] for result in results]
    axes = _columns(metas, sorted({axis for meta in metas for axis in meta} - {"algo"}), _RESERVED, "axis_")
    readers = OPTIONAL_FIGURES | {key: _at(key) for key in ("output_dtype", "host_name")}
    found = [{key: v for key, read in readers.items() if (v := read(r)) is not None} for r in results]
    last = _columns(found, [key for key in readers if any(key in f for f in found)], axes, "result_")
    own = [recorded(result) for result in results]
    last |= _columns(own, recorded_names(results), {*_RESERVED, *axes, *readers, *last}, "recorded_")
    return [
        {"index": result.record["index"], "name": result.name, "algo": result.record["meta"]["algo"]}
        | {column: values[position] for column, values in axes.items()}
        | {column: read(result) for column, read in _FIGURES.items()}
        | {"speedup": ratio}
        | dict(zip(_SPEEDUP_ENDS, ends or (None, None), strict=True))
        | {column: read(result) for column, read in _COSTS.items()}
        | {column: values[position] for column, values in last.items()}
        for position, (result, (ratio, ends)) in enumerate(zip(results, map(speedup, results), strict=True))
    ]


def recorded(result: ResultView) -> Mapping[str, Any]:
    return result.record.get("recorded") or {}


def recorded_names(results: Iterable[ResultView]) -> list[str]:
    return list(dict.fromkeys(name for result in results for name in recorded(result)))


def free_names(names: Sequence[str], taken: Container[str], prefix: str) -> dict[str, str]:
    """Each name as it is, or with the prefix: an axis "device" must not hide the mark of host time."""
    columns: dict[str, str] = {}
    for name in names:
        column = name
        while column in taken or column in columns or (column != name and column in names):
            column = prefix + column
        columns[column] = name
    return {name: column for column, name in columns.items()}


def _columns(
    parts: Sequence[Mapping[str, Any]], names: Sequence[str], taken: Container[str], prefix: str
) -> dict[str, list[Any]]:
    columns = free_names(names, taken, prefix)
    return {column: _of_one_type([part.get(name) for part in parts]) for name, column in columns.items()}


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
