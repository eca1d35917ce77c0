"""The record's `summary`."""

from collections.abc import Iterable, Mapping
from typing import Any


def summarize(
    specializations: Iterable[Mapping[str, Any]], *, complete: bool, host_secs: float
) -> dict[str, Any]:
    """Only `noise_timeout` and `elapsed_secs` of each specialization are read, and in one pass."""
    noise_timeouts = 0
    gpu_secs = None
    for entry in specializations:
        noise_timeouts += bool(entry["noise_timeout"])
        if entry["elapsed_secs"]["gpu"] is not None:
            gpu_secs = (gpu_secs or 0.0) + entry["elapsed_secs"]["gpu"]
    return {
        "complete": complete,
        "noise_timeouts": noise_timeouts,
        "elapsed_secs": {"host": host_secs, "gpu": gpu_secs},
    }
