"""Locking the SM clock through NVML. A lock outlives its process, so every way out must reset it."""

import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pynvml

from adaptbench.errors import NoGpuError, UsageError
from adaptbench.spawn import spawn

_RELEASED = b"released"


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
            # One clock for all, so that their results compare.
            self.mhz = min(_target_mhz(handle, requested) for handle in self._handles)
        except pynvml.NVMLError as error:
            raise UsageError(
                f"--lock-clocks {requested}: NVML cannot tell this GPU's clocks ({error}). "
                + ("Leave the flag out." if isinstance(requested, int) else "Give the clock in MHz.")
            ) from None

    def __enter__(self) -> "ClockLock":
        self._guardian = spawn(__name__, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        assert self._guardian.stdin and self._guardian.stdout
        try:
            if not self._guardian.stdout.readline():
                raise UsageError(
                    "--lock-clocks: the process that resets the clocks after a kill did not start."
                )
            for uuid, handle in zip(self._uuids, self._handles, strict=True):
                self._guardian.stdin.write(f"{uuid}\n".encode())
                self._locked.append(uuid)
                try:
                    pynvml.nvmlDeviceSetGpuLockedClocks(handle, self.mhz, self.mhz)
                except pynvml.NVMLError as error:
                    self._locked.pop()
                    raise UsageError(_refusal(uuid, error)) from None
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
    if requested == "base":
        return int(pynvml.nvmlDeviceGetDefaultApplicationsClock(handle, pynvml.NVML_CLOCK_GRAPHICS))
    highest = int(pynvml.nvmlDeviceGetMaxClockInfo(handle, pynvml.NVML_CLOCK_SM))
    if isinstance(requested, str):
        return highest
    steps: list[int] = []
    with suppress(pynvml.NVMLError):
        memory_mhz = max(pynvml.nvmlDeviceGetSupportedMemoryClocks(handle), default=0)
        steps = list(pynvml.nvmlDeviceGetSupportedGraphicsClocks(handle, memory_mhz))
    lowest = min(steps, default=1)
    if not lowest <= requested <= highest:
        raise UsageError(f"--lock-clocks {requested} is outside this GPU's range, {lowest} to {highest} MHz.")
    return min(steps, key=lambda step: abs(step - requested), default=requested)


def _refusal(uuid: str, error: Any) -> str:
    if error.value == pynvml.NVML_ERROR_NO_PERMISSION:
        return f"No permission to lock the clocks of {uuid}. Run as root, or leave out --lock-clocks."
    return f"Cannot lock the clocks of {uuid}: {error}. Leave out --lock-clocks."


def _reset(uuids: Sequence[str]) -> None:
    stuck = []
    for uuid in uuids:
        try:
            pynvml.nvmlDeviceResetGpuLockedClocks(pynvml.nvmlDeviceGetHandleByUUID(uuid))
        except pynvml.NVMLError as error:
            stuck.append(f"The clocks of {uuid} are still locked ({error}). Run nvidia-smi -i {uuid} -rgc.")
    if stuck:
        print(*stuck, sep="\n", file=sys.stderr)
