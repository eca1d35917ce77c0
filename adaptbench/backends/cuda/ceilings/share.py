"""Holds a result's rates against the card's ceilings."""

from typing import Any, cast

from adaptbench.backends.cuda.ceilings.rates import Ceilings
from adaptbench.backends.cuda.driver.device import Device
from adaptbench.record.entry import declared_bytes, moved_bytes, rates
from adaptbench.record.model import MeasurementRecord
from adaptbench.units import format_rate


def add_ceiling(
    record: MeasurementRecord, flops: dict[str, float], ceilings: Ceilings, device: Device
) -> None:
    moved = moved_bytes(record) or 0
    if not moved and not flops:
        return
    record["ceiling"] = cast(Any, ceilings.limits(memory=moved > 0, flops=flops))
    rates(record)
    rate, peak = record["bytes_per_second"] or 0, device.peak_bytes_per_second
    if peak and declared_bytes(record) and rate * (1 - _cached_bytes(record, device.l2_bytes) / moved) > peak:
        message = (
            f"{format_rate(rate, 'B')} is above the {format_rate(peak, 'B')} that this card's memory can do, "
            "by more than the L2 can explain. Check add_reads and add_writes, and that the kernel touches "
            "all the bytes that they count."
        )
        record["warnings"].append({"code": "above_peak", "message": message})


def _cached_bytes(record: MeasurementRecord, l2_bytes: int) -> float:
    """The most that a call need not move to or from the memory.

    It is a bound and not the measured write-back, so that it also holds for the rounds that measure none.
    """
    read, written = (min(count or 0, l2_bytes) for count in (record["bytes_read"], record["bytes_written"]))
    # A hot line can be both read and written. Under rotation, each call pays for the one before it.
    return {"hot": read + written, "rotate": 0}.get(record["method"]["cache"], written)
