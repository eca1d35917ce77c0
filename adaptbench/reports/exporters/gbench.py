"""Google Benchmark's JSON."""

from collections.abc import Iterator
from statistics import median
from typing import Any

from adaptbench.record.costs import COSTS
from adaptbench.record.io.encode import dumps
from adaptbench.record.result import ResultView
from adaptbench.record.rows import free_names
from adaptbench.record.run import RunView
from adaptbench.reports.exporters.labels import label, nanoseconds, optional_figures, recorded_numbers

# Keys that its readers act on, though our rows lack them.
_MEANINGFUL = ("aggregate_name", "big_o", "rms", "error_occurred", "error_message", "skipped", "skip_message")


def export(run: RunView, *, repetitions: bool = False) -> bytes:
    """One row a result. With `repetitions`, one row a process, round or batch, for compare.py's U test."""
    general = run.context["general"]
    known = {key: general[key] for key in ("date", "host_name", "library_build_type") if general[key]}
    context = known | {"executable": "adaptbench", "caches": [], "json_schema_version": 1}
    rows = [
        row
        for place, result in enumerate(run)
        for row in _rows(result, place, _samples(result, run.edited) if repetitions else [])
    ]
    return dumps({"context": context, "benchmarks": rows}, 2) + b"\n"


def _rows(result: ResultView, place: int, samples: list[float]) -> Iterator[dict[str, Any]]:
    statistic = "sample" if len(samples) > 1 else None
    samples = samples if statistic else [result.seconds]
    calls = result.record["calls"]["kernel_calls"] or 1
    counters = {str(cost): value for cost in COSTS if (value := result.record[cost]) is not None}
    counters |= optional_figures(result)
    own = recorded_numbers(result)
    for number, secs in enumerate(samples):
        rates = {
            key: getattr(result, key) for key in ("bytes_per_second", "items_per_second", "flops_per_second")
        }
        row = {
            "name": result.name,
            "family_index": place,
            "per_family_instance_index": 0,
            "run_name": result.name,
            "run_type": "iteration",
            "repetitions": len(samples),
            "repetition_index": number,
            "threads": 1,
            "iterations": max(1, calls // len(samples)),
            "real_time": nanoseconds(secs),
            # Its readers need a number here, and some chart this one.
            "cpu_time": nanoseconds(secs),
            "time_unit": "ns",
            **{key: rate * (result.seconds / secs) for key, rate in rates.items() if rate and secs},
            **counters,
            "label": label(result, statistic),
        }
        names = free_names(list(own), {*row, *rates, *COSTS, *_MEANINGFUL}, "recorded_")
        yield row | {names[name]: value for name, value in own.items()}


def _samples(result: ResultView, edited: bool) -> list[float]:
    """The most independent figures that the record has."""
    entry = result.record
    times, repeats = entry["time_secs"], entry["repeats"]
    for samples in (
        repeats["medians_secs"] if repeats else [],
        [secs for process in repeats["round_medians_secs"] for secs in process] if repeats else [],
        entry["timeline"]["time_secs"],
        [] if entry["correction"] else entry["raw_samples_secs"],
    ):
        # An edit of the times may have left these as they were, and they would hide it.
        if len(samples) > 1 and (not edited or times["min"] <= median(samples) <= times["max"]):
            return list(samples)
    return []
