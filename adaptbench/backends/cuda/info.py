"""What can be said about the GPUs without opening a context on one."""

from typing import Any

from adaptbench import calibration
from adaptbench.backends.cuda.compile import nvrtc
from adaptbench.backends.cuda.driver.api import check, driver, driver_version
from adaptbench.backends.cuda.driver.device import current_device, device_at, device_count
from adaptbench.backends.cuda.monitor.nvml import Monitor
from adaptbench.engine.thermal import no_sensor_message
from adaptbench.errors import NoGpuError, UsageError
from adaptbench.record.context_model import GpuRecord
from adaptbench.settings import Settings


def visible_gpus() -> list[GpuRecord]:
    """The record's description of each GPU, in CUDA's order. Raises NoGpuError with the cause."""
    if not device_count():
        raise NoGpuError("No GPU was found: the driver lists no device.")
    try:
        nvrtc_version = nvrtc.version()
    except NoGpuError:
        nvrtc_version = None
    gpus: list[Any] = [
        {
            "name": device.name,
            "uuid": device.uuid,
            "arch": f"sm_{device.capability}",
            "pci_bus_id": device.pci_bus_id,
            "sm_count": device.sm_count,
            "l2_bytes": device.l2_bytes,
            "memory_bytes": device.memory_bytes,
            "cuda_version": "{}.{}".format(*driver_version()),
            "nvrtc_version": nvrtc_version,
            "calibration": calibration.as_record(f"sm_{device.capability}"),
        }
        | Monitor(device).facts()
        for device in map(device_at, range(device_count()))
    ]
    return gpus


def preflight(settings: Settings) -> None:
    """Raise now what would otherwise fail every specialization with these settings."""
    check_compiler()
    if settings.timer == "cupti":
        from adaptbench.backends.cuda.timing.cupti import library

        library()
    if settings.min_gpu_temp is not None or settings.max_gpu_temp is not None:
        device = current_device() if int(check(driver().cuCtxGetCurrent())) else device_at(0)
        if refusal := Monitor(device).refusal:
            raise UsageError(no_sensor_message(refusal))


def check_compiler() -> None:
    supported = driver_version()[0]
    if int(nvrtc.version().split(".")[0]) > supported:
        raise NoGpuError(
            f"NVRTC {nvrtc.version()} makes code that this driver, for CUDA {supported}, cannot load. "
            f"Install adaptbench with its extra cu{supported}, or update the driver."
        )


def context_is_usable() -> bool:
    """False once an illegal access or a device assert has killed the context, for the rest of the process."""
    try:
        cu = driver()
    except NoGpuError:
        return True
    code, context = cu.cuCtxGetCurrent()
    return not code and (not int(context) or not cu.cuCtxSynchronize()[0])
