"""What a figure is, in the words that every exporter uses."""

from adaptbench.record.result import ResultView
from adaptbench.record.rows import OPTIONAL_FIGURES, recorded

_CLOCKS = {"gpu": "GPU time", "cpu": "host time", None: "manual time"}


def label(result: ResultView, statistic: str | None = None) -> str:
    """'GPU time, median, NVIDIA H100' or 'host time, mean', then the user's own and any warnings."""
    gpu = result.record["gpu"]
    parts = [_CLOCKS[result.device], statistic or result.statistic, gpu["name"] if gpu else None]
    parts += [f"{name}={value}" for name, value in recorded(result).items() if value is not None]
    if result.warnings:
        parts.append("warnings: " + " ".join(warning.code for warning in result.warnings))
    return ", ".join(filter(None, parts))


def recorded_numbers(result: ResultView) -> dict[str, float]:
    """The user's own figures, for a format that holds only numbers. True is 1."""
    return {name: +value for name, value in recorded(result).items() if isinstance(value, int | float)}


def optional_figures(result: ResultView) -> dict[str, float]:
    return {key: value for key, read in OPTIONAL_FIGURES.items() if (value := read(result)) is not None}


def nanoseconds(secs: float) -> float:
    """Without the noise that the multiplication leaves in the last digits."""
    return float(f"{secs * 1e9:.14g}")
