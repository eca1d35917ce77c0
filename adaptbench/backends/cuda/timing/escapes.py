"""Finds work that outlasts the timed stream, on this GPU or another."""

import sys
from dataclasses import replace
from time import perf_counter
from typing import Any

from adaptbench.backends.cuda.driver.api import check, driver
from adaptbench.backends.cuda.driver.device import device_count, synchronize
from adaptbench.backends.cuda.driver.events import elapsed_secs
from adaptbench.backends.cuda.timing.sequence import Call, GateExpired, Sequence
from adaptbench.errors import MeasurementError
from adaptbench.record.warning import ResultWarning
from adaptbench.units import format_time

_BUSY_SECS = 5e-5
# Waiting for an idle context takes a few microseconds, more with every stream that exists, and up to this
# many times as long after the host has slept or done other work.
_COLD_HOST_FACTOR = 10
_IN_A_ROW = 2  # once may be a hiccup of the host
_MARKS_SECS = 0.05


class UntimedWorkDetector:
    """Call `look` when the timed stream is done: whatever must still be waited for was not timed."""

    def __init__(self, ordinal: int) -> None:
        self._ordinal = ordinal
        self._others = [other for other in range(device_count()) if other != ordinal]
        self._streaks: dict[int, int] = {}
        self._slow_waits: list[float] = []

    @property
    def doubtful_secs(self) -> float:
        """How long waits for this GPU keep taking, whether for work or for a slow host."""
        return min(self._slow_waits) if len(self._slow_waits) >= _IN_A_ROW else 0.0

    def forget(self) -> None:
        self._slow_waits.clear()
        self._streaks.pop(self._ordinal, None)

    def look(self, *, patient: bool = False) -> float | None:
        """The time by which other streams of this GPU keep running over. Another GPU's is an error."""
        secs = _wait_secs()
        self._slow_waits = [*self._slow_waits[-1:], secs] if secs > _BUSY_SECS else []
        here = self._judge(self._ordinal, secs, _IN_A_ROW * (2 if patient else 1))
        cu = driver()
        for other in self._others:
            handle = check(cu.cuDeviceGet(other))
            if check(cu.cuDevicePrimaryCtxGetState(handle))[1] and (late := self._waited_on(other, handle)):
                raise MeasurementError(
                    f"escaped_work: GPU {other} was still working {format_time(late)} after the timed stream "
                    f"on GPU {self._ordinal} had ended. Make GPU {other} the current device (--devices, or "
                    "torch.cuda.set_device), or make the timed stream wait for that work."
                )
        return here

    def _waited_on(self, ordinal: int, handle: Any) -> float | None:
        cu = driver()
        check(cu.cuCtxPushCurrent(check(cu.cuDevicePrimaryCtxRetain(handle))))
        try:
            return self._judge(ordinal, _wait_secs(), _IN_A_ROW)
        finally:
            cu.cuCtxPopCurrent()
            cu.cuDevicePrimaryCtxRelease(handle)

    def _judge(self, ordinal: int, secs: float, in_a_row: int) -> float | None:
        busy = secs > _BUSY_SECS and secs > _BUSY_SECS + _COLD_HOST_FACTOR * _idle_wait_secs()
        self._streaks[ordinal] = self._streaks.get(ordinal, 0) + 1 if busy else 0
        return secs if self._streaks[ordinal] >= in_a_row else None


def overrun_secs(
    sequence: Sequence, call: Call, reset: Call | None, empty: Call, limit_secs: float, least_secs: float
) -> float:
    """How much later than the timed stream the whole context ends, beyond what an empty kernel shows.

    Under `least_secs` it is only a bound, which saves timing the empty kernel again.
    """
    resources, whole = sequence.resources, replace(sequence, all_streams=True, relay=None)

    def tail_secs(work: Call, reset: Call | None) -> float:
        def marked() -> None:
            if sequence.gated:
                work()
            check(driver().cuEventRecord(resources.stream_done, sequence.stream))

        if sequence.gated:
            relay = sequence.relay if work is call else None
            replace(whole, relay=relay).time(marked, 1, limit_secs=limit_secs, reset=reset)
        else:
            if reset:
                reset()
                synchronize()
            work()
            # The two events still need a gate, or the host's time between them would pass for work.
            try:
                replace(whole, gated=True, clear=None).time(marked, 1, limit_secs=_MARKS_SECS)
            except GateExpired:
                return 0.0
        return elapsed_secs(resources.stream_done, resources.event_pairs[0][1])

    secs, shortest = tail_secs(call, reset), resources.shortest_tail_secs
    if shortest is not None and secs - shortest < least_secs:
        return secs - shortest
    usual = sorted(tail_secs(empty, None) for _ in range(3))[1]
    resources.shortest_tail_secs = usual if shortest is None else min(usual, shortest)
    return secs - usual


def _wait_secs() -> float:
    before = perf_counter()
    synchronize()
    return perf_counter() - before


def _idle_wait_secs() -> float:
    """Just after a wait. The least of a few, since another thread may still be launching."""
    return min(_wait_secs() for _ in range(3))


def comes_from_jax(returned: object) -> bool:
    """Whether this is one of its arrays, or a collection that begins with one."""
    array = getattr(sys.modules.get("jax"), "Array", None)
    if array is not None and isinstance(returned, tuple | list | dict):
        returned = next(iter(returned.values() if isinstance(returned, dict) else returned), None)
    return array is not None and isinstance(returned, array)


def _seen(secs: float) -> str:
    return f"Work on another stream ran {format_time(secs)} past the end of the timed one."


def timed_anyway(secs: float) -> ResultWarning:
    return ResultWarning(
        "escaped_work",
        f"{_seen(secs)} So all the GPU's streams were timed, which is less exact by some microseconds. "
        "Pass the stream that the callable uses as stream=, make the timed stream wait for it, or use "
        "--timer cupti.",
    )


def cannot_time(secs: float, why: str) -> MeasurementError:
    return MeasurementError(
        f"escaped_work: {_seen(secs)} {why} Pass the stream that the callable uses as stream=, or make the "
        "timed stream wait for it."
    )


def launched_later(secs: float) -> MeasurementError:
    return MeasurementError(
        f"escaped_work: {_seen(secs)} Events cannot time work that another thread launches after the "
        "callable has returned, as JAX does. For JAX, use --timer cupti and return the result from the "
        "callable. Otherwise make the callable wait until its thread has launched."
    )
