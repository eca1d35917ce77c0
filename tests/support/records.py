"""Builders of valid records. Their figures are synthetic, and exact enough to assert on."""

import copy
import json
import uuid
from pathlib import Path
from statistics import NormalDist

import adaptbench
from adaptbench.analysis.pooling import pool_rounds
from adaptbench.api.results import Run
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.io.checksum import checksum
from adaptbench.record.io.document import assemble
from adaptbench.record.io.encode import dumps
from adaptbench.record.io.upgrade import upgrade
from adaptbench.record.model import ResultRecord
from adaptbench.settings import Settings

DATA = Path(__file__).parent.parent / "data"

GPU = {
    "name": "Test GPU",
    "uuid": "GPU-00000000-0000-0000-0000-000000000000",
    "arch": "sm_90",
    "pci_bus_id": "0000:01:00.0",
    "sm_count": 132,
    "l2_bytes": 50 << 20,
    "memory_bytes": 80 << 30,
    "max_sm_clock_mhz": 1980,
    "power_limit_watts": 700.0,
    "driver_version": "580.1.1",
    "cuda_version": "13.0",
    "nvrtc_version": "13.0",
    "nvml_version": "13.580.1",
}


def patched(value, changes):
    """A copy of `value` with `changes` laid over it, object by object."""
    if not (isinstance(value, dict) and isinstance(changes, dict)):
        return copy.deepcopy(changes)
    return value | {key: patched(value.get(key), change) for key, change in changes.items()}


def name_of(algo, axes=None):
    return ", ".join([algo, *(f"{key}: {value}" for key, value in sorted((axes or {}).items()))])


