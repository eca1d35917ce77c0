"""The gate: a spinlock kernel that blocks a stream until the host has queued all that belongs together."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from adaptbench.backends.cuda.compile.kernel import own_launch
from adaptbench.backends.cuda.driver.api import check, driver

_RELEASED, _EXPIRED, _LAUNCH_NUMBER = range(3)
_MOST_KERNELS = 1 << 24  # a larger difference between two launch numbers is no count


def mapped_words(count: int) -> tuple[Any, int]:
    """Zeroed 64-bit words of host memory that kernels can reach, and their address for kernels."""
    cu = driver()
    host = int(check(cu.cuMemHostAlloc(8 * count, cu.CU_MEMHOSTALLOC_DEVICEMAP)))
    ctypes.memset(host, 0, 8 * count)
    return (ctypes.c_uint64 * count).from_address(host), int(check(cu.cuMemHostGetDevicePointer(host, 0)))


class Gate:
    def __init__(self, kernel: str = "gate") -> None:
        self.ticket = 0
        self._flags, address = mapped_words(3)
        self._launch = own_launch(kernel, address, 0, 0)
        self._ticket_slot, self._limit_slot = map(ctypes.c_uint64.from_buffer, self._launch.slots[1:])

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Around every `close`. At its end the gate is open, whatever was raised."""
        collecting = gc.isenabled()
        try:
            gc.disable()  # Anyone's garbage may hold GPU memory, and freeing that would wait for the gate.
            yield
        finally:
            self.release()
            if collecting:
                gc.enable()

    def close(self, stream: Any, limit_secs: float) -> None:
        """Block the stream until `release`, or for `limit_secs`."""
        self.ticket += 1
        self._ticket_slot.value, self._limit_slot.value = self.ticket, int(limit_secs * 1e9)
        self._launch.on(stream)

    def pass_open(self, stream: Any) -> None:
        """Launch a gate that is already released."""
        self._ticket_slot.value = 0
        self._launch.on(stream)

    def release(self) -> None:
        self._flags[_RELEASED] = self.ticket

    def kernels_since(self, stream: Any) -> int | None:
        """How many kernels were launched after the last gate, which must have ended.

        The context numbers its launches, on every stream, so this needs no profiler. A graph's are left out.
        """
        last = int(self._flags[_LAUNCH_NUMBER])
        self.pass_open(stream)
        check(driver().cuStreamSynchronize(stream))
        count = int(self._flags[_LAUNCH_NUMBER]) - last - 1
        return count if 0 <= count <= _MOST_KERNELS else None

    @property
    def last_expired(self) -> int:
        """The latest ticket whose gate reached its time limit."""
        return int(self._flags[_EXPIRED])
