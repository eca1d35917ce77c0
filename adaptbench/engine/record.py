"""Writes a finished measurement down, in the keys of the schema."""

import statistics
from typing import Any

import numpy as np

from adaptbench.analysis.samples import median
from adaptbench.analysis.uncertainty import assumed_spread
from adaptbench.engine.diagnoses import diagnose
from adaptbench.engine.estimate import TimingSummary
from adaptbench.engine.executor import Executor
from adaptbench.engine.protocols import Batch
from adaptbench.record.kernels import with_launch_figures
from adaptbench.record.model import (
    CorrectionRecord,
    KernelTime,
    MeasurementRecord,
    TimelineRecord,
    UnevenRecord,
)

MOST_BATCHES = 2000
MOST_SAMPLES = 20_000
_MOST_LISTED_LAUNCHES = 200_000


def describe(executor: Executor) -> MeasurementRecord:
    """The one place where a measurement is written down. Counts and the device's own parts start as null."""
    batches, method, conditioner = executor.batches, executor.timer.method, executor.conditioner
    figure, figures = executor.summary(), executor.figures
    launches = sum(batch.launches for batch in batches)
    correction: CorrectionRecord = {
        "subtracted_secs": figure.subtracted,
        "uncertainty_secs": figure.subtracted_uncertainty,
        "raw_median_secs": figure.raw_median,
    }
    counted = [batch.kernels_per_call for batch in batches if batch.kernels_per_call is not None]
    kernels_per_call = float(statistics.median(counted)) if counted else None
    references = [batch.reference_secs for batch in batches if batch.reference_secs is not None]
    how: Any = vars(method) | {
        "regime": executor.settings.regime if conditioner else None,
        "launches_per_sample": batches[-1].span,
    }
    device: Any = "gpu" if conditioner else "cpu"
    process_spread = assumed_spread(figure.median, device, how, kernels_per_call)
    timeline, raw_samples = _series(executor, figure.subtracted)
    body: MeasurementRecord = {
        "device": device,
        "time_secs": figure.as_record(process_spread),
        "host_secs": figures.get("host_secs"),
        "loop_secs": figures.get("loop_secs"),
        "writeback_secs": figures.get("writeback_secs"),
        "first_call_secs": figures.get("first_call_secs"),
        "peak_memory_bytes": figures.get("peak_memory_bytes"),
        "noise_timeout": executor.rule.timed_out,
        "noise_percent": executor.noise_percent,
        "warnings": [{"code": w.code, "message": w.message} for w in diagnose(executor, figure)],
        "checked": figures.get("checked", False),
        "elapsed_secs": {
            "host": executor.wall_secs,
            "gpu": float(figure.samples.mean()) * launches if conditioner else None,
        },
        "gpu_temp_celsius": {
            "start": executor.conditions[0].reading.temp_celsius,
            "end": executor.last_reading.temp_celsius,
        },
        "calls": {
            "kernel_calls_per_batch": batches[0].launches,
            "ms_per_batch": 1e3 * sum(batch.total_secs for batch in batches) / len(batches),
            "batches": len(batches),
            "kernel_calls": launches,
            "warmup_calls": executor.warmup_calls,
            "kernels_per_call": kernels_per_call,
            "gap_secs": batches[-1].gap_secs,
            "reference_secs": statistics.median(references) if references else None,
        },
        "uneven": _uneven(figure),
        "method": how,
        "correction": correction if method.corrected else None,
        "telemetry": conditioner.telemetry(executor.conditions) if conditioner else None,
        "energy": figures.get("energy"),
        "kernels": with_launch_figures(
            _kernels(batches, figure) if method.timer == "cupti" else None, figures.get("kernels")
        ),
        "repeats": None,
        "timeline": timeline,
        "raw_samples_secs": raw_samples,
        "items": None,
        "bytes_read": None,
        "bytes_written": None,
        "flops": None,
        "flops_dtype": None,
        "gpu": None,
        "calibrated": None,
        "ceiling": None,
        "bytes_per_second": None,
        "items_per_second": None,
        "flops_per_second": None,
        "bytes_per_item": None,
    }
    if counters := figures.get("counters"):
        body["counters"] = counters
    if "reference_error" in figures:
        body["reference_error"], body["relative_error"] = (
            figures["reference_error"],
            figures["relative_error"],
        )
    if "output_dtype" in figures:
        body["output_dtype"] = figures["output_dtype"]
    if executor.settings.output_batches:
        # A quick host call is timed thousands at a time, and listing each would take hundreds of megabytes.
        each = launches <= _MOST_LISTED_LAUNCHES
        body["batches"] = [
            {
                "batch_ms": 1e3 * batch.total_secs,
                "iterations_ms": [1e3 * s for s in batch.samples for _ in range(batch.span if each else 1)],
            }
            for batch in batches
        ]
    return body


def _uneven(figure: TimingSummary) -> UnevenRecord | None:
    if not (cycle := figure.cycle):
        return None
    return {
        "averaged_calls": cycle.calls,
        "periodic": cycle.periodic,
        "heavy_percent": 100 * cycle.heavy_share,
        "light_secs": max(cycle.light_secs - figure.subtracted, 0.0),
        "heavy_secs": max(cycle.heavy_secs - figure.subtracted, 0.0),
    }


def _series(executor: Executor, subtracted: float) -> tuple[TimelineRecord, list[float]]:
    batches, conditions = executor.batches[-MOST_BATCHES:], executor.conditions[-MOST_BATCHES:]
    stride = -(-max(len(batch.samples) for batch in batches) // (MOST_SAMPLES // len(batches)))
    samples = [batch.samples[::stride] for batch in batches]

    def column(values: list[float | None]) -> list[float | None] | None:
        return values if any(value is not None for value in values) else None

    timeline: TimelineRecord = {
        "at_secs": [round(c.at_secs, 6) for c in conditions],
        "time_secs": _to_picoseconds([max(batch.mean_secs - subtracted, 0.0) for batch in batches]),
        "samples": [len(kept) for kept in samples],
        "temp_celsius": column([c.reading.temp_celsius for c in conditions]),
        "sm_clock_mhz": column([c.clock_mhz for c in conditions]),
        "power_watts": column([c.reading.power_watts for c in conditions]),
        "window": min(executor.settings.batch_window_size, len(batches)),
    }
    return timeline, _to_picoseconds([s for kept in samples for s in kept])


def _to_picoseconds(secs: list[float]) -> list[float]:
    """Rounded, which halves the file and loses nothing that a timer can see."""
    return [round(value, 12) for value in secs]


def _kernels(batches: list[Batch], figure: TimingSummary) -> list[KernelTime]:
    calls = [call for batch in batches for call in batch.kernels]
    rows: list[KernelTime] = []
    for name in dict.fromkeys(name for call in calls for name in call):
        launches, secs = np.array([call.get(name, (0, 0)) for call in calls]).T
        time_secs = float(secs.mean()) if figure.cycle else median(secs)
        rows.append({"name": name, "launches_per_call": float(launches.mean()), "time_secs": time_secs})
    return rows
