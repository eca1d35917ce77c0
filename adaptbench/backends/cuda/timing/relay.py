"""Keeps the host's time out of a call that waits for the GPU, and so cannot be queued behind one gate."""

import ctypes
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import Enum, auto
from functools import cache
from statistics import median
from typing import Any

from adaptbench.backends.cuda.driver.api import check, driver
from adaptbench.backends.cuda.driver.events import elapsed_secs, new_event
from adaptbench.backends.cuda.timing.cupti import DriverCall, tracer
from adaptbench.backends.cuda.timing.resources import TimingResources

QUEUE_LAUNCHES = 1000  # The driver lets about this many wait in a stream, and then the next one waits too.
_LEG_LAUNCHES = QUEUE_LAUNCHES // 4  # A copy or a memset can take several places.
# Up to this size, a copy to or from the host is the bus's latency more than its bytes: a way to wait.
_SMALL_COPY_BYTES = 64 << 10
# With nothing on other streams, the context ends up to this long after the timed one, by chance.
_OTHER_STREAMS_SECS = 10e-6
_TRIALS = 5  # enough for a median to outvote two hiccups


class _Kind(Enum):
    WORK = auto()
    WAIT = auto()
    WORK_AND_WAIT = auto()
    COPY = auto()  # one of those three, by its arguments
    BEGIN_CAPTURE = auto()
    END_CAPTURE = auto()


# By the names of the driver's functions. The first match counts.
_KINDS = {
    r"cuMemcpy(HtoD|DtoH)?(Async)?(_|$)": _Kind.COPY,
    r"BeginCapture": _Kind.BEGIN_CAPTURE,
    r"EndCapture": _Kind.END_CAPTURE,
    r"Launch|Memcpy|^cuMemset|Async(_|$)|EventRecord|RecordEvent|StreamW|BatchMemOp": _Kind.WORK,
    r"Synchronize|(Event|Stream)Query|MemFree|MemUnmap|ArrayDestroy": _Kind.WAIT,
    r"MemAllocHost|MemHost(Alloc|Register|Unregister)": _Kind.WAIT,
    r"(Module|Library|Func)(Load|Unload)|ModuleGetFunction": _Kind.WAIT,
}