def specialization(
    algo="copy", seconds=20e-6, *, axes=None, device="gpu", noise=0.002, samples=40, **changes
):
    """An entry whose median is `seconds`, with a ci95 of ± `noise` / 2. `changes` are laid over it.

    specialization("copy", 2e-6, axes={"n": 1024}, method={"cache": "hot"}, items=1024, bytes_read=4096)
    """
    on_gpu = device == "gpu"
    overhead = 3e-6 if on_gpu else 0.0
    batches = min(10, samples)
    per_batch = samples // batches
    count = batches * per_batch
    ordered = [
        max(0.0, seconds * (1 + noise * NormalDist().inv_cdf((i + 0.5) / count))) for i in range(count)
    ]
    groups = [ordered[batch::batches] for batch in range(batches)]

    def steady(value):
        return {"min": value, "median": value, "max": value}

    entry = {
        "index": 0,
        "name": name_of(algo, axes),
        "meta": {"algo": algo, **(axes or {})},
        "tags": [],
        "device": device,
        "gpu": {key: GPU[key] for key in ("name", "uuid", "pci_bus_id")} if on_gpu else None,
        "baseline": None,
        "time_secs": {
            "median": seconds,
            "mean": seconds,
            "q1": ordered[count // 4],
            "q3": ordered[-1 - count // 4],
            "min": ordered[0],
            "max": ordered[-1],
            "ci95": [seconds * (1 - noise / 2), seconds * (1 + noise / 2)],
            "process_spread": 0.0,
        },
        **dict.fromkeys(("bytes_per_second", "items_per_second", "flops_per_second", "bytes_per_item")),
        **dict.fromkeys(("items", "bytes_read", "bytes_written", "flops", "flops_dtype")),
        "noise_timeout": False,
        "noise_percent": 100 * noise,
        "elapsed_secs": {"host": 0.05, "gpu": seconds * count if on_gpu else None},
        "gpu_temp_celsius": {"start": 40 if on_gpu else None, "end": 41 if on_gpu else None},
        "calls": {
            "kernel_calls_per_batch": per_batch,
            "ms_per_batch": 1e3 * seconds * per_batch,
            "batches": batches,
            "kernel_calls": count,
            "warmup_calls": 3,
            **dict.fromkeys(("kernels_per_call", "gap_secs", "reference_secs")),
        },
        "checked": True,
        "first_call_secs": None,
        "method": {
            "timer": "events" if on_gpu else "host",
            "cache": "read" if on_gpu else "hot",
            "regime": "burst" if on_gpu else None,
            "corrected": on_gpu,
            "gated": on_gpu,
            "all_streams": False,
            "buffer_sets": None,
            "launches_per_sample": 1,
        },
        "correction": None,
        "settings": {},
        **dict.fromkeys(("telemetry", "ceiling", "energy", "kernels", "repeats")),
        "warnings": [],
        "timeline": {
            "at_secs": [0.005 * (batch + 1) for batch in range(batches)],
            "time_secs": [sum(group) / per_batch for group in groups],
            "samples": [per_batch] * batches,
            "temp_celsius": [40] * batches if on_gpu else None,
            "sm_clock_mhz": [1980.0] * batches if on_gpu else None,
            "power_watts": [120.0] * batches if on_gpu else None,
            "window": batches,
        },
        "raw_samples_secs": [sample + overhead for group in groups for sample in group],
    }
    if on_gpu:
        entry["correction"] = {
            "subtracted_secs": overhead,
            "uncertainty_secs": 1e-8,
            "raw_median_secs": seconds + overhead,
        }
        entry["telemetry"] = {
            "monitored": True,
            "temp_celsius": steady(40),
            "sm_clock_mhz": steady(1980.0),
            "boost_clock_mhz": 1980.0,
            "power_watts": steady(120.0),
            "throttle_reasons": [],
            "throttled_batches": 0,
            "retaken_batches": 0,
            "band_celsius": {"min": None, "max": 50, "learned": True},
            **dict.fromkeys(("warming_secs", "cooling_secs", "resting_secs", "settling_secs"), 0.0),
            "other_processes": 0,
        }
    entry = patched(entry, changes)
    upgrade(entry, ResultRecord)
    moved = (entry["bytes_read"] or 0) + (entry["bytes_written"] or 0)
    for rate, amount in (("bytes", moved), ("items", entry["items"]), ("flops", entry["flops"])):
        if amount and seconds and f"{rate}_per_second" not in changes:
            entry[f"{rate}_per_second"] = amount / seconds
    if moved and entry["items"]:
        entry["bytes_per_item"] = moved / entry["items"]
    return entry


def pooled(algo="copy", seconds=20e-6, **changes):
    """An entry of eight rounds in four processes, which lie within 0.35% of `seconds`."""
    steps = (-3.5, 0.5, 2.5, -1.5, 3.5, -0.5, -2.5, 1.5)
    rounds = [specialization(algo, seconds * (1 + step / 1000), **changes) for step in steps]
    return pool_rounds(rounds, [0, 0, 1, 1, 2, 2, 3, 3])


def failure(algo="broken", error="RuntimeError: it broke", *, axes=None, **changes):
    entry = {"index": 0, "name": name_of(algo, axes), "meta": {"algo": algo, **(axes or {})}}
    return entry | {"error": error, "traceback": None} | changes


def skip(algo="unsupported", reason="needs sm_100", *, axes=None, **changes):
    entry = {"index": 0, "name": name_of(algo, axes), "meta": {"algo": algo, **(axes or {})}}
    return entry | {"reason": reason} | changes


def document(*specializations, failures=(), skipped=(), complete=True, context=None):
    """A whole file with a valid checksum. Entries are numbered in order, unless one has an index already."""
    kinds = {"specializations": specializations, "failures": failures, "skipped": skipped}
    kinds = {kind: [dict(entry) for entry in entries] for kind, entries in kinds.items()}
    entries = [entry for entries in kinds.values() for entry in entries]
    if not any(entry["index"] for entry in entries):
        for index, entry in enumerate(entries):
            entry["index"] = index
    on_gpu = any(entry["device"] == "gpu" for entry in specializations)
    gpu = GPU if on_gpu else dict.fromkeys(GPU)
    defaults = {
        "results_version": "5.0.0",
        "adaptbench": {
            "format_version": 1,
            "version": adaptbench.__version__,
            "run_id": str(uuid.uuid4()),
            "checksum": "",
            "command": ["adaptbench", "run"],
        },
        "general": {
            "algorithm": ", ".join(dict.fromkeys(entry["meta"]["algo"] for entry in entries)),
            "specialization_count": len(entries),
            "library_build_type": "release",
            "gpu": {key: gpu[key] for key in ("name", "arch", "pci_bus_id")},
            "backend": {
                "name": "cuda" if on_gpu else "host",
                "runtime_version": gpu["cuda_version"],
                "driver_version": gpu["driver_version"],
                "compiler": {"name": "nvrtc" if on_gpu else None, "version": gpu["nvrtc_version"]},
            },
            "monitoring": {"name": "nvml" if on_gpu else None, "version": gpu["nvml_version"]},
            "temperature_type": "gpu" if on_gpu else None,
            "host_name": "test-host",
            "date": "2025-01-01T12:00:00+00:00",
            "branch_name": "main",
            "commit_hash": "0123456789abcdef0123456789abcdef01234567",
        },
        "settings": Settings(repeat=1).as_record(),
        "custom_settings": {},
        "gpus": [dict(GPU)] if on_gpu else [],
        "clock_lock": None,
        "environment": {
            "os": "Linux",
            "cpu": "Test CPU",
            "python": "3.11.0",
            "packages": {"numpy": "2.0.0"},
            "git_dirty": False,
            "lock_file": None,
            "variables": {},
        },
    }
    listed = [(kind, entry) for kind, entries in kinds.items() for entry in entries]
    context = patched(defaults, context or {})
    upgrade(context, ContextRecord)
    return assemble(context, listed, complete=complete, host_secs=1.0)


def sealed(record):
    """The record, with its checksum made good after a change."""
    record["context"]["adaptbench"]["checksum"] = checksum(record)
    return record


def run(*specializations, **options):
    return Run(document(*specializations, **options))


def write(path, *specializations, **options):
    """Save `document(...)` at `path`, and return the path."""
    path.write_bytes(dumps(document(*specializations, **options), 2))
    return path


def body(**changes):
    """A specialization as `execute` gives it, before it has an identity."""
    identity = ("index", "name", "meta", "tags", "baseline", "settings")
    return {key: value for key, value in specialization(**changes).items() if key not in identity}


def validate(record):
    """Raise unless the record meets the published schema."""
    import jsonschema

    schema = json.loads((Path(adaptbench.__file__).parent / "record" / "schema.json").read_text())
    jsonschema.Draft202012Validator(schema).validate(record)
