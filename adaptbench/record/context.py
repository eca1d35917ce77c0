"""The record's `context`: what a run was asked to do, and on what machine and code."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Final

from adaptbench.record.context_model import BuildRecord, ContextRecord, GpuRecord, Hardware, LockFile
from adaptbench.record.redaction import redacted_build, redacted_context
from adaptbench.record.sources import Digests, add_sources
from adaptbench.settings import DECLARATIONS, Settings, settings_that_must_match
from adaptbench.version import __version__

FORMAT_VERSION: Final = 1
_PRIMBENCH_VERSION = "5.0.0"

# Only variables that change timings and cannot hold a secret.
VARIABLES = (
    "CUBLAS_WORKSPACE_CONFIG",
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_DEVICE_ORDER",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
    "CUDA_VISIBLE_DEVICES",
    "CUPY_ACCELERATORS",
    "MKL_NUM_THREADS",
    "NVIDIA_TF32_OVERRIDE",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
    "TRITON_INTERPRET",
    "XLA_PYTHON_CLIENT_PREALLOCATE",
)
_FRAMEWORKS = (
    "cuda.bindings",
    "cuda.core",
    "cupy",
    "cutlass",
    "flash_attn",
    "flashinfer",
    "jax",
    "jaxlib",
    "numba",
    "numba_cuda",
    "numpy",
    "scipy",
    "tensorflow",
    "tensorrt",
    "tilelang",
    "torch",
    "transformer_engine",
    "triton",
    "warp",
    "xformers",
)
_LOCK_FILES = (
    "uv.lock",
    "pylock.toml",
    "poetry.lock",
    "pdm.lock",
    "pixi.lock",
    "Pipfile.lock",
    "conda-lock.yml",
    "requirements.lock",
    "requirements.txt",
)
_MOST_NAMED_ALGORITHMS = 8
_GIT_TIMEOUT_SECS = 10
_builds: dict[str, BuildRecord] = {}  # this process's


def build_context(
    settings: Settings,
    *,
    custom_settings: Mapping[str, Any],
    gpus: Sequence[GpuRecord],
    algorithms: Iterable[str],
    count: int,
    packages: Mapping[str, str] | None = None,
    builds: Sequence[BuildRecord] | None = None,
    sources: Digests | None = None,
    folder: Path | None = None,
    command: Sequence[str] | None = None,
) -> ContextRecord:
    """A new run's context, with an empty checksum, and with no secret.

    `packages` and `builds` default to this process's, and `folder`, whose repository and lock file are
    recorded, to the current one.
    """
    folder = (folder or Path.cwd()).resolve()
    commit, branch, dirty = _git_state(folder)
    context: ContextRecord = {
        "results_version": _PRIMBENCH_VERSION,
        "adaptbench": {
            "format_version": FORMAT_VERSION,
            "version": __version__,
            "run_id": str(uuid.uuid4()),
            "checksum": "",
            "command": list(_command() if command is None else command),
        },
        "general": {
            "algorithm": algorithm_name(algorithms),
            "specialization_count": count,
            "library_build_type": "release",
            **describe_hardware(gpus),
            "host_name": platform.node(),
            "date": datetime.now().astimezone().isoformat(timespec="seconds"),
            "branch_name": branch,
            "commit_hash": commit,
        },
        # The first readers of format 1 refuse a null here.
        "settings": settings.as_record() | {"repeat": settings.repeat or 1},
        "adaptive_settings": settings.adaptive(),
        "custom_settings": dict(custom_settings),
        "gpus": [gpu.copy() for gpu in gpus],
        "clock_lock": None,
        "environment": {
            "os": platform.platform(),
            "cpu": cpu_name(),
            "python": platform.python_version(),
            "packages": dict(imported_packages() if packages is None else packages),
            "git_dirty": dirty,
            "lock_file": _lock_file(folder),
            "variables": {name: os.environ[name] for name in VARIABLES if name in os.environ},
        },
    }
    context = redacted_context(context)
    add_builds(context, loaded_builds() if builds is None else builds)
    add_sources(context, sources or {})
    return context


def note_build(build: BuildRecord) -> None:
    _builds[repr(build)] = build


def loaded_builds() -> list[BuildRecord]:
    return list(_builds.values())


def add_builds(context: ContextRecord, builds: Iterable[BuildRecord]) -> None:
    """With C++, the compiler that matters is not NVRTC, which compiled only the timer's kernels."""
    for build in map(redacted_build, builds):
        known = context["environment"].setdefault("builds", [])
        known += [] if build in known else [build]
        if version := known[0]["nvcc_version"]:
            context["general"]["backend"]["compiler"] = {"name": "nvcc", "version": version}


