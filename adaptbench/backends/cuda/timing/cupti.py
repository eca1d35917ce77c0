"""CUPTI's activity records and its reports of calls to the driver, through the library itself."""

import ctypes
import struct
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from typing import Any, NamedTuple

from adaptbench.backends.cuda.driver import libraries
from adaptbench.backends.cuda.driver.api import driver, driver_version
from adaptbench.backends.cuda.driver.device import synchronize
from adaptbench.backends.cuda.timing import other_threads
from adaptbench.errors import MeasurementError, NoGpuError

_NEWEST_KNOWN = 13  # A later major version may lay out its records otherwise, and we read them by offset.
_KERNEL = 10
TRANSFERS = {1: "[memcpy]", 2: "[memset]", 22: "[peer memcpy]"}
# Where every version of these records since CUDA 11 has its times, its stream and a kernel's name.
_TIMES_AT, _TRANSFER_STREAM_AT, _KERNEL_STREAM_AT, _NAME_AT = 16, 40, 48, 104
_LAUNCH = struct.Struct("6xH44x3i3i2i")  # and its registers, grid, block, static and dynamic shared memory
_ORDER_AT = {_KERNEL: 92, 1: 44, 2: 44, 22: 60}  # by a record's kind: the number of its call to the driver
_MOVED_BYTES_AT = 8  # in a transfer's record
_DRIVER_CALLS, _RESOURCES = 1, 3  # two domains of callbacks
_ON_EXIT, _ARGUMENTS_AT, _SYMBOL_AT = 1, 16, 32
# While it keeps records, CUPTI reports each launch's module, though that was loaded long before.
_MODULE_IN_USE, _MODULE_AT = 8, 16
_MODULE = struct.Struct("INP")  # its number, and its image's size and address
_MOST_FUNCTIONS = 2048  # CUDA 13 numbers about 800
_LEAVES_SAFELY = 24  # CUDA 12.6. Older versions crash on coming back to a process that has graphs.
# Each time that it leaves, CUPTI keeps about 0.6 MiB of device memory, however it was set up.
_MOST_DEPARTURES = 64
# Our own kernels mark where a call's activity begins and ends.
_OPENING, _CLOSING = "adaptbench_gate", "adaptbench_mark"
_MULTIPLE_SUBSCRIBERS = 39
_FLUSH_FORCED = 1
_BUFFER_BYTES = 1 << 20

_size_p = ctypes.POINTER(ctypes.c_size_t)
_Requested = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_void_p), _size_p, _size_p)
_Completed = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_void_p, *[ctypes.c_size_t] * 2)
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint32, ctypes.c_void_p)


class Launch(NamedTuple):
    registers: int
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_bytes: int


class Activity(NamedTuple):
    start_ns: int
    end_ns: int
    name: str
    stream: int = 0
    launch: Launch | None = None  # of a kernel, while inspecting
    moved_bytes: int = 0  # of a transfer
    order: int = 0  # in which the host launched it


class DriverCall(NamedTuple):
    function: int
    returning: bool
    details: int  # CUPTI's struct, which lasts only while it is being reported

    @property
    def arguments(self) -> int:
        return ctypes.c_void_p.from_address(self.details + _ARGUMENTS_AT).value or 0

    @property
    def symbol(self) -> bytes:
        """Of the kernel that it launches."""
        return ctypes.c_char_p.from_address(self.details + _SYMBOL_AT).value or b""


def _load() -> Any:
    return libraries.load_toolkit("cupti")


def find() -> Any:
    """None where there is none that we can read."""
    found = _load()
    return None if _major(found) > _NEWEST_KNOWN else found


def _major(found: Any) -> int:
    """From its file's name, so that an unknown library is never called."""
    return int(found._name.rpartition(".")[2]) if found else 0


def why_refused() -> str | None:
    if (major := _major(_load())) <= _NEWEST_KNOWN:
        return None
    return f"The CUPTI of CUDA {major} is newer than this adaptbench can read."


def library() -> Any:
    if (found := find()) is None:
        raise NoGpuError(f"--timer cupti needs the CUPTI library. {how_to_install()}")
    return found


def may_be_in_use() -> bool:
    """cupti-python can trace without subscribing, so CUPTI itself would not refuse us."""
    return "cupti" in sys.modules


def how_to_install() -> str:
    extra = f"its extra cupti-cu{min(driver_version()[0], _NEWEST_KNOWN)}"
    if why := why_refused():
        return f"{why} Update adaptbench, or install {extra}."
    return f"Install adaptbench with {extra}."


