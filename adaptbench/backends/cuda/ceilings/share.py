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
    if peak and rate > peak and declared_bytes(record):
        cause = _why_above_peak(rate / peak, moved, device.l2_bytes, record["method"]["cache"])
        seen = (
            f"{format_rate(rate, 'B')} is above the {format_rate(peak, 'B')} that this card's memory can do."
        )
        record["warnings"].append({"code": "above_peak", "message": f"{seen} {cause}"})


def _why_above_peak(factor: float, moved: float, l2_bytes: int, cache: str) -> str:
    if cache == "hot" and moved <= 2 * l2_bytes:
        return "The data stayed in the L2, so this is the cache's rate. Leave out --hot for the memory's."
    if cache != "rotate" and moved * (1 - 1 / factor) <= l2_bytes and factor < 2:
        return (
            "The kernel's writes probably ended in the L2, not in memory. Pass buffers= to rotate over cold "
            "buffers, which gives the steady rate."
        )
    return "Check add_reads and add_writes, and that the kernel touches all the bytes that they count."
