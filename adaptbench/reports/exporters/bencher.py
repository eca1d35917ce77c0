"""Bencher Metric Format."""

import hashlib

from adaptbench.record.io.encode import dumps
from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView
from adaptbench.reports.exporters.labels import nanoseconds, optional_figures, recorded_numbers

_LONGEST_NAME_BYTES = 1024


def export(run: RunView) -> bytes:
    return dumps({_name(result.name): _measures(result) for result in run}, 2) + b"\n"


def _name(name: str) -> str:
    data = name.encode()
    if len(data) <= _LONGEST_NAME_BYTES:
        return name
    tail = f"... {hashlib.sha256(data).hexdigest()[:16]}"
    return data[: _LONGEST_NAME_BYTES - len(tail)].decode(errors="ignore") + tail


def _measures(result: ResultView) -> dict[str, dict[str, float]]:
    latency = {"value": nanoseconds(result.seconds)}
    if result.ci95:
        latency |= {"lower_value": nanoseconds(result.ci95[0]), "upper_value": nanoseconds(result.ci95[1])}
    measures = {"latency": latency}
    if result.items_per_second:
        measures["throughput"] = {"value": result.items_per_second}
    if result.loop_seconds is not None:
        measures["loop-latency"] = {"value": nanoseconds(result.loop_seconds)}
    if result.peak_memory_bytes is not None:
        measures["peak-memory"] = {"value": result.peak_memory_bytes}
    measures |= {key.replace("_", "-"): {"value": value} for key, value in optional_figures(result).items()}
    measures |= {f"recorded-{name}": {"value": value} for name, value in recorded_numbers(result).items()}
    # The format has no labels, so a second measure marks a figure that is not a median of GPU time.
    if result.device == "cpu":
        measures["host-latency"] = latency
    if result.statistic == "mean":
        measures["mean-latency"] = latency
    return measures