class Relay:
    """Times a call in legs, each behind a gate of its own.

    CUPTI reports the call's driver functions as they begin, on their own thread and before they take a lock.
    One that may wait ends the leg and opens its gate. The next one that queues work begins another.
    """

    def __init__(self, resources: TimingResources, stream: Any) -> None:
        self._resources, self._stream, self._gate = resources, stream, resources.relay_gate
        self._kinds = {n: kind for n, name in tracer().functions.items() if (kind := _kind_of(name))}
        self._pair_secs = median(resources.time_once(lambda: None, stream) for _ in range(_TRIALS))
        self._lock = threading.RLock()  # A call may launch from several threads, as autograd does.
        self._following = False
        self._reset(0.0)

    def listening(self) -> AbstractContextManager[None]:
        """Around any number of runs, since it takes longer than a short call."""
        return tracer().listening(self._kinds, self._hear)

    def run(self, call: Callable[[], None], record_stop: Callable[[], None], limit_secs: float) -> None:
        """The first leg is behind the ordinary gate, which must be closed."""
        self._reset(limit_secs)
        with self._gate.in_use():
            try:
                self._following = True
                call()
            finally:
                with self._lock:
                    self._following = False
            if not self._in_leg:
                self._begin_leg()
            record_stop()

    @property
    def expired(self) -> bool:
        """Whether any of the last call's gates gave up."""
        first = self._resources.gate
        return first.last_expired == first.ticket or self._gate.last_expired >= self._first_ticket

    @property
    def own_kernels(self) -> int:
        """How many of the last call's launches were ours."""
        return 2 * self._pauses

    def paused_secs(self) -> float:
        """The last call's time between its legs, and what their events have added to them."""
        secs = self._pauses * self._pair_secs
        for stream_done, all_done, resumed in self._resources.relay_events[: self._pauses]:
            elsewhere = elapsed_secs(stream_done, all_done) > _OTHER_STREAMS_SECS
            secs += elapsed_secs(all_done if elsewhere else stream_done, resumed)
        return secs

    def _reset(self, limit_secs: float) -> None:
        self._limit_secs, self._first_ticket = limit_secs, self._gate.ticket + 1
        self._pauses = self._queued = self._captures = 0
        self._in_leg, self._must_end = True, False
        self._launching: set[int] = set()  # threads whose work may not be in its stream yet

    def _hear(self, call: DriverCall) -> None:
        with self._lock:
            if not self._following:
                return
            self._following = False  # or our own calls to the driver would be heard
            try:
                if call.returning:
                    self._launching.discard(threading.get_ident())
                else:
                    self._before(call)
                if self._must_end and not self._launching:
                    self._end_leg()
            finally:
                self._following = True

    def _before(self, call: DriverCall) -> None:
        kind = self._kinds[call.function]
        # What goes into a graph does not run, and a gate on every stream would break the capture.
        self._captures += (kind is _Kind.BEGIN_CAPTURE) - (kind is _Kind.END_CAPTURE)
        if self._captures or kind is _Kind.END_CAPTURE:
            return
        if kind is _Kind.COPY:
            kind = _kind_of_copy(call)
        if kind is not _Kind.WAIT:
            if self._in_leg and self._queued >= _LEG_LAUNCHES and not self._launching:
                self._end_leg()
            if not self._in_leg:
                self._begin_leg()
            self._queued += 1
            self._launching.add(threading.get_ident())
        if kind is _Kind.WORK_AND_WAIT:
            self._release()
        if kind is not _Kind.WORK:
            self._must_end = self._in_leg

    def _end_leg(self) -> None:
        cu, events = driver(), self._resources.relay_events
        with self._in_context():
            if len(events) == self._pauses:
                events.append((new_event(), new_event(), new_event()))
            stream_done, all_done, _ = events[self._pauses]
            check(cu.cuEventRecord(stream_done, self._stream))
            # Work on another stream must end within its leg, or it would run unseen in the pause.
            check(cu.cuCtxRecordEvent(self._resources.context, all_done))
            check(cu.cuStreamWaitEvent(self._stream, all_done, 0))
            self._release()
            self._gate.pass_open(self._stream)  # which shows a trace where the leg ends
        self._in_leg = self._must_end = False

    def _begin_leg(self) -> None:
        cu, resumed = driver(), self._resources.relay_events[self._pauses][2]
        with self._in_context():
            # Once a gate has given up, the sample is lost, and the others need not wait.
            self._gate.close(self._stream, 0.0 if self.expired else self._limit_secs)
            check(cu.cuEventRecord(resumed, self._stream))
            check(cu.cuCtxWaitEvent(self._resources.context, resumed))
        self._pauses += 1
        self._in_leg, self._queued = True, 0

    def _release(self) -> None:
        self._resources.gate.release()
        self._gate.release()

    @contextmanager
    def _in_context(self) -> Iterator[None]:
        """The thread may be working on another GPU."""
        check(driver().cuCtxPushCurrent(self._resources.context))
        try:
            yield
        finally:
            driver().cuCtxPopCurrent()


@cache
def _kind_of(name: str) -> _Kind | None:
    return next((kind for pattern, kind in _KINDS.items() if re.search(pattern, name)), None)


def _kind_of_copy(call: DriverCall) -> _Kind:
    cu = driver()
    *ends, nbytes = (ctypes.c_uint64 * 3).from_address(call.arguments)
    found = [
        cu.cuPointerGetAttribute(cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, e) for e in ends
    ]
    pageable = any(code for code, _ in found)  # The driver knows nothing of such an address.
    if not pageable and all(where != cu.CUmemorytype.CU_MEMORYTYPE_HOST for _, where in found):
        return _Kind.WORK
    if nbytes <= _SMALL_COPY_BYTES:
        return _Kind.WAIT
    return _Kind.WORK_AND_WAIT if pageable or "Async" not in tracer().functions[call.function] else _Kind.WORK
