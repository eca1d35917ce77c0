"""CUPTI's activity records, through the library itself."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from adaptbench.backends.cuda.driver import libraries
from adaptbench.backends.cuda.driver.api import driver_version
from adaptbench.backends.cuda.driver.device import synchronize
from adaptbench.errors import MeasurementError, NoGpuError

_KERNEL = 10
TRANSFERS = {1: "[memcpy]", 2: "[memset]", 22: "[peer memcpy]"}
# Where every version of these records since CUDA 11 has its times, its stream and a kernel's name.
_TIMES_AT, _TRANSFER_STREAM_AT, _KERNEL_STREAM_AT, _NAME_AT = 16, 40, 48, 104
_MULTIPLE_SUBSCRIBERS = 39
_FLUSH_FORCED = 1
_BUFFER_BYTES = 1 << 20

_size_p = ctypes.POINTER(ctypes.c_size_t)
_Requested = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_void_p), _size_p, _size_p)
_Completed = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_void_p, *[ctypes.c_size_t] * 2)
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint32, ctypes.c_void_p)


class Activity(NamedTuple):
    start_ns: int
    end_ns: int
    name: str
    stream: int = 0


def find() -> Any:
    return libraries.load_toolkit("cupti")


def library() -> Any:
    if (found := find()) is None:
        extra = f"cupti-cu{min(driver_version()[0], 13)}"
        raise NoGpuError(f"--timer cupti needs the CUPTI library. Install adaptbench with its extra {extra}.")
    return found


class Tracer:
    """The process's one link to CUPTI, which may call back at any time, so it is never freed."""

    def __init__(self) -> None:
        self._cupti = library()
        self._users = 0
        self._subscriber = ctypes.c_void_p()
        self._activities: list[Activity] = []
        self._lent: dict[int, Any] = {}
        self._spare: list[Any] = []
        self._callbacks = _Requested(self._lend), _Completed(self._receive)
        self._no_callback = _Callback(lambda *_: None)

    @contextmanager
    def tracing(self) -> Iterator[None]:
        if not self._users:
            self._attach()
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            if not self._users:
                self._detach()

    def take(self) -> list[Activity]:
        """All that the GPU has done since the last call, in order."""
        synchronize()
        self._check(self._cupti.cuptiActivityFlushAll(_FLUSH_FORCED))
        activities, self._activities = self._activities, []
        return sorted(activities)

    def _attach(self) -> None:
        profiler = sys.modules.get("torch.autograd.profiler")
        code = _MULTIPLE_SUBSCRIBERS
        if not getattr(profiler, "_is_profiler_enabled", False):
            code = self._cupti.cuptiSubscribe(ctypes.byref(self._subscriber), self._no_callback, None)
        self._check(code)
        try:
            self._check(self._cupti.cuptiActivityRegisterCallbacks(*self._callbacks))
            for kind in (_KERNEL, *TRANSFERS):
                self._check(self._cupti.cuptiActivityEnable(kind))
        except BaseException:
            self._detach()
            raise

    def _detach(self) -> None:
        for kind in (_KERNEL, *TRANSFERS):
            self._cupti.cuptiActivityDisable(kind)
        self._cupti.cuptiActivityFlushAll(_FLUSH_FORCED)
        self._cupti.cuptiUnsubscribe(self._subscriber)
        self._activities.clear()

    def _check(self, code: int) -> None:
        if code == _MULTIPLE_SUBSCRIBERS:
            raise MeasurementError(
                "Another profiler holds CUPTI, which serves one at a time: torch.profiler, JAX's profiler, "
                "Nsight Systems or ncu. Once used, torch.profiler holds it until the process ends. Run "
                "without it, or use --timer events."
            )
        if code:
            text = ctypes.c_char_p()
            self._cupti.cuptiGetResultString(code, ctypes.byref(text))
            raise MeasurementError(
                f"CUPTI refused: {(text.value or b'').decode() or code}. Use --timer events."
            )

    def _lend(self, address: Any, size: Any, most_records: Any) -> None:
        buffer = self._spare.pop() if self._spare else (ctypes.c_uint64 * (_BUFFER_BYTES // 8))()
        self._lent[ctypes.addressof(buffer)] = buffer
        address[0], size[0], most_records[0] = ctypes.addressof(buffer), _BUFFER_BYTES, 0

    def _receive(self, context: int, stream: int, address: int, size: int, filled: int) -> None:
        record = ctypes.c_void_p()
        arguments = ctypes.c_void_p(address), ctypes.c_size_t(filled), ctypes.byref(record)
        while self._cupti.cuptiActivityGetNextRecord(*arguments) == 0 and (at := record.value):
            kind = ctypes.c_uint32.from_address(at).value
            if kind == _KERNEL or kind in TRANSFERS:
                start, end = (ctypes.c_uint64 * 2).from_address(at + _TIMES_AT)
                name = TRANSFERS.get(kind) or _readable(ctypes.c_char_p.from_address(at + _NAME_AT).value)
                stream_at = _KERNEL_STREAM_AT if kind == _KERNEL else _TRANSFER_STREAM_AT
                stream = ctypes.c_uint32.from_address(at + stream_at).value
                self._activities.append(Activity(start, end, name, stream))
        if address in self._lent:
            self._spare.append(self._lent.pop(address))


tracer = cache(Tracer)


@cache
def _readable(symbol: bytes | None) -> str:
    symbol = symbol or b"[unnamed kernel]"
    runtime = libraries.load("libstdc++.so.6") if symbol.startswith(b"_Z") else None
    if runtime:
        demangle = runtime["__cxa_demangle"]
        demangle.restype = ctypes.c_char_p  # never freed, but each name comes here once
        symbol = demangle(symbol, None, None, ctypes.byref(ctypes.c_int())) or symbol
    return symbol.decode(errors="replace")
