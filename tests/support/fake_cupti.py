"""The CUPTI library's activity records, written in its own layout from what the fake driver runs."""

import ctypes
import struct
from contextlib import contextmanager

RECORD_BYTES = 112
KERNEL = 10
MODULE_IN_USE = 8
INVALID_PARAMETER, NOT_INITIALIZED = 1, 15
NO_KERNELS = ("event", "context event", "stream wait")
LAUNCH = {"registers": 40, "grid": (6, 2, 1), "block": (256, 1, 1), "shared": (1024, 2048)}
OURS = ("gate", "relay", "mark", "sweep", "empty", "clock", "listen")
FUNCTIONS = {
    17: "cuCtxSynchronize",
    119: "cuEventRecord",
    120: "cuEventQuery",
    126: "cuStreamSynchronize",
    305: "cuMemcpy",
    306: "cuMemcpyAsync",
    307: "cuLaunchKernel",
    517: "cuStreamBeginCapture",
    519: "cuStreamEndCapture",
}
NUMBERS = {name: number for number, name in FUNCTIONS.items()}


def _address(data):
    return ctypes.cast(data, ctypes.c_void_p).value


class FakeCupti:
    def __init__(self, streams):
        self.subscribed = False
        self.taken_by_another = False
        self._enabled, self._operations, self._names = set(), [], {}
        streams.finished = self._hear
        self.version, self._name = 130000, "/lib/libcupti.so.13"
        self.attached = False  # which slows every launch, until it is finalized
        self.local_bytes = {}  # by a kernel's name
        self.arguments = {}  # likewise: the bytes of each
        self.images = {}  # likewise: its cubin
        self.counts = {}  # by metric
        self.unknown_metrics = set()
        self.knows_the_chip = True
        self.hosts = {}  # whether each of the host's objects is still of use
        self.refuses_counters_with = 0
        self.counted = []  # the names of what ran in each pass of the counters
        self._counting, self._callback, self._watched = False, None, set()

    @contextmanager
    def launching(self, name):
        """A kernel's handle is its name."""
        values = [ctypes.create_string_buffer(value) for value in self.arguments.get(name, ())]
        places = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        words = ctypes.addressof(self._text(name)), *[0] * 5, ctypes.addressof(places)
        with self.calling("cuLaunchKernel", *words):
            if MODULE_IN_USE in self._watched and (image := self.images.get(name)):
                module = struct.pack("INP", hash(image) % 1000, len(image), _address(image))
                resource = struct.pack("16xP", _address(module))
                self._callback(None, 3, MODULE_IN_USE, _address(resource))
            yield

    @contextmanager
    def calling(self, function, *arguments):
        """Tell the subscriber as a function of the driver begins, and as it returns."""
        self._tell(NUMBERS[function], 0, arguments)
        yield
        self._tell(NUMBERS[function], 1, arguments)

    def _tell(self, number, site, arguments):
        if number in self._watched:
            packed = (ctypes.c_uint64 * 7)(*arguments)
            call = ctypes.create_string_buffer(
                struct.pack("i12xP8xP", site, ctypes.addressof(packed), packed[0])
            )
            self._callback(None, 1, number, ctypes.addressof(call))

    def _hear(self, operation):
        if self._counting and operation.name not in NO_KERNELS:
            self.counted[-1].append(operation.name)
        if KERNEL in self._enabled and operation.name not in NO_KERNELS:
            self._operations.append(operation)

    def cuptiSubscribe(self, subscriber, callback, _):
        if self.taken_by_another or self.subscribed:
            return 39
        self.subscribed = self.attached = True
        self._callback = callback
        return 0

    def cuptiEnableCallback(self, wanted, subscriber, domain, function):
        (self._watched.add if wanted else self._watched.discard)(function)

    def cuptiGetCallbackName(self, domain, number, name):
        name._obj.value = FUNCTIONS.get(number, "").encode()
        return int(number not in FUNCTIONS)

    def cuptiGetVersion(self, version):
        version._obj.value = self.version

    def cuptiFinalize(self):
        self.attached = False

    def cuptiGetResultString(self, code, text):
        text._obj.value = b"CUPTI_ERROR_UNKNOWN"

    def __getattr__(self, name):
        """The Range Profiler's functions, which each take a struct."""
        if not name.startswith(("cuptiProfiler", "cuptiRangeProfiler", "cuptiDevice")) or self.version < 24:
            raise AttributeError(name)
        return lambda reference: self._profile(name, reference._obj)

    def _profile(self, name, arguments):
        if not self.attached:
            return NOT_INITIALIZED
        if name.endswith("GetChipName"):
            arguments.field3 = b"GX100"
        if name.startswith("cuptiProfilerHost") and not self._host_takes(name, arguments):
            return INVALID_PARAMETER
        if name.endswith("PushRange"):
            self.counted.append([])
        if name.endswith(("PushRange", "PopRange")):
            self._counting = name.endswith("PushRange")
        if name.endswith("Stop"):
            arguments.field5 = len(self.counted) % 3 == 0
        if name.endswith("EvaluateToGpuValues"):
            metrics = (ctypes.c_char_p * arguments.field7).from_address(arguments.field6)
            values = (ctypes.c_double * arguments.field7).from_address(arguments.field8)
            values[:] = [self.counts.get(metric.decode(), float("nan")) for metric in metrics]
        return self.refuses_counters_with if name == "cuptiRangeProfilerEnable" else 0

    def _host_takes(self, name, arguments):
        """As in the real library, one unknown metric spoils the object."""
        if name.endswith("HostInitialize"):
            if self.knows_the_chip:
                arguments.field5 = max(self.hosts, default=0) + 1
                self.hosts[arguments.field5] = True
            return self.knows_the_chip
        if name.endswith("Deinitialize"):
            del self.hosts[arguments.field2]
            return True
        if name.endswith("AddMetrics"):
            metrics = (ctypes.c_char_p * arguments.field4).from_address(arguments.field3)
            self.hosts[arguments.field2] &= self.unknown_metrics.isdisjoint(map(bytes.decode, metrics))
        return self.hosts[arguments.field2]

    def cuptiUnsubscribe(self, _):
        self.subscribed = False

    def cuptiActivityRegisterCallbacks(self, requested, completed):
        self._requested, self._completed = requested, completed
        return 0

    def cuptiActivityEnable(self, kind):
        self._enabled.add(kind)
        return 0

    def cuptiActivityDisable(self, kind):
        self._enabled.discard(kind)

    def cuptiActivityFlushAll(self, flags):
        while self._operations:
            address, size = ctypes.c_void_p(), ctypes.c_size_t()
            self._requested(ctypes.byref(address), ctypes.byref(size), ctypes.byref(ctypes.c_size_t()))
            room = size.value // RECORD_BYTES
            batch, self._operations = self._operations[:room], self._operations[room:]
            for index, operation in enumerate(batch):
                self._write(address.value + index * RECORD_BYTES, operation)
            self._completed(None, 0, address, size.value, len(batch) * RECORD_BYTES)
        return 0

    def cuptiActivityGetNextRecord(self, address, filled, reference):
        record = reference._obj
        record.value = address.value if record.value is None else record.value + RECORD_BYTES
        return 0 if record.value < address.value + filled.value else 12

    def _write(self, at, operation):
        name = f"adaptbench_{operation.name}" if operation.name in OURS else operation.name
        ctypes.c_uint32.from_address(at).value = KERNEL
        (ctypes.c_uint64 * 2).from_address(at + 16)[:] = (
            round(operation.start * 1e9),
            round(operation.end * 1e9),
        )
        ctypes.c_uint32.from_address(at + 48).value = operation.stream
        ctypes.c_uint16.from_address(at + 6).value = LAUNCH["registers"]
        (ctypes.c_int32 * 8).from_address(at + 52)[:] = (*LAUNCH["grid"], *LAUNCH["block"], *LAUNCH["shared"])
        ctypes.c_void_p.from_address(at + 104).value = ctypes.addressof(self._text(name))

    def _text(self, name):
        return self._names.setdefault(name, ctypes.create_string_buffer(name.encode()))
