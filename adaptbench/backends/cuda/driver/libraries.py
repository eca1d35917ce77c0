"""Finds NVIDIA's libraries and headers, through cuda-pathfinder where it knows them."""

import ctypes
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from adaptbench.backends.cuda.driver.api import driver_version
from adaptbench.errors import NoGpuError

_NEWEST_CUDA = 13


def versions_of(stem: str) -> list[str]:
    """A library's file names, newest first, in the CUDA versions that the driver can serve."""
    try:
        newest = driver_version()[0]
    except NoGpuError:
        newest = _NEWEST_CUDA
    return [f"{stem}.so.{major}" for major in range(newest, 11, -1)]


def load_toolkit(name: str) -> ctypes.CDLL | None:
    """`cupti`, `cublas` or `nvrtc`, in a version that the driver can serve."""
    files = versions_of(f"lib{name}")
    # pathfinder takes the newest wheel whatever the driver, so for an older driver we look first.
    if f"lib{name}.so.{_NEWEST_CUDA}" not in files and (found := load(*files)):
        return found
    # It keeps to a copy that is already in the process, such as PyTorch's.
    with suppress(ImportError, RuntimeError, OSError):
        import_module("cuda.pathfinder").load_nvidia_dynamic_lib(name)
    return load(*files)


def load(*names: str) -> ctypes.CDLL | None:
    """The first of these files that loads: from the process itself, else a wheel, a toolkit or the system."""
    attempts = [(name, os.RTLD_NOLOAD | os.RTLD_NOW) for name in names]
    for name in names:
        paths = [path for entry in sys.path for path in Path(entry).glob(f"nvidia/*/lib/{name}")]
        attempts += [(str(path), ctypes.DEFAULT_MODE) for path in (*paths, _toolkit() / "lib64" / name, name)]
    for target, mode in attempts:
        with suppress(OSError):
            return ctypes.CDLL(target, mode)
    return None


def toolkit_includes() -> list[Path]:
    """Where `cuda_fp16.h` and the like are, which NVRTC does not find by itself."""
    found = map(import_module("cuda.pathfinder").find_nvidia_header_directory, ("cudart", "nvcc", "cccl"))
    folders = [*map(Path, filter(None, found)), _toolkit() / "include", _toolkit() / "include" / "cccl"]
    return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]


def _toolkit() -> Path:
    """pathfinder misses a toolkit in the usual place unless the system's loader knows of it."""
    return Path(os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda")
