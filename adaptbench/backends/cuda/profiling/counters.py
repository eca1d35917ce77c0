"""--counters: what the GPU itself counted during one call."""

import math
from collections.abc import Mapping
from contextlib import suppress

from adaptbench.backends.cuda.driver.device import Device
from adaptbench.backends.cuda.profiling import range_profiler
from adaptbench.backends.cuda.timing.cupti import may_be_in_use, tracer
from adaptbench.backends.cuda.timing.event_timer import EventTimer
from adaptbench.engine.passes import Findings, Timed
from adaptbench.errors import AdaptbenchError
from adaptbench.record.entry import counted_bytes, declared_bytes
from adaptbench.record.model import CountersRecord, MeasurementRecord
from adaptbench.record.warning import ResultWarning
from adaptbench.units import format_bytes

# The counted stretch also holds the profiler's own 0.2 ms and the host's launching, during which the GPU
# idles. So no metric here is a share of the elapsed time: they are counts, and shares of the active cycles.
METRICS = {
    "read": "dram__bytes_read.sum",
    "written": "dram__bytes_write.sum",
    "hits": "lts__t_sector_hit_rate.pct",
    "warps": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "sm": "sm__throughput.avg.pct_of_peak_sustained_active",
    "l1": "l1tex__throughput.avg.pct_of_peak_sustained_active",
    "sm_cycles": "sm__cycles_active.avg",
    "busiest_sm_cycles": "sm__cycles_active.max",
    "l2": "lts__throughput.avg.pct_of_peak_sustained_active",
    "l2_sectors": "lts__t_sectors.avg.pct_of_peak_sustained_active",
    "l2_cycles": "lts__cycles_active.avg",
    "l2_hz": "lts__cycles_elapsed.avg.per_second",
}
# What the RTX 50 series calls them from CUDA 12.9 on. GB10 and Jetson count no DRAM traffic at all.
_OTHER_NAMES = {"read": ["dram__bytes_op_read.sum"], "written": ["dram__bytes_op_write.sum"]}
_NAMES = {key: [name, *_OTHER_NAMES.get(key, ())] for key, name in METRICS.items()}
_EXCESS_FACTOR = 2
_STRAY_BYTES = 1 << 20  # the kernels' code, and the profiler's own
_PROFILERS_L2_SECS = 2.5e-6  # at most, in the L2's busiest part; it asks for few sectors


def read_counters(device: Device, timer: EventTimer, timed: Timed) -> Findings:
    if timed.cycle:
        message = (
            "Counters are read for one call, and these calls are uneven. Make the callable a whole cycle."
        )
        return Findings(warnings=[ResultWarning("no_counters", message)])
    # Once CUPTI has left the process, only tracing brings it back. If that fails, so will the counting.
    if not may_be_in_use():
        with suppress(AdaptbenchError), tracer().tracing():
            pass
    try:
        values = range_profiler.count(_NAMES, device.ordinal, timer.launch_alone)
    except range_profiler.Refused as cause:
        return Findings(warnings=[ResultWarning("no_counters", f"The counters could not be read. {cause}")])
    counts = dict.fromkeys(METRICS, math.nan) | values
    return Findings({"counters": _figures(counts, timed.secs, device.peak_bytes_per_second)})


def note_excess(record: MeasurementRecord, device: Device) -> None:
    declared, counted = declared_bytes(record), counted_bytes(record)
    if not declared or counted is None:
        return
    # A cache that was cleared by writing is written back during the call.
    others = _STRAY_BYTES + device.l2_bytes * (record["method"]["cache"] == "write")
    if counted - others > _EXCESS_FACTOR * declared:
        message = (
            f"The GPU moved {format_bytes(counted)} to and from its memory, {counted / declared:.1f} times "
            f"the {format_bytes(declared)} that were declared. Look for strided or scattered access, data "
            "that is read twice and temporary arrays, or correct add_reads and add_writes."
        )
        record["warnings"].append({"code": "excess_traffic", "message": message})


def _figures(counts: Mapping[str, float], secs: float, peak_bytes_per_second: float | None) -> CountersRecord:
    def over(amount: float, whole: float | None) -> float:
        return amount / whole if whole else math.nan

    # An SM that had no work counts as idle for as long as the busiest had some.
    busy = over(counts["sm_cycles"], counts["busiest_sm_cycles"])
    l2_secs = over(counts["l2_cycles"], counts["l2_hz"])
    moved = counts["read"] + counts["written"]
    memories = (
        counts["l1"] * busy,
        over(counts["l2_sectors"] * l2_secs, secs),
        over(counts["l2"] * l2_secs - 100 * _PROFILERS_L2_SECS, secs),
        100 * over(over(moved, secs), peak_bytes_per_second),
    )
    # Without the DRAM's share, a call that the DRAM holds back would seem to have room.
    busiest = max(filter(math.isfinite, memories), default=math.nan) if math.isfinite(moved) else math.nan
    return {
        "dram_read_bytes": _known(counts["read"]),
        "dram_write_bytes": _known(counts["written"]),
        "l2_hit_percent": _percent(counts["hits"]),
        "achieved_occupancy_percent": _percent(counts["warps"]),
        "sm_throughput_percent": _percent(counts["sm"] * busy),
        "memory_throughput_percent": _percent(busiest),
    }


def _known(value: float) -> float | None:
    return max(value, 0.0) if math.isfinite(value) else None


def _percent(value: float) -> float | None:
    """A ratio's two counts may come from different passes, and so exceed 100."""
    return round(min(max(value, 0.0), 100.0), 2) if math.isfinite(value) else None
