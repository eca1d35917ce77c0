"""Builders of other tools' files, with synthetic figures."""

import json

from tests.support.records import patched


def primbench(version="5.0.0", *, secs=250e-6, hot=False, sync=False, **changes):
    """Two specializations of `copy`; the second takes twice `secs`. `changes` are laid over each."""
    rows = [
        {
            "index": index,
            "name": f"type: {kind}",
            "bytes_per_second": 2e6 / time,
            "items_per_second": 1e6 / time,
            "bytes_per_item": 2,
            "items": 1_000_000,
            "noise_timeout": False,
            "noise_percent": 0.1,
            "meta": {"algo": "copy", "type": kind},
            "elapsed_secs": {"host": 1.0, "gpu": time * 2000},
            "gpu_temp_celsius": {"start": 51, "end": 53},
            "calls": {
                "kernel_calls_per_batch": 50,
                "ms_per_batch": time * 5e4,
                "batches": 40,
                "kernel_calls": 2000,
            },
        }
        for index, (kind, time) in enumerate((("half", secs), ("größer", 2 * secs)))
    ]
    context = {
        "results_version": version,
        "general": {
            "algorithm": "copy",
            "specialization_count": 2,
            "gpu": {"name": "Test GPU", "arch": "sm_90", "pci_bus_id": "0000:01:00.0"},
            "backend": {"name": "cuda", "runtime_version": "13.0", "driver_version": "13.0"},
            "host_name": "test-host",
            "date": "2025-01-01T12:00:00+00:00",
        },
        "settings": {"size": 1 << 27, "hot": hot, "seed": 42, "csv_out": "", "min_secs": 1},
    }
    place = "flags" if version.startswith("4") else "settings"
    return {
        "context": patched(context, {place: {"sync": sync}}),
        "specializations": [patched(row, changes) for row in rows],
        "summary": {"noise_timeouts": 0, "elapsed_secs": {"host": 2.0, "gpu": secs * 6000}},
    }


def nvbench_state(values, *, device=0, axes=None, **changes):
    """`values` maps tags to numbers, and `axes` maps names to (type, value)."""
    return {
        "name": f"Device={device}",
        "device": device,
        "axis_values": axes and [{"name": n, "type": t, "value": str(v)} for n, (t, v) in axes.items()],
        "summaries": values
        and [
            {"tag": tag, "data": [{"name": "value", "type": "float64", "value": str(value)}]}
            for tag, value in values.items()
        ],
        "is_skipped": False,
    } | changes


def nvbench(*states, gpus=("Test GPU",), major=1):
    return {
        "meta": {"version": {"json": {"major": major, "string": f"{major}.0.0"}}},
        "devices": [{"id": id, "name": name, "sm_version": 900} for id, name in enumerate(gpus)],
        "benchmarks": [{"name": "scan", "states": list(states)}],
    }


def gbench(*rows):
    return {"context": {"caches": []}, "benchmarks": [{"time_unit": "ns"} | row for row in rows]}


def save(path, value):
    path.write_text(json.dumps(value, ensure_ascii=False), encoding="utf-8")
    return path
