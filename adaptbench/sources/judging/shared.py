"""Memory that the referee makes and the contestant opens, on the host or on the GPU."""

import ctypes
import gc
import mmap
import os
import weakref
from typing import Any

import torch

from adaptbench.backends.cuda.driver.api import check, driver
from adaptbench.backends.cuda.driver.memory import DeviceArray, empty

_HANDLE_BYTES = 64
_CLOSE_ON_EXEC = 1  # MFD_CLOEXEC
_PAGE_BYTES = 2 << 20  # The driver shares whole pages, with whatever else lies in them.


class SharedMemory:
    """It lasts as long as any of its pieces."""

    def __init__(self, nbytes: int, on_gpu: bool, handle: bytes | None = None) -> None:
        """New memory, or that of another process's `handle`."""
        self.nbytes, self._on_gpu = nbytes, on_gpu
        self.handle = (self._on_the_gpu if on_gpu else self._on_the_host)(nbytes, handle)

    def piece(self, offset: int, nbytes: int) -> Any:
        """As a tensor of bytes with a storage of its own, like any argument's."""
        if not nbytes:
            return torch.empty(0, dtype=torch.uint8, device="cuda" if self._on_gpu else "cpu")
        if self._on_gpu:
            return torch.as_tensor(
                DeviceArray.at(self._address + offset, (nbytes,), "uint8", self), device="cuda"
            )
        return torch.frombuffer(self._mapped, dtype=torch.uint8, count=nbytes, offset=offset)

    def _on_the_host(self, nbytes: int, handle: bytes | None) -> bytes:
        descriptor = os.open(handle, os.O_RDWR) if handle else _file_in_memory()
        weakref.finalize(self, os.close, descriptor)
        if not handle:
            os.ftruncate(descriptor, nbytes)
        self._mapped = mmap.mmap(descriptor, nbytes)
        return f"/proc/{os.getpid()}/fd/{descriptor}".encode()

    def _on_the_gpu(self, nbytes: int, handle: bytes | None) -> bytes:
        cu = driver()
        if handle is None:
            self._memory = empty(-(-nbytes // _PAGE_BYTES) * _PAGE_BYTES, "uint8")
            self._address = self._memory.address
            made = check(cu.cuIpcGetMemHandle(self._address))
            return ctypes.string_at(made.getPtr(), _HANDLE_BYTES)
        theirs = cu.CUipcMemHandle()
        ctypes.memmove(theirs.getPtr(), handle, _HANDLE_BYTES)
        lazily = cu.CUipcMem_flags.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS
        self._address = int(check(cu.cuIpcOpenMemHandle(theirs, lazily)))
        weakref.finalize(self, cu.cuIpcCloseMemHandle, self._address).atexit = False
        return handle


def _file_in_memory() -> int:
    """conda-forge's Python is built for a glibc so old that it has no os.memfd_create."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"adaptbench", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class LatestMemory:
    """One block serves all the workloads that fit in it.

    The driver refuses to open a block where one that was freed is still open, and a candidate that has kept
    one of its arguments keeps its block open.
    """

    _memory: SharedMemory | None = None

    def with_room_for(self, nbytes: int, on_gpu: bool) -> SharedMemory:
        if self._memory and self._memory.nbytes >= nbytes:
            return self._memory
        return self._replaced(nbytes, on_gpu, None)

    def opened(self, nbytes: int, on_gpu: bool, handle: bytes) -> SharedMemory:
        if self._memory and (self._memory.nbytes, self._memory.handle) == (nbytes, handle):
            return self._memory
        return self._replaced(nbytes, on_gpu, handle)

    def _replaced(self, nbytes: int, on_gpu: bool, handle: bytes | None) -> SharedMemory:
        if self._memory:
            self._memory = None
            gc.collect()
        self._memory = SharedMemory(nbytes, on_gpu, handle)
        return self._memory
