"""A CUDA driver and an NVML at the edge of the bindings: they log calls and run streams in virtual time."""

import ctypes
import itertools
import sys
import time
from collections import defaultdict, deque
from functools import partial
from types import SimpleNamespace

from cuda.bindings import driver as real
from cuda.bindings import nvrtc  # noqa: F401 - it imports the driver, so it must come before the fake

OK = real.CUresult.CUDA_SUCCESS
EVENT_SECS = 2.5e-6
EMPTY_SECS = 0.8e-6
L2_BYTES = 1 << 20
PEAK_BYTES_PER_SECOND = 2e12
QUEUE_LIMIT = 1000
ATTRIBUTES = {
    "MEMORY_CLOCK_RATE": 2_000_000,
    "GLOBAL_MEMORY_BUS_WIDTH": 4000,
    "COMPUTE_CAPABILITY_MAJOR": 9,
    "MULTIPROCESSOR_COUNT": 4,
    "MAX_THREADS_PER_MULTIPROCESSOR": 2048,
    "L2_CACHE_SIZE": L2_BYTES,
    "CLOCK_RATE": 1_980_000,
}
KERNEL_SECS = {"empty": EMPTY_SECS, "sweep": 2e-4, "copy": 1.5e-4}


def _argument(params, index):
    return ctypes.c_uint64.from_address((ctypes.c_void_p * (index + 1)).from_address(params)[index]).value


def _word(address):
    return ctypes.c_uint64.from_address(address)


