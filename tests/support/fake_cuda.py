"""A CUDA driver and an NVML at the edge of the bindings: they log calls and run streams in virtual time."""

import ctypes
import itertools
import sys
from functools import partial
from types import SimpleNamespace

from cuda.bindings import driver as real
from cuda.bindings import nvrtc  # noqa: F401 - it imports the driver, so it must come before the fake

from adaptbench.backends.host import HostTimer
from tests.support.fake_cupti import FakeCupti
from tests.support.fake_streams import Streams, word

OK = real.CUresult.CUDA_SUCCESS
EVENT_SECS = 2.5e-6
EMPTY_SECS = 0.8e-6
L2_BYTES = 1 << 20
PEAK_BYTES_PER_SECOND = 2e12
HOST_SECS = 1e-6  # for the host to queue anything
CONTEXT_EVENT_HOST_SECS = 10e-6
ATTRIBUTES = {
    "MEMORY_CLOCK_RATE": 2_000_000,
    "GLOBAL_MEMORY_BUS_WIDTH": 4000,
    "COMPUTE_CAPABILITY_MAJOR": 9,
    "MULTIPROCESSOR_COUNT": 4,
    "MAX_THREADS_PER_MULTIPROCESSOR": 2048,
    "MAX_BLOCKS_PER_MULTIPROCESSOR": 32,
    "MAX_REGISTERS_PER_MULTIPROCESSOR": 65536,
    "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": 228 << 10,
    "RESERVED_SHARED_MEMORY_PER_BLOCK": 1024,
    "L2_CACHE_SIZE": L2_BYTES,
    "CLOCK_RATE": 1_980_000,
}
MEMORY_TYPES = {
    "device": (OK, 2),
    "pinned": (OK, 1),
    "pageable": (real.CUresult.CUDA_ERROR_INVALID_VALUE, None),
}
KERNEL_SECS = {"mark": EMPTY_SECS, "clock": 1e-5, "sweep": 2e-4, "copy": 1.5e-4, "check": 1e-5}


