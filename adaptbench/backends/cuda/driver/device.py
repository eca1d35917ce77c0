"""A GPU's fixed facts, and the context that work runs in."""

import uuid
from dataclasses import dataclass
from functools import cache
from typing import Any

from adaptbench.backends.cuda.driver.api import CudaError, check, driver
from adaptbench.errors import NoGpuError


@dataclass(frozen=True)
class Device:
    ordinal: int
    name: str
    uuid: str
    pci_bus_id: str
    capability: int  # 90 for sm_90
    sm_count: int
    threads_per_sm: int
    blocks_per_sm: int
    registers_per_sm: int
    shared_bytes_per_sm: int
    reserved_shared_bytes: int  # what the driver takes of that for each block
    l2_bytes: int
    memory_bytes: int
    rated_mhz: float
    peak_bytes_per_second: float | None
    has_watchdog: bool


@cache
def device_at(ordinal: int) -> Device:
    cu = driver()
    handle = check(cu.cuDeviceGet(ordinal))

    def attribute(name: str) -> int:
        which = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(check(cu.cuDeviceGetAttribute(which, handle)))

    def text(raw: bytes) -> str:
        return raw.partition(b"\0")[0].decode(errors="replace").strip()

    # Memory transfers twice a cycle.
    peak = 2 * attribute("MEMORY_CLOCK_RATE") * 1e3 * attribute("GLOBAL_MEMORY_BUS_WIDTH") / 8
    return Device(
        ordinal=ordinal,
        name=text(check(cu.cuDeviceGetName(256, handle))),
        uuid=f"GPU-{uuid.UUID(bytes=bytes(check(cu.cuDeviceGetUuid(handle)).bytes))}",
        pci_bus_id=text(check(cu.cuDeviceGetPCIBusId(32, handle))),
        capability=10 * attribute("COMPUTE_CAPABILITY_MAJOR") + attribute("COMPUTE_CAPABILITY_MINOR"),
        sm_count=attribute("MULTIPROCESSOR_COUNT"),
        threads_per_sm=attribute("MAX_THREADS_PER_MULTIPROCESSOR"),
        blocks_per_sm=attribute("MAX_BLOCKS_PER_MULTIPROCESSOR"),
        registers_per_sm=attribute("MAX_REGISTERS_PER_MULTIPROCESSOR"),
        shared_bytes_per_sm=attribute("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"),
        reserved_shared_bytes=attribute("RESERVED_SHARED_MEMORY_PER_BLOCK"),
        l2_bytes=attribute("L2_CACHE_SIZE"),
        memory_bytes=int(check(cu.cuDeviceTotalMem(handle))),
        rated_mhz=attribute("CLOCK_RATE") / 1e3,
        # A system-on-chip reports its memory's clock in a way that this formula does not fit.
        peak_bytes_per_second=peak if peak and not attribute("INTEGRATED") else None,
        has_watchdog=bool(attribute("KERNEL_EXEC_TIMEOUT")),
    )


def device_count() -> int:
    return int(check(driver().cuDeviceGetCount()))


def current_context() -> Any:
    """This thread's context. With none, device 0's primary context, which is what frameworks use too."""
    cu = driver()
    context = check(cu.cuCtxGetCurrent())
    if not int(context):
        try:
            context = check(cu.cuDevicePrimaryCtxRetain(check(cu.cuDeviceGet(0))))
        except CudaError as error:
            raise NoGpuError(f"The GPU cannot be opened: {error} Another process may hold it.") from None
        check(cu.cuCtxSetCurrent(context))
    return context


def context_id() -> int:
    """A key for what lives in the current context. Unlike its address, it is never reused."""
    return int(check(driver().cuCtxGetId(current_context())))


def current_device() -> Device:
    current_context()
    return device_at(int(check(driver().cuCtxGetDevice())))


def synchronize() -> None:
    check(driver().cuCtxSynchronize())
