"""NVBench's JSON, version 1. Its numbers are strings, and older files have no median."""

import math
from contextlib import suppress
from typing import Any

from adaptbench.record.io.decode import Unreadable
from adaptbench.record.io.readers import foreign
from adaptbench.record.io.shape import LARGEST_NUMBER, Schema, array_of, conform, object_of

# Its kinds of measurement, best first: the tags' prefix, the clock, and the method in our words.
_MEASUREMENTS: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("nv/cold", "gpu", {"timer": "events", "cache": "write", "corrected": False}),
    ("nv/batch", "gpu", {"timer": "events", "cache": "hot", "corrected": False}),
    ("nv/cpu_only", "cpu", {"timer": "host"}),
)
_SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}
_VALUES = array_of(object_of("name value", name="string", type="string", value=_SCALAR), nullable=True)
_STATE = object_of(
    "name",
    name="string",
    device={"type": ["integer", "null"]},
    axis_values=_VALUES,
    summaries=array_of(object_of("tag", tag="string", data=_VALUES), nullable=True),
    is_skipped="boolean",
    skip_reason="string null",
)
_DEVICE = object_of(
    "id name",
    id="integer",
    name="string",
    **dict.fromkeys(("sm_version", "number_of_sms", "l2_cache_size", "global_memory_size"), "integer null"),
)
_VERSION = object_of(meta=object_of(version=object_of(json=object_of(major="integer", string="string"))))
_FILE = object_of(
    "devices benchmarks",
    devices=array_of(_DEVICE, nullable=True),
    benchmarks=array_of(
        object_of("name", name="string", states=array_of(_STATE, nullable=True)), nullable=True
    ),
)


def recognizes(value: Any) -> bool:
    return isinstance(value, dict) and "benchmarks" in value and "devices" in value


def read(file: dict[str, Any]) -> dict[str, Any]:
    conform(file, _VERSION)
    stated = ((file.get("meta") or {}).get("version") or {}).get("json") or {}
    # The first format had no version in it.
    foreign.check_version("NVBench", str(stated.get("major", 0)), (1,))
    conform(file, _FILE)
    gpus = {device["id"]: _gpu(device) for device in file["devices"] or ()}
    states = [(b["name"], state) for b in file["benchmarks"] or () for state in b.get("states") or ()]
    used = sorted({state.get("device") for _, state in states} & gpus.keys())
    entries = [_entry(algo, state, gpus.get(state.get("device")), len(used) > 1) for algo, state in states]
    first = {key: gpus[used[0]][key] for key in ("name", "arch")} if used else None
    return foreign.document(
        "nvbench", stated.get("string"), entries, general={"gpu": first}, gpus=[gpus[id] for id in used]
    )


def _gpu(device: dict[str, Any]) -> dict[str, Any]:
    return foreign.blank(
        "gpu",
        name=device["name"],
        arch=f"sm_{device['sm_version'] // 10}" if device.get("sm_version") else None,
        sm_count=device.get("number_of_sms"),
        l2_bytes=device.get("l2_cache_size"),
        memory_bytes=device.get("global_memory_size"),
    )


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
