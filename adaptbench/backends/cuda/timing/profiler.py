"""One clean launch for ncu or Nsight Systems to see."""

from typing import Any

from adaptbench.backends.cuda.driver import libraries
from adaptbench.backends.cuda.driver.api import check, driver
from adaptbench.backends.cuda.driver.device import synchronize
from adaptbench.backends.cuda.driver.streams import timed_stream, timing
from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.backends.cuda.timing.event_timer import EventTimer
from adaptbench.engine.protocols import WallClock
from adaptbench.engine.task import BoundCallable
from adaptbench.engine.warmup import warm_up
from adaptbench.errors import NoGpuError
from adaptbench.frameworks.backward import single_threaded
from adaptbench.settings import Settings


def load_nvtx() -> Any:
    return libraries.load("libnvtx3interop.so.1", "libnvToolsExt.so.1")


def launch_for_profiler(card: CudaCard, bound: BoundCallable, settings: Settings, name: str) -> None:
    if (nvtx := load_nvtx()) is None:
        raise NoGpuError("--profile needs the NVTX library. Install adaptbench with its extra cu13 or cu12.")
    cu, handle = driver(), timed_stream(bound.stream)
    warm_up(EventTimer(card, bound, settings, int(handle)), settings, WallClock())
    with timing(handle), single_threaded():
        if bound.reset:
            bound.reset()
        synchronize()
        check(cu.cuProfilerStart())
        nvtx.nvtxRangePushA(name.encode(errors="replace"))
        try:
            bound.launch()
            synchronize()
        finally:
            nvtx.nvtxRangePop()
            cu.cuProfilerStop()
