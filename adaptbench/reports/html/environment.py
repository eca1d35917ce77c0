"""Which run this is, and where and how it was made, as text. What a file lacks is left out."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from adaptbench.record.result import ResultView
from adaptbench.record.run import TOOLS, RunView
from adaptbench.reports.html.lists import sentences
from adaptbench.reports.html.values import as_text
from adaptbench.reports.terminal import describe

_INCOMPLETE = (
    "This run is incomplete: it was cut short, or shards are missing. These results are what it has."
)


def identity(label: str, run: RunView) -> dict[str, Any]:
    general = run.context["general"]
    commit = (general["commit_hash"] or "")[:7]
    dirty = run.context["environment"]["git_dirty"]
    revision = " ".join(filter(None, (general["branch_name"], commit, "(uncommitted changes)" * bool(dirty))))
    return {
        "label": label,
        "machine": _machine(run),
        "date": (general["date"] or "").replace("T", " ", 1) or None,
        "revision": revision or None,
        "tick": commit + ("*" if dirty else "")
        if commit
        else label.removesuffix(".gz").removesuffix(".json"),
        "tool": None if run.source == "adaptbench" else f"written by {TOOLS[run.source]}",
        "complete": run.complete,
        "notices": sentences([_INCOMPLETE] * (not run.complete) + [one.message for one in run.warnings]),
    }


def _machine(run: RunView) -> str:
    if len(run) and all(result.device == "cpu" for result in run):
        cpu = run.context["environment"]["cpu"]
        return f"Host: {cpu}" if cpu else "Host benchmarks"
    names = [gpu["name"] for gpu in _gpus(run)]
    counted = [name if names.count(name) == 1 else f"{names.count(name)} × {name}" for name in names]
    return ", ".join(dict.fromkeys(counted)) or "Benchmark results"


def _gpus(run: RunView) -> list[Mapping[str, Any]]:
    gpus: Sequence[Mapping[str, Any]] = run.context["gpus"] or [run.context["general"]["gpu"]]
    return [gpu for gpu in gpus if gpu.get("name")]


def gpu_label(result: ResultView, run: RunView) -> str | None:
    """A result's GPU, with its host on a cluster, and its place on the bus where the run has several."""
    gpu = result.record["gpu"]
    if not gpu or not gpu["name"]:
        return None
    bus = len(_gpus(run)) > 1 and (gpu["pci_bus_id"] or gpu["uuid"])
    place = _joined(result.record.get("host_name"), bus)
    return f"{gpu['name']} ({place})" if place else gpu["name"]


def method(result: ResultView) -> list[str]:
    """The timer, the cache mode and the like, in the terminal's words."""
    if result.device == "cpu":
        return ["host clock"]
    return describe.method(result).rpartition(": ")[2].split(", ") if result.record["method"]["timer"] else []


def environment(run: RunView) -> list[dict[str, Any]]:
    context = run.context
    general, host = context["general"], context["environment"]
    backend, lock_file = general["backend"], host["lock_file"]
    ours: Mapping[str, Any] = context["adaptbench"] or {}
    about = {
        "Command": shlex.join(ours.get("command", ())),
        "Date": general["date"],
        "Branch": general["branch_name"],
        "Commit": general["commit_hash"],
        "Uncommitted changes": {True: "yes", False: "no", None: None}[host["git_dirty"]],
        "Wall time": _with_unit(run.record["summary"]["elapsed_secs"]["host"], "s"),
        "Clock lock": _clock_lock(context["clock_lock"]) if ours and context["gpus"] else None,
        "Run id": ours.get("run_id"),
        "Checksum": ours.get("checksum"),
    }
    software = {
        "Host": general["host_name"],
        "CPU": host["cpu"],
        "System": host["os"],
        "Python": host["python"],
        "adaptbench": ours.get("version"),
        "Backend": _joined(backend["name"], backend["runtime_version"]),
        "Driver": None if context["gpus"] else backend["driver_version"],
        "Compiler": _joined(*backend["compiler"].values()),
        **host["packages"],
        "Lock file": lock_file and f"{lock_file['name']}, SHA-256 {lock_file['sha256']}",
    }
    groups = [
        ("Run", about),
        *(("GPU", _gpu_facts(gpu)) for gpu in _gpus(run)),
        ("Host and software", software),
        ("The benchmarks' own options", context["custom_settings"]),
        ("Environment variables", host["variables"]),
    ]
    return [{"title": title, "rows": _rows(facts)} for title, facts in groups]


def settings(run: RunView) -> list[list[str]]:
    return _rows(run.context["settings"])


def _gpu_facts(gpu: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "Name": gpu["name"],
        "Architecture": gpu.get("arch"),
        "SMs": gpu.get("sm_count"),
        "L2 cache": _with_unit(gpu.get("l2_bytes"), "MiB", 1 << 20),
        "Memory": _with_unit(gpu.get("memory_bytes"), "GiB", 1 << 30),
        "Highest SM clock": _with_unit(gpu.get("max_sm_clock_mhz"), "MHz"),
        "Power limit": _with_unit(gpu.get("power_limit_watts"), "W"),
        "Driver": gpu.get("driver_version"),
        "CUDA": gpu.get("cuda_version"),
        "NVML": gpu.get("nvml_version"),
        "PCI bus": gpu.get("pci_bus_id"),
        "UUID": gpu.get("uuid"),
    }


def _clock_lock(lock: Mapping[str, Any] | None) -> str:
    if lock is None:
        return "none set by adaptbench"
    return f"{lock['sm_clock_mhz']:g} MHz" + {True: ", held", False: ", not held", None: ""}[lock["held"]]


def _joined(*words: Any) -> str:
    return " ".join(str(word) for word in words if word)


def _with_unit(value: float | None, unit: str, size: int = 1) -> str | None:
    return None if value is None else f"{round(value / size, 2):g} {unit}"


def _rows(facts: Mapping[str, Any]) -> list[list[str]]:
    return [[name, as_text(value)] for name, value in facts.items() if value not in (None, "", [], {})]
