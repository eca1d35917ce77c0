"""Theoretical occupancy. The driver can tell it only for a function, and a graph's launch names none."""

import math

from adaptbench.backends.cuda.driver.device import Device
from adaptbench.backends.cuda.timing.cupti import Launch

_WARP = 32
# An SM has four parts, each with its own registers, which it hands to warps in steps.
_PARTS, _REGISTER_STEP = 4, 256


def occupancy_percent(launch: Launch, device: Device) -> float:
    """The share of an SM's warps that the kernel's blocks can fill, were there enough of them."""
    warps, most_warps = math.ceil(math.prod(launch.block) / _WARP), device.threads_per_sm // _WARP
    limits = [device.blocks_per_sm, most_warps // warps]
    if registers := _rounded_up(launch.registers * _WARP, _REGISTER_STEP):
        limits.append(device.registers_per_sm // _PARTS // registers * _PARTS // warps)
    step = 128 if device.capability >= 80 else 256
    if shared := _rounded_up(launch.shared_bytes + device.reserved_shared_bytes, step):
        limits.append(device.shared_bytes_per_sm // shared)
    return 100 * min(limits) * warps / most_warps


def _rounded_up(value: int, step: int) -> int:
    return -(-value // step) * step
