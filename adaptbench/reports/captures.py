"""A captured step in words, for the terminal and the page."""

from adaptbench.record.capture_model import CaptureRecord, OperationRecord
from adaptbench.text import counted
from adaptbench.units import format_percent, format_time

FIGURES = ("calls", "share", "in model", "alone", "ceiling", "could gain")
_MOST_OPERANDS = 3


def verdict(found: CaptureRecord, device: str | None) -> str:
    step, kernels = format_time(found["step_secs"]), format_time(found["kernel_secs"])
    if device == "cpu":
        return f"The step takes {step} on the host."
    times = f"it takes {step}, and its {counted(found['launches'], 'kernel')} {kernels}"
    if found["bound"] == "gpu":
        return f"The step is bound by the GPU: {times}."
    cure = "Faster kernels will gain little, but fewer launches or a CUDA graph will help."
    return f"The step is bound by the host: {times}. {cure}"


def tables(found: CaptureRecord) -> dict[str, list[OperationRecord]]:
    """By the heading of their first column. A step outside any module has no table of modules."""
    has_modules = any(row["module"] for row in found["modules"])
    return {"operation": found["operations"]} | ({"module": found["modules"]} if has_modules else {})


def row_name(row: OperationRecord) -> str:
    if row["op"] is None:
        return row["module"] or "[outside any module]"
    words = operands(row)
    first = ", ".join([*words[:_MOST_OPERANDS], *["…"] * (len(words) > _MOST_OPERANDS)])
    return ": ".join(filter(None, (" in ".join(filter(None, (row["op"], row["module"]))), first)))


def row_figures(row: OperationRecord) -> list[str]:
    """Under the headings in FIGURES."""
    alone, ceiling, gain = row["alone_secs"], row["ceiling_percent"], row["gain_secs"]
    return [
        f"{row['calls']:,}",
        format_percent(row["share_percent"]),
        format_time(row["in_model_secs"]),
        "" if alone is None else format_time(alone),
        "" if ceiling is None else format_percent(ceiling),
        "" if gain is None else format_time(gain) if gain else "0",
    ]


def operands(row: OperationRecord) -> list[str]:
    """['bfloat16 8×512', '512×64']"""
    words, latest = [], None
    for shape, dtype in zip(row["shapes"] or (), row["dtypes"] or (), strict=False):
        words.append(f"{dtype} " * (dtype != latest) + ("×".join(map(str, shape)) or "scalar"))
        latest = dtype
    return words
