"""Primbench's results.json, versions 4 and 5. It holds a mean time and no median."""

from typing import Any

from adaptbench.record.io.readers import foreign
from adaptbench.record.io.readers.native import settings_schema
from adaptbench.record.io.shape import Schema, array_of, conform, object_of

_TEXT, _NUMBER, _COUNT = "string null", "number null", "integer null"
_TEMPERATURE: Schema = {"type": ["number", "null"]}
_NAMED = object_of(name=_TEXT, version=_TEXT)
_ELAPSED = object_of(host=_NUMBER, gpu=_NUMBER)
_GENERAL = object_of(
    "algorithm",
    algorithm="string",
    specialization_count=_COUNT,
    gpu=object_of(name=_TEXT, arch=_TEXT, pci_bus_id=_TEXT),
    backend=object_of(name=_TEXT, runtime_version=_TEXT, driver_version=_TEXT, compiler=_NAMED),
    monitoring=_NAMED,
    **dict.fromkeys(("library_build_type", "temperature_type", "host_name", "date"), _TEXT),
    **dict.fromkeys(("branch_name", "commit_hash"), _TEXT),
)
_SPECIALIZATION = object_of(
    "name elapsed_secs calls",
    name="string",
    meta=object_of(algo="string"),
    items=_COUNT,
    noise_timeout="boolean null",
    elapsed_secs=object_of("gpu", host=_NUMBER, gpu=_NUMBER),
    gpu_temp_celsius=object_of(start=_TEMPERATURE, end=_TEMPERATURE),
    calls=object_of(
        "kernel_calls",
        kernel_calls="integer",
        kernel_calls_per_batch=_COUNT,
        ms_per_batch=_NUMBER,
        batches=_COUNT,
    ),
    batches=array_of(
        object_of("batch_ms iterations_ms", batch_ms="number", iterations_ms=array_of("number"))
    ),
    **dict.fromkeys(("bytes_per_second", "items_per_second", "bytes_per_item", "noise_percent"), _NUMBER),
)
_FILE = object_of(
    "context specializations",
    context=object_of(
        "general", general=_GENERAL, flags=object_of(sync="boolean"), custom_settings=object_of()
    ),
    specializations=array_of(_SPECIALIZATION),
    summary=object_of(noise_timeouts=_COUNT, elapsed_secs=_ELAPSED),
)


def recognizes(value: Any) -> bool:
    context = value.get("context") if isinstance(value, dict) else None
    return isinstance(context, dict) and "results_version" in context


def read(file: dict[str, Any]) -> dict[str, Any]:
    context = file["context"]
    version = str(context["results_version"])
    foreign.check_version("Primbench", version, (4, 5))
    conform(file, _FILE)
    conform(context.setdefault("settings", {}), settings_schema(), "context.settings")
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
        gpus=[foreign.blank("gpu", **gpu, **driver)] if gpu.get("name") else [],
    )
    summary = file.get("summary") or {}
    document["summary"] |= _pick(summary, "noise_timeouts")
    document["summary"]["elapsed_secs"] |= _pick(summary.get("elapsed_secs"), "host", "gpu")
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
