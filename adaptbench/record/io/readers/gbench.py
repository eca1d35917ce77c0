"""Google Benchmark's JSON. A row is a mean over iterations; only repetitions give a median."""

import re
import statistics
from collections import defaultdict
from typing import Any, Literal, Required, TypedDict

from adaptbench.record.fields import Count, NonNegative
from adaptbench.record.io.decode import Unreadable
from adaptbench.record.io.readers import foreign
from adaptbench.record.io.validation import conform
from adaptbench.record.model import RunRecord

_UNIT_SECS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_STATISTICS = ("mean", "median", "stddev", "cv", "min", "max")
_RATES = ("bytes_per_second", "items_per_second")
# The parts of a name that say how it was run, and not what.
_RUN_OPTION = re.compile(r"(min_time|min_warmup_time|iterations|repeats):.*|(real|manual|process)_time")
# How our own exporter labels a row.
_OUR_LABEL = re.compile(r"(GPU|host) time, (median|mean|sample)\b")

Row = dict[str, Any]


class _Context(TypedDict, total=False):
    json_schema_version: Count
    date: str | None
    host_name: str | None
    library_build_type: str | None
    executable: str | None


class _Row(TypedDict, total=False):
    name: Required[str]
    run_type: Literal["iteration", "aggregate"]
    aggregate_name: str | None
    run_name: str | None
    real_time: NonNegative | None
    time_unit: Literal["ns", "us", "ms", "s"]
    iterations: Count | None
    bytes_per_second: NonNegative | None
    items_per_second: NonNegative | None
    label: str | None
    error_occurred: bool
    error_message: str | None
    skipped: bool
    skip_message: str | None


def recognizes(value: Any) -> bool:
    if not isinstance(value, dict) or "benchmarks" not in value:
        return False
    rows = value["benchmarks"] if isinstance(value["benchmarks"], list) else []
    return "context" in value or any(isinstance(row, dict) and "real_time" in row for row in rows)


def is_export(file: dict[str, Any]) -> bool:
    return isinstance(context := file.get("context"), dict) and context.get("executable") == "adaptbench"


def read(file: dict[str, Any]) -> RunRecord:
    conform(file.get("context"), _Context | None, "context")
    context = file.get("context") or {}
    version = context.get("json_schema_version")
    foreign.check_version("Google Benchmark", str(version or 1), (1,))
    conform(file["benchmarks"], list[_Row], "benchmarks")
    groups = defaultdict(list)
    for position, row in enumerate(file["benchmarks"]):
        if row.get("aggregate_name") in ("BigO", "RMS") or "big_o" in row or "rms" in row:
            continue
        for key in ("real_time", "time_unit"):
            if key not in row and not (row.get("error_occurred") or row.get("skipped")):
                raise Unreadable(f"benchmarks[{position}].{key} is missing")
        stem, _, suffix = row["name"].rpartition("_")
        # Early releases mark an aggregate by its name alone.
        if "run_type" not in row and suffix in ("mean", "median", "stddev") and stem in groups:
            row["run_type"] = "aggregate"
        if row.get("run_type") == "aggregate":
            # One that names no statistic, in either place, is taken for what any row is: a mean.
            named = suffix in _STATISTICS or stem in groups or stem == row.get("run_name")
            row["aggregate_name"] = row.get("aggregate_name") or (suffix if stem and named else "mean")
            groups[row["name"].removesuffix("_" + row["aggregate_name"])].append(row)
        else:
            groups[row["name"]].append(row)
    ours = is_export(file)
    return foreign.document(
        "gbench",
        None if version is None else str(version),
        (_identity(name, ours) | _figures(name, rows, ours) for name, rows in groups.items()),
        general={key: context.get(key) for key in ("date", "host_name", "library_build_type")},
    )


def _identity(name: str, ours: bool) -> foreign.Entry:
    """The name stays as it is. `copy/n:64/2` has the axes n and arg1."""
    algo, *parts = name.split(", " if ours else "/")
    axes: dict[str, Any] = {}
    for part in parts:
        key, colon, value = part.partition(":")
        value = value.strip() if colon else key
        if re.fullmatch(r"-?[0-9]{1,18}", value) and not _RUN_OPTION.fullmatch(part):
            axes[key if colon else f"arg{len(axes)}"] = int(value)
        elif ours and colon:
            axes[key] = value
        elif not _RUN_OPTION.fullmatch(part):
            algo += f"{', ' if ours else '/'}{part}"
    return foreign.identity(algo, axes) | {"name": name}


def _figures(name: str, rows: list[Row], ours: bool) -> foreign.Entry:
    for row in rows:
        if row.get("error_occurred"):
            return {"error": row.get("error_message") or "Google Benchmark reported an error"}
        if row.get("skipped"):
            return {"reason": row.get("skip_message") or "Google Benchmark skipped it"}
    rows = [row for row in rows if row["real_time"] is not None]
    repetitions = [row for row in rows if row.get("run_type") != "aggregate"]
    aggregates = {row.get("aggregate_name"): row for row in rows if row.get("run_type") == "aggregate"}
    samples = [_secs(row) for row in repetitions]
    times = {key: _secs(aggregates[key]) for key in ("mean", "median", "min", "max") if key in aggregates}
    deviation = _secs(aggregates["stddev"]) if "stddev" in aggregates else None
    label = _OUR_LABEL.match(rows[0].get("label") or "") if ours and rows else None
    if len(samples) > 1:
        times = {"mean": statistics.fmean(samples), "median": statistics.median(samples)}
        times |= {"min": min(samples), "max": max(samples)}
        deviation = statistics.stdev(samples)
    elif samples:
        times = {"median" if label and label[2] == "median" else "mean": samples[0]}
    if "mean" not in times and "median" not in times:
        return {"reason": "Google Benchmark recorded no time for it"}

    # With manual timing the benchmark reads a clock of its own, and the file does not say which.
    device = None if "manual_time" in name.split("/") else "cpu"
    if label:
        device = "gpu" if label[1] == "GPU" else "cpu"
    typical = repetitions or [aggregates.get("median") or aggregates["mean"]]
    rates = {key: [row[key] for row in typical if row.get(key)] for key in _RATES}
    return {
        "device": device,
        "time_secs": times,
        "noise_percent": 100 * deviation / times["mean"]
        if deviation is not None and times.get("mean")
        else None,
        "calls": {
            # An aggregate's `iterations` is the number of repetitions.
            "batches": len(repetitions) or typical[0].get("iterations"),
            "kernel_calls": sum(row.get("iterations") or 0 for row in repetitions) or None,
        },
        "method": {"timer": "host" if device == "cpu" else None},
        "raw_samples_secs": samples if len(samples) > 1 else [],
    } | {key: statistics.median(values) for key, values in rates.items() if values}


def _secs(row: Row) -> float:
    return float(row["real_time"] * _UNIT_SECS[row["time_unit"]])
