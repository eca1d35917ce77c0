"""What a figure is, in the words that every exporter uses."""

from adaptbench.record.result import Result

_CLOCKS = {"gpu": "GPU time", "cpu": "host time", None: "manual time"}


def label(result: Result, statistic: str | None = None) -> str:
    """'GPU time, median, NVIDIA H100' or 'host time, mean', then any warnings' codes."""
    gpu = result.record["gpu"]
    parts = [_CLOCKS[result.device], statistic or result.statistic, gpu["name"] if gpu else None]
    if result.warnings:
        parts.append("warnings: " + " ".join(warning.code for warning in result.warnings))
    return ", ".join(filter(None, parts))


def nanoseconds(secs: float) -> float:
    """Without the noise that the multiplication leaves in the last digits."""
    return float(f"{secs * 1e9:.14g}")
