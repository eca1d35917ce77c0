"""Which GPUs to build for, found without starting CUDA here: this process may be about to fork workers."""

import os
import platform
import subprocess
import sys
from contextlib import suppress
from glob import glob

import psutil

from adaptbench import disk_cache

_WITH_NO_GPU = [90]
_ASKING_SECS = 120
# 75 and 76 are the attributes of the compute capability. It imports nothing of ours, to start quickly.
_ASK_THE_DRIVER = """
import ctypes
cuda, count, device, major, minor = ctypes.CDLL("libcuda.so.1"), *(ctypes.c_int() for _ in range(4))
cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
for ordinal in range(count.value):
    cuda.cuDeviceGet(ctypes.byref(device), ordinal)
    cuda.cuDeviceGetAttribute(ctypes.byref(major), 75, device)
    cuda.cuDeviceGetAttribute(ctypes.byref(minor), 76, device)
    print(10 * major.value + minor.value)
"""


def capabilities() -> list[int]:
    """Those to build for."""
    return visible() or _WITH_NO_GPU


def visible() -> list[int]:
    """The visible GPUs' capabilities, as 90 for sm_90. The driver is slow to start, so its answer is kept."""
    key = machine()
    answer = disk_cache.read("capabilities", key) if key else None
    if answer is None:
        answer = _ask_the_driver()
        if answer and key:
            disk_cache.write("capabilities", key, answer)
    return sorted({int(word) for word in answer.split() if word.isdigit()})


def machine() -> object:
    """All that decides which GPUs are visible, or None where a restart cannot be told."""
    try:
        boot = psutil.boot_time()
    except OSError:
        return None
    devices = sorted(glob("/dev/nvidia[0-9]*") + glob("/proc/driver/nvidia/gpus/*"))
    variables = [os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")]
    return boot, platform.node(), devices, variables


def _ask_the_driver() -> bytes:
    command = [sys.executable, "-I", "-S", "-c", _ASK_THE_DRIVER]
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ASKING_SECS
        ).stdout
    return b""
