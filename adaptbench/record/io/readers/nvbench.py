"""NVBench's JSON, version 1. Its numbers are strings, and older files have no median."""

import math
from contextlib import suppress
from typing import Any, Required, TypedDict

from adaptbench.record.context_model import GpuRecord
from adaptbench.record.fields import LARGEST_NUMBER, Count, Scalar
from adaptbench.record.io.decode import Unreadable
from adaptbench.record.io.readers import foreign
from adaptbench.record.io.validation import conform
from adaptbench.record.model import RunRecord

# Its kinds of measurement, best first: the tags' prefix, the clock, and the method in our words.
_MEASUREMENTS: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("nv/cold", "gpu", {"timer": "events", "cache": "write", "corrected": False}),
    ("nv/batch", "gpu", {"timer": "events", "cache": "hot", "corrected": False}),
    ("nv/cpu_only", "cpu", {"timer": "host"}),
)


class _Version(TypedDict, total=False):
    major: Count
    string: str


class _Device(TypedDict, total=False):
    id: Required[Count]
    name: Required[str]
    sm_version: Count | None
    number_of_sms: Count | None
    l2_cache_size: Count | None
    global_memory_size: Count | None


class _Value(TypedDict, total=False):
    name: Required[str]
    value: Required[Scalar]
    type: str


class _Summary(TypedDict, total=False):
    tag: Required[str]
    data: list[_Value] | None


class _State(TypedDict, total=False):
    name: Required[str]
    device: int | None
    axis_values: list[_Value] | None
    summaries: list[_Summary] | None
    is_skipped: bool
    skip_reason: str | None


class _Benchmark(TypedDict, total=False):
    name: Required[str]
    states: list[_State] | None


def recognizes(value: Any) -> bool:
    return isinstance(value, dict) and "benchmarks" in value and "devices" in value


def read(file: dict[str, Any]) -> RunRecord:
    meta = conform(file.get("meta"), dict[str, Any] | None, "meta") or {}
    versions = conform(meta.get("version"), dict[str, Any] | None, "meta.version") or {}
    stated = conform(versions.get("json"), _Version | None, "meta.version.json") or {}
    # The first format had no version in it.
    foreign.check_version("NVBench", str(stated.get("major", 0)), (1,))
    conform(file["devices"], list[_Device] | None, "devices")
    conform(file["benchmarks"], list[_Benchmark] | None, "benchmarks")
    gpus = {device["id"]: _gpu(device) for device in file["devices"] or ()}
    states = [(b["name"], state) for b in file["benchmarks"] or () for state in b.get("states") or ()]
    used = sorted({state.get("device") for _, state in states} & gpus.keys())
    entries = [_entry(algo, state, gpus.get(state.get("device")), len(used) > 1) for algo, state in states]
    first = {key: gpus[used[0]][key] for key in ("name", "arch")} if used else None
    return foreign.document(
        "nvbench", stated.get("string"), entries, general={"gpu": first}, gpus=[gpus[id] for id in used]
    )


def _gpu(device: _Device) -> Any:
    known = {
        "name": device["name"],
        "arch": f"sm_{version // 10}" if (version := device.get("sm_version")) else None,
        "sm_count": device.get("number_of_sms"),
        "l2_bytes": device.get("l2_cache_size"),
        "memory_bytes": device.get("global_memory_size"),
    }
    return foreign.blank(GpuRecord, known)


def _entry(algo: str, state: dict[str, Any], gpu: dict[str, Any] | None, several_gpus: bool) -> foreign.Entry:
    axes = {axis["name"]: _axis_value(axis) for axis in state.get("axis_values") or ()}
    if several_gpus and gpu:
        axes["Device"] = state["device"]
    entry = foreign.identity(algo, axes)
    if state.get("is_skipped"):
        reason = state.get("skip_reason") or "NVBench skipped it"
        # NVBench records a benchmark's exception as a skip.
        return entry | {"error" if reason.startswith("Unexpected error") else "reason": reason}

    values = {
        summary["tag"]: datum["value"]
        for summary in state.get("summaries") or ()
        for datum in summary.get("data") or ()
        if datum["name"] == "value"
    }

    def number(tag: str, scale: float = 1) -> float | None:
        value = _number(values.get(tag), f"{tag} of {entry['name']}")
        return None if value is None else value * scale

    for prefix, device, method in _MEASUREMENTS:
        time = f"{prefix}/time/{device}"
        times = {key: number(f"{time}/{key}") for key in ("median", "mean", "q1", "q3", "min", "max")}
        if times["mean"] is None and times["median"] is None:
            continue
        samples = number(f"{prefix}/sample_size")
        return entry | {
            "device": device,
            "gpu": {"name": gpu["name"]} if gpu and device == "gpu" else None,
            "time_secs": times,
            "noise_percent": number(f"{time}/stdev/relative", 100),
            "items_per_second": number(f"{prefix}/bw/item_rate"),
            "bytes_per_second": number(f"{prefix}/bw/global/bytes_per_second"),
            "elapsed_secs": {"host": number(f"{prefix}/walltime")},
            "calls": {"kernel_calls": None if samples is None else int(samples)},
            "method": method,
        }
    return entry | {"reason": "NVBench recorded no time for it"}


def _axis_value(axis: dict[str, Any]) -> Any:
    value, convert = axis["value"], {"int64": int, "float64": float}.get(axis.get("type", ""))
    if convert and value is not None:
        with suppress(ValueError):
            if abs(converted := convert(value)) < (1 << 64 if convert is int else math.inf):
                return converted
    return value


def _number(value: Any, what: str) -> float | None:
    """None for what is absent, and for the "inf" that is the noise of too few samples."""
    if value is None:
        return None
    with suppress(ValueError):
        number = float(value)
        if not math.isfinite(number):
            return None
        if 0 <= number <= LARGEST_NUMBER and not isinstance(value, bool):
            return number
    raise Unreadable(f"{what} must be a number of at least 0, not {str(value)[:40]!r}")
