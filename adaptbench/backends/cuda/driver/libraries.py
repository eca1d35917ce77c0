"""Finds NVIDIA's libraries and headers: in this process, in their wheels, or in a toolkit."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from adaptbench.backends.cuda.driver.api import driver_version
from adaptbench.errors import NoGpuError


def roots() -> Iterator[Path]:
    """Folders that may hold `lib` and `include`."""
    for entry in sys.path:
        yield from sorted(Path(entry, "nvidia").glob("*/"), reverse=True)
    for toolkit in (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), sys.prefix, "/usr/local/cuda"):
        if toolkit:
            yield from (Path(toolkit), Path(toolkit, "extras", "CUPTI"), *Path(toolkit).glob("targets/*/"))


def versions_of(stem: str) -> list[str]:
    """A library's file names, newest first, in the CUDA versions that the driver can serve."""
    try:
        newest = driver_version()[0]
    except NoGpuError:
        newest = 13
    return [f"{stem}.so.{major}" for major in range(newest, 11, -1)]


def load(*names: str) -> ctypes.CDLL | None:
    """The first of these shared libraries that loads. A copy that is already in the process comes first."""
    attempts = [(name, os.RTLD_NOLOAD | os.RTLD_NOW) for name in names]
    for name in names:
        paths = (root / lib / name for root in roots() for lib in ("lib", "lib64"))
        attempts += [(str(path), ctypes.DEFAULT_MODE) for path in paths if path.exists()]
        attempts.append((name, ctypes.DEFAULT_MODE))
    for target, mode in attempts:
        with suppress(OSError):
            return ctypes.CDLL(target, mode)
    return None


def toolkit_includes() -> list[Path]:
    """Where `cuda_fp16.h` and the like are, which NVRTC does not find by itself."""
    folders = [root / "include" for root in roots()]
    found = []
    for header, below in (
        ("cuda_fp16.h", ""),
        ("crt/host_defines.h", ""),
        ("cuda/std", "cccl"),
        ("cuda/std", ""),
    ):
        found += [folder / below for folder in folders if (folder / below / header).exists()][:1]
    return list(dict.fromkeys(found))
