"""The part of NVML that locks clocks. It logs to `nvml.log`, and keeps each lock in a file."""

import os
from pathlib import Path

NVML_CLOCK_SM = 1
NVML_CLOCK_LIMIT_ID_TDP = 0xFFFFFF01
NVML_ERROR_NOT_SUPPORTED, NVML_ERROR_NO_PERMISSION = 3, 4
_BASE_MHZ = {"GPU-a": 1410, "GPU-b": 1095, "GPU-c": 1500}


class NVMLError(Exception):
    def __init__(self, value):
        self.value = value


def _log(*words):
    with open("nvml.log", "a") as file:
        print(*words, file=file)


def nvmlInit():
    pass


def nvmlDeviceGetHandleByUUID(uuid):
    return uuid


def nvmlDeviceGetMaxClockInfo(handle, kind):
    return 1980


def nvmlDeviceGetSupportedMemoryClocks(handle):
    return [2619]


def nvmlDeviceGetSupportedGraphicsClocks(handle, memory_mhz):
    return list(range(1980, 344, -15))


def nvmlDeviceGetClockInfo(handle, kind):
    return int(os.environ.get("FAKE_CLOCK_MHZ") or Path(f"{handle}.locked").read_text())


def nvmlDeviceSetGpuLockedClocks(handle, low, high):
    if handle == os.environ.get("FAKE_FORBIDDEN_GPU"):
        raise NVMLError(NVML_ERROR_NO_PERMISSION)
    if low == high == NVML_CLOCK_LIMIT_ID_TDP:
        if handle == os.environ.get("FAKE_GPU_WITHOUT_BASE"):
            raise NVMLError(NVML_ERROR_NOT_SUPPORTED)
        low = high = "base"
    Path(f"{handle}.locked").write_text(str(_BASE_MHZ[handle] if high == "base" else high))
    _log("lock", handle, low, high)


def nvmlDeviceResetGpuLockedClocks(handle):
    Path(f"{handle}.locked").unlink(missing_ok=True)
    _log("reset", handle)
