"""The columns that only some runs have: the user's own figures, the error from a reference, and counters."""

from collections.abc import Iterable, Sequence
from typing import Any

from adaptbench.record.result import ResultView
from adaptbench.record.rows import OPTIONAL_FIGURES, recorded, recorded_names
from adaptbench.text import counted
from adaptbench.units import format_bytes, format_percent

Column = tuple[str, list[str]]  # a heading, and a cell for each result

_COUNTERS = {
    "dram_read_bytes": "DRAM read",
    "dram_write_bytes": "DRAM write",
    "l2_hit_percent": "L2 hits",
    "achieved_occupancy_percent": "occupancy",
    "sm_throughput_percent": "SM load",
    "memory_throughput_percent": "memory load",
}


def own_columns(results: Sequence[ResultView]) -> list[Column]:
    made = [(name, [_text(recorded(r).get(name)) for r in results]) for name in recorded_names(results)]
    return _filled(made + [(heading, list(map(cell, results))) for heading, cell in ERRORS.items()])


def _relative_error(result: ResultView) -> str:
    error = result.record.get("relative_error")
    return f"{error:.1e}".replace("e-0", "e-") if error else ""


def _largest_error(result: ResultView) -> str:
    """Where a file has no relative one."""
    error = result.record.get("reference_error")
    return f"{error:.2g}" if error and "relative_error" not in result.record else ""


ERRORS = {
    "rel. error": _relative_error,
    "max error": _largest_error,
    "output": lambda result: result.record.get("output_dtype", ""),
}


def counter_columns(results: Sequence[ResultView]) -> list[Column]:
    def cell(result: ResultView, key: str) -> str:
        value = OPTIONAL_FIGURES[key](result)
        return "" if value is None else (format_bytes if key.endswith("bytes") else format_percent)(value)

    if not any(result.record.get("counters") for result in results):
        return []
    return _filled((heading, [cell(r, key) for r in results]) for key, heading in _COUNTERS.items())


def key_lines(results: Sequence[ResultView]) -> list[str]:
    lines = []
    if held := [result for result in results if result.record.get("reference_error") is not None]:
        worst = max(held, key=lambda r: (r.record.get("relative_error") or 0.0, r.record["reference_error"]))
        relative = _relative_error(worst)
        error = f"{relative} of the values" if relative else _largest_error(worst) or "0"
        lines.append(f"Held to a reference: {counted(len(held), 'result')}, off by at most {error}.")
    if restored := sum(bool(result.record["method"].get("restored")) for result in results):
        lines.append(f"In place, with inputs restored before each launch: {counted(restored, 'result')}.")
    if any(result.record.get("output_dtype") for result in results):
        lines.append("output: its dtype, where that is narrower than the reference's")
    if with_counters := [result.record for result in results if result.record.get("counters")]:
        lines.append("occupancy: as achieved; load: of the busiest unit, as a share of its peak")
    if any(r["bytes_per_second"] and r["bytes_read"] is r["bytes_written"] is None for r in with_counters):
        lines.append("Where no bytes were declared, bandwidth is that of the bytes counted at the DRAM.")
    return lines


def _filled(columns: Iterable[Column]) -> list[Column]:
    return [(heading, cells) for heading, cells in columns if any(cells)]


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return "" if value is None else str(value)
