"""A captured step in words, for the terminal and the page."""

from adaptbench.record.capture_model import CaptureRecord, OperationRecord
from adaptbench.text import counted
from adaptbench.units import format_time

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


def operands(row: OperationRecord) -> str:
    """'bfloat16 8×512, 512×64'"""
    words, latest = [], None
    for shape, dtype in zip(row["shapes"] or (), row["dtypes"] or (), strict=False):
        words.append(f"{dtype} " * (dtype != latest) + ("×".join(map(str, shape)) or "scalar"))
        latest = dtype
    return ", ".join([*words[:_MOST_OPERANDS], *["…"] * (len(words) > _MOST_OPERANDS)])
