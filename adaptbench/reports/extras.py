"""The columns that only some runs have: the user's own figures, the error from a reference, and counters."""

from collections.abc import Iterable, Sequence
from typing import Any

from adaptbench.record.result import ResultView
from adaptbench.record.rows import OPTIONAL_FIGURES, recorded, recorded_names
from adaptbench.text import counted
from adaptbench.units import format_bytes, format_percent

Column = tuple[str, list[str]]  # a heading, and a cell for each result

ERROR = "error"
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
    if any(map(has_error, results)):
        made.append((ERROR, [error(result) for result in results]))
    return _filled(made)


def has_error(result: ResultView) -> bool:
    return bool(result.record.get("reference_error") or result.record.get("output_dtype"))


def error(result: ResultView) -> str:
    """Relative, with a narrower dtype. An earlier release's file has only the largest difference."""
    record = result.record
    if (relative := record.get("relative_error")) is not None:
        return f"{relative:.1e}".replace("0.0e+00", "0").replace("e-0", "e-") + (
            f" {dtype}" if (dtype := record.get("output_dtype")) else ""
        )
    return "" if (largest := record.get("reference_error")) is None else f"{largest:.2g} at most"


def counter_columns(results: Sequence[ResultView]) -> list[Column]:
    def cell(result: ResultView, key: str) -> str:
        value = OPTIONAL_FIGURES[key](result)
        return "" if value is None else (format_bytes if key.endswith("bytes") else format_percent)(value)

    if not any(result.record.get("counters") for result in results):
        return []
    return _filled((heading, [cell(r, key) for r in results]) for key, heading in _COUNTERS.items())


def key_lines(results: Sequence[ResultView]) -> list[str]:
    lines = []
    if checked := [result for result in results if error(result)]:
        line = f"Held to a reference: {counted(len(checked), 'result')}."
        if any(result.record.get("relative_error") for result in checked):
            line += " The error is relative."
        if any(result.record.get("output_dtype") for result in checked):
            line += " A dtype is narrower than the reference's."
        lines.append(line)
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