class FakeDriver:
    """Work waits in its stream until somebody synchronizes, and a gate still closed then gives up."""

    def __init__(self):
        self.log = []
        self.allocated = {}
        self.launch_blocking = False
        self.version = 13000
        self.CUDA_VERSION = 12080  # that of the bindings; these suit every driver
        self.clock_mhz = 1980
        self.longest_jump_ns = 64
        self.deepest_queue = 0
        self.other_gpu_busy_secs = None
        self.idle_wait_secs = 0.0
        self._queues = defaultdict(deque)
        self._now = defaultdict(float)
        self._stamps = {}
        self._recorded_on = {}
        self._handles = itertools.count(1000)
        self._host_memory = []
        self._capture = None
        self._on_other_gpu = False
        self._closed_at = {}
        self._launches = 0

    def __getattr__(self, name):
        if not name.startswith("cu"):
            return getattr(real, name)
        getattr(real, name)  # the real bindings must have it too
        if name in ("cuEventCreate", "cuStreamCreate", "cuModuleLoadData", "cuDevicePrimaryCtxRetain"):
            return lambda *_: (OK, next(self._handles))
        if name in (
            "cuInit",
            "cuGraphDestroy",
            "cuGraphExecDestroy",
            "cuDevicePrimaryCtxRelease",
            "cuMemsetD8",
        ):
            return lambda *_: (OK,)
        if name in ("cuCtxResetPersistingL2Cache", "cuProfilerStart", "cuProfilerStop", "cuMemcpyHtoD"):
            return lambda *_: (self.log.append(name), (OK,))[1]
        raise AttributeError(name)

    # What a test's callable does.

    def work(self, secs, stream=0, name="work"):
        self._launches += not self._capture
        self._enqueue(stream, name, secs)

    def gates_are_open(self):
        return all(_word(flags).value >= ticket for flags, ticket in self._closed_at)

    # The driver.

    def cuDriverGetVersion(self):
        return OK, self.version

    def cuDeviceGetCount(self):
        return OK, 1 if self.other_gpu_busy_secs is None else 2

    def cuDeviceGet(self, ordinal):
        return OK, ordinal

    def cuDeviceGetAttribute(self, which, device):
        return OK, ATTRIBUTES.get(which.name.removeprefix("CU_DEVICE_ATTRIBUTE_"), 0)

    def cuDeviceGetName(self, size, device):
        return OK, b"Fake GPU\0   "

    def cuDeviceGetUuid(self, device):
        return OK, SimpleNamespace(bytes=bytes([device + 1] * 16))

    def cuDeviceGetPCIBusId(self, size, device):
        return OK, b"0000:01:00.0\0"

    def cuDeviceTotalMem(self, device):
        return OK, 8 << 30

    def cuMemGetInfo(self):
        return OK, 8 << 30, 8 << 30

    def cuCtxGetCurrent(self):
        return OK, 1

    def cuCtxGetId(self, context):
        return OK, 1

    def cuCtxGetDevice(self):
        return OK, 0

    def cuDevicePrimaryCtxGetState(self, device):
        return OK, 0, 1

    def cuCtxPushCurrent(self, context):
        self._on_other_gpu = True
        return (OK,)

    def cuCtxPopCurrent(self):
        self._on_other_gpu = False
        return OK, 2

    def cuModuleGetFunction(self, module, symbol):
        return OK, symbol.decode().removeprefix("adaptbench_")

    def cuMemAlloc(self, nbytes):
        address = next(self._handles) << 32
        self.allocated[address] = nbytes
        return OK, address

    def cuMemFree(self, address):
        del self.allocated[address]
        return (OK,)

    def cuMemHostAlloc(self, nbytes, flags):
        self._host_memory.append(ctypes.create_string_buffer(nbytes))
        return OK, ctypes.addressof(self._host_memory[-1])

    def cuMemHostGetDevicePointer(self, host, flags):
        return OK, host

    def cuMemsetD8Async(self, address, value, nbytes, stream):
        return self._enqueue(stream, f"memset {nbytes >> 20} MiB", 1e-4)

    def cuLaunchKernel(self, name, gx, gy, gz, bx, by, bz, shared, stream, params, extra):
        self._launches += not self._capture
        if name == "gate":
            flags, ticket, limit_ns = (_argument(params, index) for index in range(3))
            self._closed_at[flags, ticket] = time.perf_counter()
            gate = partial(self._pass_gate, flags, ticket, limit_ns / 1e9, self._launches)
            return self._enqueue(stream, name, gate)
        if name in ("clock", "listen"):
            answer = self.clock_mhz * 1000 if name == "clock" else self.longest_jump_ns
            _word(_argument(params, 0)).value = answer
        return self._enqueue(stream, name, KERNEL_SECS.get(name, 1e-3))

    def cuEventRecord(self, event, stream):
        self._stamps.pop(event, None)
        self._recorded_on[event] = int(stream)
        return self._enqueue(stream, "event", lambda: self._stamp(event, int(stream)))

    def cuCtxRecordEvent(self, context, event):
        self.log.append("context event")
        self._stamps[event] = None
        return (OK,)

    def cuCtxWaitEvent(self, context, event):
        self.log.append("context wait")
        self._waited_for = event
        return (OK,)

    def cuEventSynchronize(self, event):
        if self._stamps.get(event, 0) is None:
            self._drain_behind(self._waited_for)
            self._stamps[event] = max(self._now.values()) + EVENT_SECS
            self._now.update(dict.fromkeys(self._now, self._stamps[event]))
        while event not in self._stamps:
            self._run_next(self._recorded_on[event])
        return (OK,)

    def cuEventElapsedTime(self, start, stop):
        return OK, (self._stamps[stop] - self._stamps[start]) * 1e3

    def cuStreamSynchronize(self, stream):
        while self._queues[int(stream)]:
            self._run_next(int(stream))
        return (OK,)

    def cuCtxSynchronize(self):
        if self._on_other_gpu:
            waited, self.other_gpu_busy_secs = self.other_gpu_busy_secs, 0.0
        else:
            waited = sum(op for queue in self._queues.values() for op in queue if not callable(op))
            for stream in list(self._queues):
                self.cuStreamSynchronize(stream)
            self._now = defaultdict(float, dict.fromkeys(self._now, max(self._now.values(), default=0)))
        if waited or self.idle_wait_secs:
            time.sleep(min(waited, 1e-3) + self.idle_wait_secs)
        return (OK,)

    def cuStreamBeginCapture(self, stream, mode):
        self._capture = (int(stream), [])
        return (OK,)

    def cuStreamEndCapture(self, stream):
        (_, nodes), self._capture = self._capture, None
        return OK, nodes

    def cuGraphInstantiate(self, graph, flags):
        return OK, sum(graph)

    def cuGraphLaunch(self, secs, stream):
        return self._enqueue(stream, "graph", secs)

    # The GPU.

    def _enqueue(self, stream, name, operation):
        if self._capture:
            if int(stream) != self._capture[0]:
                raise RuntimeError("operation would make the legacy stream depend on a capturing stream")
            self._capture[1].append(operation)
            return (OK,)
        self.log.append(name)
        queue = self._queues[int(stream)]
        queue.append(operation)
        self.deepest_queue = max(self.deepest_queue, len(queue))
        if self.launch_blocking or len(queue) > QUEUE_LIMIT:
            self.cuStreamSynchronize(stream)
        return (OK,)

    def _drain_behind(self, event):
        self.cuEventSynchronize(event)
        for stream in list(self._queues):
            self._now[stream] = max(self._now[stream], self._stamps[event])
            self.cuStreamSynchronize(stream)

    def _run_next(self, stream):
        operation = self._queues[stream].popleft()
        secs = operation() if callable(operation) else operation
        self._now[stream] += secs

    def _stamp(self, event, stream):
        self._stamps[event] = self._now[stream] + EVENT_SECS
        return EVENT_SECS

    def _pass_gate(self, flags, ticket, limit_secs, launch_number):
        _word(flags + 16).value = launch_number
        overrun = time.perf_counter() - self._closed_at.pop((flags, ticket)) - limit_secs
        if ticket and (_word(flags).value < ticket or overrun > 0):
            _word(flags + 8).value = ticket
            self.log.append("gate gave up")
        if ticket and overrun > 0:  # the start event was stamped that long before the host had caught up
            next(queue for queue in self._queues.values() if queue).insert(1, overrun)
        return 0.0