def result_name(cupti: Any, code: int) -> str:
    text = ctypes.c_char_p()
    cupti.cuptiGetResultString(code, ctypes.byref(text))
    return (text.value or b"").decode() or str(code)


class Tracer:
    """The process's one link to CUPTI, which may call back at any time, so it is never freed."""

    def __init__(self) -> None:
        self._cupti = library()
        self._users = self._tracers = 0
        self._subscriber = ctypes.c_void_p()
        self._activities: list[Activity] = []
        self._lent: dict[int, Any] = {}
        self._spare: list[Any] = []
        self._callbacks = _Requested(self._lend), _Completed(self._receive)
        self._on_call = _Callback(self._report)
        self._listener: Callable[[DriverCall], None] | None = None
        self._see_module: Callable[[int, int, int], None] | None = None  # while inspecting
        self.departures = 0

    @cached_property
    def functions(self) -> dict[int, str]:
        """The names of the driver's functions, by CUPTI's numbers for them."""
        name, get = ctypes.c_char_p(), self._cupti.cuptiGetCallbackName
        known = (n for n in range(_MOST_FUNCTIONS) if not get(_DRIVER_CALLS, n, ctypes.byref(name)))
        return {number: (name.value or b"").decode() for number in known}

    @contextmanager
    def subscribed(self) -> Iterator[None]:
        """Be CUPTI's one subscriber. That alone changes no time on the GPU."""
        if not self._users:
            self._subscribe()
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            if not self._users:
                self._cupti.cuptiUnsubscribe(self._subscriber)

    @contextmanager
    def tracing(self, stay: bool = True) -> Iterator[None]:
        """If CUPTI is to `stay`, later launches cost 1 µs more."""
        with ExitStack() as leaving, self.subscribed():
            if not stay:
                leaving.callback(self._leave)
            self._tracers += 1
            try:
                if self._tracers == 1:
                    self._start_records()
                yield
            finally:
                self._tracers -= 1
                if not self._tracers:
                    self._stop_records()

    @contextmanager
    def listening(self, functions: Collection[int], listener: Callable[[DriverCall], None]) -> Iterator[None]:
        """Report these functions as they begin and as they return, on the thread that calls them."""
        with self.subscribed(), _raising_from_callbacks():
            try:
                self._listener = listener
                for function in functions:
                    self._cupti.cuptiEnableCallback(1, self._subscriber, _DRIVER_CALLS, function)
                yield
            finally:
                self._listener = None
                for function in functions:
                    self._cupti.cuptiEnableCallback(0, self._subscriber, _DRIVER_CALLS, function)

    @contextmanager
    def inspecting(
        self,
        launchers: Collection[int],
        see_launch: Callable[[DriverCall], None],
        see_module: Callable[[int, int, int], None],
        stay: bool,
    ) -> Iterator[None]:
        """Trace how kernels are launched too."""
        with self.tracing(stay), self.listening(launchers, see_launch):
            try:
                self._see_module = see_module
                self._cupti.cuptiEnableCallback(1, self._subscriber, _RESOURCES, _MODULE_IN_USE)
                yield
            finally:
                self._see_module = None
                self._cupti.cuptiEnableCallback(0, self._subscriber, _RESOURCES, _MODULE_IN_USE)

    def take(self) -> list[Activity]:
        """All that the GPU has done since the last call, in order."""
        synchronize()
        self._check(self._cupti.cuptiActivityFlushAll(_FLUSH_FORCED))
        activities, self._activities = self._activities, []
        return sorted(activities, key=lambda activity: activity.start_ns)

    def _subscribe(self) -> None:
        profiler = sys.modules.get("torch.autograd.profiler")
        code = _MULTIPLE_SUBSCRIBERS
        if not getattr(profiler, "_is_profiler_enabled", False):
            code = self._cupti.cuptiSubscribe(ctypes.byref(self._subscriber), self._on_call, None)
        self._check(code)

    def _start_records(self) -> None:
        self._check(self._cupti.cuptiActivityRegisterCallbacks(*self._callbacks))
        for kind in (_KERNEL, *TRANSFERS):
            self._check(self._cupti.cuptiActivityEnable(kind))

    def _stop_records(self) -> None:
        for kind in (_KERNEL, *TRANSFERS):
            self._cupti.cuptiActivityDisable(kind)
        self._cupti.cuptiActivityFlushAll(_FLUSH_FORCED)
        self._activities.clear()

    def _leave(self) -> None:
        version = ctypes.c_uint32()
        self._cupti.cuptiGetVersion(ctypes.byref(version))
        # Nothing may be launched while it leaves, and we cannot hold another thread back.
        if self._users or version.value < _LEAVES_SAFELY or other_threads.may_launch():
            return
        if not driver().cuCtxSynchronize()[0]:
            self._cupti.cuptiFinalize()
            self.departures += 1

    def _check(self, code: int) -> None:
        if code == _MULTIPLE_SUBSCRIBERS:
            raise MeasurementError(
                "Another profiler holds CUPTI, which serves one at a time: torch.profiler, JAX's profiler, "
                "Nsight Systems or ncu. Once used, torch.profiler holds it until the process ends. Run "
                "without it, or use --timer events."
            )
        if code:
            raise MeasurementError(f"CUPTI refused: {result_name(self._cupti, code)}. Use --timer events.")

    def _report(self, _: int, domain: int, function: int, details: int) -> None:
        if domain == _DRIVER_CALLS and (listener := self._listener):
            listener(DriverCall(function, ctypes.c_int.from_address(details).value == _ON_EXIT, details))
        elif domain == _RESOURCES and (see_module := self._see_module):
            module = ctypes.c_void_p.from_address(details + _MODULE_AT)
            see_module(*_MODULE.unpack(ctypes.string_at(module, _MODULE.size)))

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
                name = TRANSFERS.get(kind) or readable(ctypes.c_char_p.from_address(at + _NAME_AT).value)
                stream_at = _KERNEL_STREAM_AT if kind == _KERNEL else _TRANSFER_STREAM_AT
                stream = ctypes.c_uint32.from_address(at + stream_at).value
                launch = _launch_at(at) if self._see_module and kind == _KERNEL else None
                moved = ctypes.c_uint64.from_address(at + _MOVED_BYTES_AT).value if kind in TRANSFERS else 0
                order = ctypes.c_uint32.from_address(at + _ORDER_AT[kind]).value
                self._activities.append(Activity(start, end, name, stream, launch, moved, order))
        if address in self._lent:
            self._spare.append(self._lent.pop(address))