def _argument(params, index):
    return ctypes.c_uint64.from_address((ctypes.c_void_p * (index + 1)).from_address(params)[index]).value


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
        self.other_gpu_busy_secs = None
        self.idle_wait_secs = 0.0
        self.memory_bytes = 8 << 30
        self.empty_secs = EMPTY_SECS
        self.every_fourth_secs = 0.0  # what work takes longer when it is every fourth launch
        self.late_stop_secs = 0.0  # and an event, after every fourth launch that is not a gate's first
        self._gate_launch = 0
        self.streams = Streams()
        self.cupti = FakeCupti(self.streams)
        self.sleep, self.gates_are_open = self.streams.sleep, self.streams.gates_are_open
        self._events = {}
        self._handles = itertools.count(1000)
        self._host_memory = []
        self._capture = None
        self._on_other_gpu = False
        self._launches = 0
        self._dirty_secs = 0.0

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
            "cuMemcpyDtoH",
        ):
            return lambda *_: (OK,)
        if name in ("cuCtxResetPersistingL2Cache", "cuProfilerStart", "cuProfilerStop", "cuMemcpyHtoD"):
            return lambda *_: (self.log.append(name), (OK,))[1]
        raise AttributeError(name)

    # What a test's callable does.

    def work(self, secs, stream=0, name="work", dirty_secs=0.0):
        """Launch a kernel, whose writes make the next sweep `dirty_secs` longer."""
        with self.cupti.launching(name):
            self._work(secs, stream, name, dirty_secs)

    def _work(self, secs, stream, name, dirty_secs):
        self._launches += not self._capture
        self._dirty_secs = max(self._dirty_secs, dirty_secs)
        self._enqueue(stream, name, secs + self.every_fourth_secs * (self._launches % 4 == 0))

    def copy(self, secs, nbytes, to, function="cuMemcpyAsync"):
        """From the GPU to "device", "pinned" or "pageable" memory."""
        with self.cupti.calling(function, list(MEMORY_TYPES).index(to), 0, nbytes):
            self._enqueue(0, "memcpy", secs)
            if to == "pageable" or (to, function) == ("pinned", "cuMemcpy"):
                self.poll_memory()

    def poll_memory(self):
        """Wait for the default stream, with no call to the driver."""
        self.streams.wait(self.streams.last.get(0))

    # The driver.

    def cuDriverGetVersion(self):
        return OK, self.version

    def cuDeviceGetCount(self):
        return OK, 1 if self.other_gpu_busy_secs is None else 2

    def cuDeviceGet(self, ordinal):
        return OK, ordinal

    def cuDeviceGetAttribute(self, which, device):
        return OK, ATTRIBUTES.get(which.name.removeprefix("CU_DEVICE_ATTRIBUTE_"), 0)

    def cuFuncGetAttribute(self, which, function):
        return real.CUresult.CUDA_ERROR_INVALID_HANDLE, None  # as for the runtime's kernels

    def cuKernelGetAttribute(self, which, kernel, device):
        return OK, self.cupti.local_bytes.get(ctypes.string_at(kernel).decode(), 0)

    def cuFuncGetParamInfo(self, function, place):
        return real.CUresult.CUDA_ERROR_INVALID_HANDLE, None, None

    def cuKernelGetParamInfo(self, kernel, place):
        values = self.cupti.arguments.get(ctypes.string_at(kernel).decode(), ())
        if place >= len(values):
            return real.CUresult.CUDA_ERROR_INVALID_VALUE, None, None
        return OK, 0, len(values[place])

    def cuDeviceGetName(self, size, device):
        return OK, b"Fake GPU\0   "

    def cuDeviceGetUuid(self, device):
        return OK, SimpleNamespace(bytes=bytes([device + 1] * 16))

    def cuDeviceGetPCIBusId(self, size, device):
        return OK, b"0000:01:00.0\0"

    def cuDeviceTotalMem(self, device):
        return OK, 8 << 30

    def cuMemGetInfo(self):
        return OK, self.memory_bytes - sum(self.allocated.values()), self.memory_bytes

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
        if nbytes > self.cuMemGetInfo()[1]:
            return real.CUresult.CUDA_ERROR_OUT_OF_MEMORY, 0
        address = next(self._handles) << 32
        self.allocated[address] = nbytes
        return OK, address

    def cuMemFree(self, address):
        del self.allocated[address]
        return (OK,)

    def cuPointerGetAttribute(self, which, address):
        if which.name.endswith("DEVICE_ORDINAL"):
            return OK, 0
        return dict(enumerate(MEMORY_TYPES.values())).get(address, MEMORY_TYPES["pageable"])

    def cuMemHostAlloc(self, nbytes, flags):
        self._host_memory.append(ctypes.create_string_buffer(nbytes))
        return OK, ctypes.addressof(self._host_memory[-1])

    def cuMemHostGetDevicePointer(self, host, flags):
        return OK, host

    def cuMemsetD8Async(self, address, value, nbytes, stream):
        return self._enqueue(stream, f"memset {nbytes >> 20} MiB", 1e-4)

    def cuLaunchKernel(self, name, gx, gy, gz, bx, by, bz, shared, stream, params, extra):
        self._launches += not self._capture
        secs = self.empty_secs if name == "empty" else KERNEL_SECS.get(name, 1e-3)
        if name in ("gate", "relay"):
            flags, ticket, limit_ns = (_argument(params, index) for index in range(3))
            self._gate_launch = self._launches
            if ticket:
                self.streams.close_gate(flags, ticket)
            secs = partial(self._pass_gate, flags, ticket, limit_ns / 1e9, self._launches)
        if name in ("clock", "listen"):
            answer = self.clock_mhz * 1000 if name == "clock" else self.longest_jump_ns
            word(_argument(params, 0)).value = answer
        if name == "sweep":
            secs, self._dirty_secs = secs + self._dirty_secs, 0.0
        return self._enqueue(stream, name, secs)

    def cuEventRecord(self, event, stream):
        late = self._launches % 4 == 0 and self._launches - self._gate_launch > 1
        with self.cupti.calling("cuEventRecord"):
            self._enqueue(stream, "event", EVENT_SECS + late * self.late_stop_secs)
        self._events[event] = self.streams.last[int(stream)]
        return (OK,)

    def cuCtxSetCurrent(self, context):
        return (OK,)

    def cuCtxRecordEvent(self, context, event):
        self.log.append("context event")
        with self.streams.lock:
            self.sleep(CONTEXT_EVENT_HOST_SECS)
            everything = list(self.streams.last.values())
            self._events[event] = self.streams.add("context event", None, EVENT_SECS, everything)
        return (OK,)

    def cuCtxWaitEvent(self, context, event):
        self.log.append("context wait")
        self.streams.barrier = self._events[event]
        return (OK,)

    def cuStreamWaitEvent(self, stream, event, flags):
        self.streams.add("stream wait", int(stream), 0.0, [self._events[event]])
        return (OK,)

    def cuEventSynchronize(self, event):
        self.streams.wait(self._events[event])
        return (OK,)

    def cuEventElapsedTime(self, start, stop):
        return OK, (self._events[stop].end - self._events[start].end) * 1e3

    def cuStreamSynchronize(self, stream):
        with self.cupti.calling("cuStreamSynchronize"):
            self.streams.wait(self.streams.last.get(int(stream)))
        return (OK,)

    def cuCtxSynchronize(self):
        if self._on_other_gpu:
            self.sleep(self.other_gpu_busy_secs)
            self.other_gpu_busy_secs = 0.0
        else:
            with self.cupti.calling("cuCtxSynchronize"):
                self.streams.wait(*self.streams.last.values())
        self.sleep(self.idle_wait_secs)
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
        self.sleep(HOST_SECS)
        self.streams.add(name, int(stream), operation)
        if self.launch_blocking:
            self.cuStreamSynchronize(stream)
        return (OK,)

    def _pass_gate(self, flags, ticket, limit_secs, launch_number, start):
        word(flags + 16).value = launch_number
        end = max(self.streams.released_at(flags, ticket), start)
        if end > start + limit_secs:
            word(flags + 8).value, end = ticket, start + limit_secs
            self.log.append("gate gave up")
        return end