class FakeNvml:
    class NVMLError(Exception):
        pass

    def __init__(self):
        self.processes = [SimpleNamespace(pid=4242)]
        self.refuses = False
        self.asked_for = []

    def nvmlInit(self):
        pass

    def nvmlDeviceGetHandleByUUID(self, uuid):
        self.asked_for.append(uuid)
        return self._answer("handle")

    def nvmlDeviceGetTemperature(self, handle, sensor):
        return self._answer(35)

    def nvmlDeviceGetPowerUsage(self, handle):
        return self._answer(120_500)

    def nvmlDeviceGetCurrentClocksThrottleReasons(self, handle):
        return self._answer(1)

    def nvmlDeviceGetComputeRunningProcesses(self, handle):
        return self._answer(self.processes)

    def _answer(self, value):
        if self.refuses:
            raise self.NVMLError("Not Supported")
        return value


def forget_the_gpu():
    """Drop all that adaptbench keeps for the life of a process."""
    from adaptbench.backends.cuda.compile import kernel
    from adaptbench.backends.cuda.driver import api as driver
    from adaptbench.backends.cuda.driver import device
    from adaptbench.backends.cuda.monitor import card

    for cached in (driver.driver, device.device_at, kernel._module, card._card_of):
        cached.cache_clear()


def install(monkeypatch):
    fake = FakeDriver()
    fake.nvml = FakeNvml()
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", fake)
    monkeypatch.setitem(sys.modules, "pynvml", fake.nvml)
    for framework in ("torch", "cupy", "jax"):
        monkeypatch.delitem(sys.modules, framework, raising=False)
    forget_the_gpu()
    return fake