tracer = cache(Tracer)


def has_kept_much() -> bool:
    """Whether CUPTI holds so much device memory that this process should make way for a new one."""
    return bool(tracer.cache_info().currsize) and tracer().departures >= _MOST_DEPARTURES


def parted_at_marks(activities: list[Activity]) -> list[list[Activity]]:
    """What the host launched after each mark, on whatever stream."""
    parts: list[list[Activity]] = [[]]
    for activity in sorted(activities, key=lambda activity: activity.order):
        if activity.name == _CLOSING:
            parts.append([])
        else:
            parts[-1].append(activity)
    return parts[1:]


def between_marks(activities: list[Activity]) -> Iterator[list[Activity]]:
    """Each call's own activities."""
    call: list[Activity] | None = None
    for activity in activities:
        if activity.name == _OPENING:
            call = []
        elif call is not None and activity.name == _CLOSING:
            yield call
            call = None
        elif call is not None:
            call.append(activity)


@contextmanager
def _raising_from_callbacks() -> Iterator[None]:
    """ctypes drops what a callback raises. Ctrl-C can come as one begins, before any `try` of its own."""
    usual_hook = sys.unraisablehook
    raised: list[BaseException] = []

    def keep(dropped: Any) -> None:
        if "ctypes callback" in (dropped.err_msg or ""):
            raised.append(dropped.exc_value or dropped.exc_type())
        else:
            usual_hook(dropped)

    try:
        sys.unraisablehook = keep
        yield
    finally:
        sys.unraisablehook = usual_hook
        if raised:
            raise raised[0]


def _launch_at(address: int) -> Launch:
    registers, *sizes, static, dynamic = _LAUNCH.unpack(ctypes.string_at(address, _LAUNCH.size))
    return Launch(registers, tuple(sizes[:3]), tuple(sizes[3:]), static + dynamic)


_cpp_runtime = cache(lambda: libraries.load("libstdc++.so.6"))


@cache
def readable(symbol: bytes | None) -> str:
    symbol = symbol or b"[unnamed kernel]"
    runtime = _cpp_runtime() if symbol.startswith(b"_Z") else None
    if runtime:
        demangle = runtime["__cxa_demangle"]
        demangle.restype = ctypes.c_char_p  # never freed, but each name comes here once
        symbol = demangle(symbol, None, None, ctypes.byref(ctypes.c_int())) or symbol
    return symbol.decode(errors="replace")
