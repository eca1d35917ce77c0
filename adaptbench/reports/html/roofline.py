"""Each GPU's ceilings, and the results that can be placed under them."""

from typing import Any

from adaptbench.record.model import LimitRecord
from adaptbench.record.run import Run
from adaptbench.reports.html.environment import gpu_label


def rooflines(run: Run) -> list[dict[str, Any]]:
    """One for each GPU with a known ceiling and a result that declares both bytes and FLOPs."""
    gpus: dict[str, dict[str, Any]] = {}
    for position, result in enumerate(run):
        if result.device != "gpu":
            continue
        entry = result.record
        label = gpu_label(entry["gpu"], run) or "the GPU"
        gpu = gpus.setdefault(label, {"gpu": label, "memory": None, "compute": {}, "points": []})
        limits = entry["ceiling"]
        if limits and limits["memory"]:
            gpu["memory"] = _roof(limits["memory"])
        if limits and limits["compute"]:
            dtype = entry["flops_dtype"] or "compute"
            gpu["compute"][dtype] = _roof(limits["compute"]) | {"dtype": dtype}
        moved = (entry["bytes_read"] or 0) + (entry["bytes_written"] or 0)
        if moved and entry["flops"] and entry["flops_per_second"]:
            gpu["points"].append({"position": position, "intensity": entry["flops"] / moved})
    return [
        gpu | {"compute": sorted(gpu["compute"].values(), key=lambda roof: -roof["per_second"])}
        for gpu in gpus.values()
        if gpu["points"] and (gpu["memory"] or gpu["compute"])
    ]


def _roof(limit: LimitRecord) -> dict[str, Any]:
    return {"per_second": limit["per_second"], "source": limit["source"]}
