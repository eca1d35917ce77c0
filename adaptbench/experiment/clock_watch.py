"""Watching that a clock lock holds. No call reads a lock back, and the power cap can override it."""

from typing import TYPE_CHECKING

from adaptbench.record.context_model import ClockLockRecord, ContextRecord
from adaptbench.record.model import ResultRecord

if TYPE_CHECKING:
    from adaptbench.backends.cuda.monitor.clock_lock import ClockLock

# About two of the clock's steps: the driver rounds, and the figure from the GPU is itself a measurement.
_TOLERANCE = 0.02


class ClockWatch:
    """Keeps `context["clock_lock"]`. A worker's slot is its GPU's position in the lock."""

    def __init__(self, lock: "ClockLock", context: ContextRecord) -> None:
        self._lock = lock
        self._seen: dict[int, list[float]] = {}  # by the specialization's index
        held = earlier["held"] if (earlier := context["clock_lock"]) else None
        self._record: ClockLockRecord = {"requested": lock.requested, "sm_clock_mhz": lock.mhz, "held": held}
        context["clock_lock"] = self._record

    def sample(self, slot: int, index: int) -> None:
        """Call this while the GPU is at work, since an idle one may drop its clock."""
        if mhz := self._lock.read(slot):
            self._seen.setdefault(index, []).append(mhz)

    def judge(self, entry: ResultRecord) -> None:
        """Warn in a finished entry if the clock strayed while it was measured."""
        seen = self._seen.pop(entry["index"], [])
        if entry.get("device") != "gpu":
            return
        if (telemetry := entry["telemetry"]) and (measured := telemetry["sm_clock_mhz"]):
            seen.append(measured["median"])
        if not seen:
            return
        wanted = self._lock.mhz
        worst = max(seen, key=lambda mhz: abs(mhz - wanted))
        held = abs(worst - wanted) <= _TOLERANCE * wanted
        self._record["held"] = held and self._record["held"] is not False
        if held:
            return
        advice = (
            f"The power or heat limit is the likely cause: try --lock-clocks {worst:.0f}."
            if worst < wanted
            else "Another program has probably changed or reset the lock: stop it and run again."
        )
        message = f"The clock was locked at {wanted} MHz but ran at {worst:.0f} MHz. {advice}"
        others = [warning for warning in entry["warnings"] if warning["code"] != "throttled"]
        entry["warnings"] = [*others, {"code": "throttled", "message": message}]