def shared_settings(context: ContextRecord) -> dict[str, Any]:
    """What a run's shards, and its sittings under --resume, must agree on where both record it.

    Giving a setting its default value counts too: `--cache read` keeps `buffers=` from rotating.
    """
    shared = settings_that_must_match(context["settings"])
    if (adaptive := context.get("adaptive_settings")) is not None:
        for name in (name for name, declared in DECLARATIONS.items() if declared.adapts):
            shared[f"the choice of {name}"] = "automatic" if name in adaptive else "given"
    return shared


def describe_hardware(gpus: Sequence[GpuRecord]) -> Hardware:
    """The keys of `general` in which Primbench describes its one GPU: here the first."""
    gpu: Mapping[str, Any] = gpus[0] if gpus else {}
    nvrtc, nvml = gpu.get("nvrtc_version"), gpu.get("nvml_version")
    return {
        "gpu": {"name": gpu.get("name"), "arch": gpu.get("arch"), "pci_bus_id": gpu.get("pci_bus_id")},
        "backend": {
            "name": "cuda" if gpu else "host",
            "runtime_version": gpu.get("cuda_version"),
            "driver_version": gpu.get("driver_version"),
            "compiler": {"name": "nvrtc" if nvrtc else None, "version": nvrtc},
        },
        "monitoring": {"name": "nvml" if nvml else None, "version": nvml},
        "temperature_type": "gpu" if nvml else None,
    }


def imported_packages() -> dict[str, str]:
    """The versions of the frameworks that this process has imported. It imports none."""
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in _FRAMEWORKS}
    return {name: str(version) for name, version in versions.items() if isinstance(version, str)}


def _command() -> list[str]:
    program = Path(sys.argv[0] if sys.argv else "python")
    return [program.parent.name if program.name == "__main__.py" else program.name, *sys.argv[1:]]


def algorithm_name(algorithms: Iterable[str]) -> str:
    names = sorted(set(algorithms))
    return "+".join(names) if 0 < len(names) <= _MOST_NAMED_ALGORITHMS else f"{len(names)} benchmarks"


def cpu_name() -> str | None:
    try:
        with open("/proc/cpuinfo", errors="replace") as lines:
            for line in lines:
                if line.startswith("model name"):
                    return line.partition(":")[2].strip()
    except OSError:
        pass
    return platform.machine() or None


def _git_state(folder: Path) -> tuple[str | None, str | None, bool | None]:
    """The commit, the branch, and whether tracked files have changed."""
    if shutil.which("git") is None:
        return None, None, None
    # Untracked files do not count, or the last run's results.json would make every run dirty.
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    try:
        status = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_TIMEOUT_SECS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None, None, None
    lines = status.stdout.decode(errors="replace").splitlines()
    headers = {
        words[1]: words[2] for line in lines if len(words := line.split(" ", 2)) == 3 and words[0] == "#"
    }
    commit, branch = headers.get("branch.oid"), headers.get("branch.head")
    return (
        None if commit == "(initial)" else commit,
        None if branch == "(detached)" else branch,
        any(not line.startswith("#") for line in lines),
    )


def _lock_file(folder: Path) -> LockFile | None:
    """The nearest lock file, looking no higher than the repository's root."""
    for parent in (folder, *folder.parents):
        for name in _LOCK_FILES:
            if os.path.isfile(parent / name) and os.access(parent / name, os.R_OK):
                return {"name": name, "sha256": hashlib.sha256((parent / name).read_bytes()).hexdigest()}
        if os.path.exists(parent / ".git"):
            break
    return None
