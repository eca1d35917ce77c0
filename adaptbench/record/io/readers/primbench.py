"""Primbench's results.json, versions 4 and 5. It holds a mean time and no median."""

from typing import Any, Required, TypedDict

from adaptbench.record.context_model import GpuRecord
from adaptbench.record.fields import Count, NonNegative, Number
from adaptbench.record.io.readers import foreign
from adaptbench.record.io.readers.native import check_settings
from adaptbench.record.io.validation import conform
from adaptbench.record.model import BatchRecord, RunRecord, SummaryRecord


class _Names(TypedDict, total=False):
    """Of a GPU, a compiler or a monitoring library."""

    name: str | None
    version: str | None
    arch: str | None
    pci_bus_id: str | None


class _Backend(TypedDict, total=False):
    name: str | None
    runtime_version: str | None
    driver_version: str | None
    compiler: _Names | None


class _General(TypedDict, total=False):
    algorithm: Required[str]
    specialization_count: Count | None
    gpu: _Names | None
    backend: _Backend | None
    monitoring: _Names | None
    library_build_type: str | None
    temperature_type: str | None
    host_name: str | None
    date: str | None
    branch_name: str | None
    commit_hash: str | None


class _Flags(TypedDict, total=False):
    sync: bool


class _Context(TypedDict, total=False):
    general: Required[_General]
    flags: _Flags | None
    settings: dict[str, Any]
    custom_settings: dict[str, Any] | None


class _Meta(TypedDict, total=False):
    algo: str


class _Elapsed(TypedDict, total=False):
    host: NonNegative | None
    gpu: Required[NonNegative | None]


class _Calls(TypedDict, total=False):
    kernel_calls: Required[Count]
    kernel_calls_per_batch: Count | None
    ms_per_batch: NonNegative | None
    batches: Count | None


class _Specialization(TypedDict, total=False):
    name: Required[str]
    meta: _Meta | None
    elapsed_secs: Required[_Elapsed]
    calls: Required[_Calls]
    items: Count | None
    bytes_per_second: NonNegative | None
    items_per_second: NonNegative | None
    bytes_per_item: NonNegative | None
    noise_percent: NonNegative | None
    noise_timeout: bool | None
    gpu_temp_celsius: dict[str, Number | None] | None
    batches: list[BatchRecord]


class _Summary(TypedDict, total=False):
    noise_timeouts: Count | None
    elapsed_secs: dict[str, NonNegative | None] | None


class _File(TypedDict, total=False):
    context: Required[_Context]
    specializations: Required[list[_Specialization]]
    summary: _Summary | None


def recognizes(value: Any) -> bool:
    context = value.get("context") if isinstance(value, dict) else None
    return isinstance(context, dict) and "results_version" in context


def read(file: dict[str, Any]) -> RunRecord:
    context = file["context"]
    version = str(context["results_version"])
    foreign.check_version("Primbench", version, (4, 5))
    conform(file, _File)
    check_settings(context.setdefault("settings", {}), "context.settings")
    settings = context["settings"] | _pick(context.get("flags"), "sync")
    general = context["general"]
    gpu = _pick(general.get("gpu"), "name", "arch", "pci_bus_id")
    driver = _pick(general.get("backend"), "driver_version")
    document = foreign.document(
        "primbench",
        version,
        (_entry(row, general["algorithm"], gpu, settings) for row in file["specializations"]),
        results_version=version,
        general=general,
        settings=settings,
        custom_settings=context.get("custom_settings"),
        gpus=[foreign.blank(GpuRecord, gpu | driver)] if gpu.get("name") else [],
    )
    document["summary"] = foreign.blank(
        SummaryRecord, _pick(file.get("summary"), "noise_timeouts", "elapsed_secs")
    )
    if (count := general.get("specialization_count")) is not None:
        document["summary"]["complete"] = len(file["specializations"]) >= count
    return document


def _entry(
    row: dict[str, Any], algorithm: str, gpu: dict[str, Any], settings: dict[str, Any]
) -> foreign.Entry:
    axes = dict(row.get("meta") or {})
    algo = axes.pop("algo", algorithm)
    entry = foreign.identity(algo, axes)
    if not axes and row["name"] not in ("", algo):
        entry["name"] = f"{algo}, {row['name']}"
    calls, gpu_secs = row["calls"]["kernel_calls"], row["elapsed_secs"]["gpu"]
    if settings.get("dry") or not calls or not gpu_secs:
        return entry | {"reason": "Primbench did not time it"}

    entry |= _pick(
        row, "items", "noise_timeout", "noise_percent", "elapsed_secs", "gpu_temp_celsius", "batches"
    )
    # Primbench writes 0 for a rate that was not declared.
    entry |= {key: row.get(key) or None for key in ("bytes_per_second", "items_per_second", "bytes_per_item")}
    if row.get("noise_timeout"):
        message = "Primbench stopped at its time limit, with the noise still above its tolerance."
        entry["warnings"] = [{"code": "noise_timeout", "message": message}]
    hot, sync = settings.get("hot"), settings.get("sync")
    return entry | {
        "device": "gpu",
        "gpu": _pick(gpu, "name", "pci_bus_id") if gpu.get("name") else None,
        "time_secs": {"mean": gpu_secs / calls},
        "calls": _pick(row["calls"], "kernel_calls", "kernel_calls_per_batch", "ms_per_batch", "batches"),
        "method": {
            "timer": "events",
            "cache": None if hot is None else "hot" if hot else "write",
            "regime": "free",
            "corrected": False,
            "gated": None if sync is None else not sync,
        },
        "raw_samples_secs": [ms / 1e3 for batch in row.get("batches", ()) for ms in batch["iterations_ms"]],
    }


def _pick(values: dict[str, Any] | None, *keys: str) -> dict[str, Any]:
    return {key: values[key] for key in keys if values and key in values}
