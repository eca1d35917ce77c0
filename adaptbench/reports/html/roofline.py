"""Each GPU's ceilings, the results that can be placed under them, and why the others cannot."""

from collections import defaultdict
from typing import Any

from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView
from adaptbench.reports.html.environment import gpu_label

_Roofs = dict[str, dict[str, Any]]  # by "memory" or a dtype


def rooflines(run: RunView) -> list[dict[str, Any]]:
    """One for each GPU with a known ceiling and a result that has both bytes and FLOPs."""
    roofs = _roofs(run)
    points: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for position, result in enumerate(run):
        moved, flops = result.bytes_per_second, result.flops_per_second
        if moved and flops and result.device == "gpu" and roofs[gpu := _gpu(result, run)]:
            points[gpu].append({"position": position, "intensity": flops / moved})
    return [
        {"gpu": gpu, "roofs": sorted(roofs[gpu].values(), key=lambda roof: -roof["per_second"]), "points": on}
        for gpu, on in points.items()
    ]


def left_out(run: RunView) -> list[tuple[str, list[int]]]:
    """Each reason for which results are on no roofline, with their positions."""
    drawn = {point["position"] for roofline in rooflines(run) for point in roofline["points"]}
    reasons: dict[str, list[int]] = defaultdict(list)
    for position, result in enumerate(run):
        if position not in drawn:
            reasons[_reason(result)].append(position)
    return list(reasons.items())


def _reason(result: ResultView) -> str:
    if result.device != "gpu":
        return "not timed on a GPU"
    if not result.seconds:
        return "a time of zero"
    rates = {"bytes": result.bytes_per_second, "FLOPs": result.flops_per_second}
    missing = " or ".join(name for name, rate in rates.items() if not rate)
    return f"no {missing} declared" if missing else "no known ceiling"


def _gpu(result: ResultView, run: RunView) -> str:
    return gpu_label(result, run) or "the GPU"


def _roofs(run: RunView) -> dict[str, _Roofs]:
    """For each GPU. Where results disagree, a measured roof stands before a theoretical one."""
    roofs: dict[str, _Roofs] = defaultdict(dict)
    for result in run:
        if not (ceiling := result.record["ceiling"]):
            continue
        known = roofs[_gpu(result, run)]
        limits = (
            ("memory", ceiling["memory"]),
            (result.record["flops_dtype"] or "compute", ceiling["compute"]),
        )
        for name, limit in limits:
            if limit and limit["per_second"] and (name not in known or known[name]["source"] != "measured"):
                known[name] = {"name": name, "per_second": limit["per_second"], "source": limit["source"]}
    return roofs