class FakeNvml:
    class NVMLError(Exception):
        pass

    def __init__(self):
        self.processes = [SimpleNamespace(pid=4242)]
        self.refuses = False
        self.reasons = 1
        self.power_limit_watts = 700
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
        return self._answer(self.reasons)

    def nvmlDeviceGetEnforcedPowerLimit(self, handle):
        return self._answer(1000 * self.power_limit_watts)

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
    from adaptbench.backends.cuda.timing import cupti
    from adaptbench.checking import on_gpu

    for cached in (
        driver.driver,
        device.device_at,
        kernel._module,
        card._card_of,
        cupti.tracer,
        on_gpu._kernel_of,
    ):
        cached.cache_clear()


def install(monkeypatch):
    fake = FakeDriver()
    fake.nvml = FakeNvml()
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", fake)
    monkeypatch.setitem(sys.modules, "pynvml", fake.nvml)
    for framework in ("torch", "cupy", "jax"):
        monkeypatch.delitem(sys.modules, framework, raising=False)
    timing = "adaptbench.backends.cuda.timing"
    for module in ("escapes", "launcher", "sequence"):
        monkeypatch.setattr(f"{timing}.{module}.perf_counter", fake.streams.now)
    monkeypatch.setattr(f"{timing}.cupti._load", lambda: fake.cupti)
    earlier = set(sys._current_frames())  # Other tests' threads would keep CUPTI from leaving.
    monkeypatch.setattr(
        f"{timing}.other_threads._current_frames",
        lambda: {ident: frame for ident, frame in sys._current_frames().items() if ident not in earlier},
    )
    monkeypatch.setattr("adaptbench.engine.protocols.WallClock.now", lambda _: fake.streams.now())
    monkeypatch.setattr("adaptbench.engine.protocols.WallClock.sleep", lambda _, secs: fake.sleep(secs))
    host_batch = HostTimer.batch

    def passing_time(timer, launches):
        batch = host_batch(timer, launches)
        fake.sleep(batch.total_secs)
        return batch

    monkeypatch.setattr(HostTimer, "batch", passing_time)
    forget_the_gpu()
    return fake
