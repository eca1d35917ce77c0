"""Locking the SM clock through NVML. A lock outlives its process, so every way out must reset it."""

import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pynvml

from adaptbench.errors import NoGpuError, UsageError
from adaptbench.spawn import spawn

_RELEASED = b"released"
_SETTLING_SECS = 0.25


class ClockLock:
    """Holds these GPUs at one clock while entered.

    A guardian process hears of each GPU before it is locked, and resets them all if this process ends
    without saying that it has done so itself, as after SIGKILL.
    """

    def __init__(self, uuids: Sequence[str], requested: str | int) -> None:
        self.requested = requested
        self._uuids = list(uuids)
        self._locked: list[str] = []
        try:
            pynvml.nvmlInit()
        except pynvml.NVMLError as error:
            raise NoGpuError(f"--lock-clocks needs NVML, which did not start: {error}.") from None
        try:
            self._handles = [pynvml.nvmlDeviceGetHandleByUUID(uuid) for uuid in uuids]
            # One clock for all, so that their results compare. `base` is only known once this is entered.
            self.mhz = min(_target_mhz(handle, requested) for handle in self._handles)
        except pynvml.NVMLError as error:
            raise UsageError(
                f"--lock-clocks {requested}: NVML cannot tell this GPU's clocks ({error}), as under MIG. "
                "Leave the flag out."
            ) from None

    def __enter__(self) -> "ClockLock":
        self._guardian = spawn(__name__, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        assert self._guardian.stdout
        try:
            if not self._guardian.stdout.readline():
                raise UsageError(
                    "--lock-clocks: the process that resets the clocks after a kill did not start."
                )
            if self.requested == "base":
                self.mhz = self._find_base_mhz()
            self._lock_all(self.mhz)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        # If this is interrupted, the guardian is never released, and finishes the job.
        _reset(self._locked)
        self._guardian.communicate(_RELEASED)

    def read(self, position: int) -> int | None:
        """The present SM clock of one of the GPUs, in MHz."""
        try:
            return int(pynvml.nvmlDeviceGetClockInfo(self._handles[position], pynvml.NVML_CLOCK_SM))
        except pynvml.NVMLError:
            return None

    def _lock_all(self, clock: int) -> None:
        assert self._guardian.stdin
        for uuid, handle in zip(self._uuids, self._handles, strict=True):
            is_new = uuid not in self._locked
            if is_new:
                self._guardian.stdin.write(f"{uuid}\n".encode())
                self._locked.append(uuid)
            try:
                pynvml.nvmlDeviceSetGpuLockedClocks(handle, clock, clock)
            except pynvml.NVMLError as error:
                if is_new:
                    self._locked.pop()
                raise UsageError(_refusal(uuid, error, self.requested)) from None

    def _find_base_mhz(self) -> int:
        """No query gives the base clock, but NVML locks to it by name, and then it can be read.

        The default application clock is no substitute: it is the highest on some cards, and absent on others.
        """
        self._lock_all(pynvml.NVML_CLOCK_LIMIT_ID_TDP)
        time.sleep(_SETTLING_SECS)
        readings = [self.read(position) or 0 for position in range(len(self._handles))]
        for uuid, handle, mhz in zip(self._uuids, self._handles, readings, strict=True):
            if mhz <= min(_steps_mhz(handle), default=0):  # an idle GPU may rest below its lock
                raise UsageError(f"--lock-clocks base: {uuid} does not show that clock. Give it in MHz.")
        return min(readings)


def main() -> None:
    """The guardian."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # Schedulers signal every process of a job.
        signal.signal(number, signal.SIG_IGN)
    pynvml.nvmlInit()
    with suppress(BrokenPipeError):
        print("ready")
    heard = sys.stdin.buffer.read().split()
    if _RELEASED not in heard:
        _reset([uuid.decode() for uuid in heard])


def _target_mhz(handle: Any, requested: str | int) -> int:
    highest = int(pynvml.nvmlDeviceGetMaxClockInfo(handle, pynvml.NVML_CLOCK_SM))
    if isinstance(requested, str):
        return highest
    steps = _steps_mhz(handle)
    lowest = min(steps, default=1)
    if not lowest <= requested <= highest:
        raise UsageError(f"--lock-clocks {requested} is outside this GPU's range, {lowest} to {highest} MHz.")
    return min(steps, key=lambda step: abs(step - requested), default=requested)


def _steps_mhz(handle: Any) -> list[int]:
    """The clocks that the GPU supports, where it tells."""
    try:
        memory_mhz = max(pynvml.nvmlDeviceGetSupportedMemoryClocks(handle), default=0)
        return list(pynvml.nvmlDeviceGetSupportedGraphicsClocks(handle, memory_mhz))
    except pynvml.NVMLError:
        return []


def _refusal(uuid: str, error: Any, requested: str | int) -> str:
    if error.value == pynvml.NVML_ERROR_NO_PERMISSION:
        return f"No permission to lock the clocks of {uuid}. Run as root, or leave out --lock-clocks."
    advice = "Give the clock in MHz, or leave out" if requested == "base" else "Leave out"
    return f"Cannot lock the clocks of {uuid}: {error}. {advice} --lock-clocks."


def _reset(uuids: Sequence[str]) -> None:
    stuck = []
    for uuid in uuids:
        try:
            pynvml.nvmlDeviceResetGpuLockedClocks(pynvml.nvmlDeviceGetHandleByUUID(uuid))
        except pynvml.NVMLError as error:
            stuck.append(f"The clocks of {uuid} are still locked ({error}). Run nvidia-smi -i {uuid} -rgc.")
    if stuck:
        print(*stuck, sep="\n", file=sys.stderr)
