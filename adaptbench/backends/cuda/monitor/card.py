"""The engine's view of a real GPU."""

import ctypes
import math
from functools import cache, cached_property

from adaptbench.backends.cuda.ceilings.rates import Ceilings
from adaptbench.backends.cuda.compile.kernel import Launch, own_launch
from adaptbench.backends.cuda.driver.api import check, driver
from adaptbench.backends.cuda.driver.device import Device, context_id, current_device
from adaptbench.backends.cuda.monitor.nvml import Monitor
from adaptbench.backends.cuda.timing.empty_kernel import EmptyKernel
from adaptbench.backends.cuda.timing.gate import mapped_words
from adaptbench.backends.cuda.timing.resources import BLOCK, TimingResources
from adaptbench.engine.protocols import Learned, WallClock
from adaptbench.engine.regime import THROTTLED_BELOW, Boost

_CLOCK_WINDOW_NS = 8_000
_LISTEN_NS = 6_000_000  # a few time slices
_SET_ASIDE_NS = 100_000


class CudaCard:
    def __init__(self, device: Device) -> None:
        self.device = device
        monitor = Monitor(device)
        self.read = monitor.read
        self.other_processes = monitor.other_processes
        self.energy_joules = monitor.energy_joules
        self.unmonitored = monitor.refusal
        self.learned = Learned(device.rated_mhz, monitor.read().temp_celsius)
        self.resources = TimingResources(device)
        facts = monitor.facts()
        self._highest_mhz = facts["max_sm_clock_mhz"] or math.inf
        self.ceilings = Ceilings(self.resources, facts, Boost(self, WallClock()).reach, self._is_at_best)
        self._answer, self._answer_address = mapped_words(1)
        self.empty_kernel = EmptyKernel(self.resources, self.clock_mhz)
        self._clock = own_launch("clock", self._answer_address, _CLOCK_WINDOW_NS)

    @staticmethod
    def current() -> "CudaCard":
        return _card_of(context_id())

    def clock_mhz(self) -> float:
        # Just after a heavy kernel the clock overshoots its highest setting, which tells us nothing.
        return min(round(self._run(self._clock) / 1e3), self._highest_mhz)

    def heat(self, secs: float) -> None:
        ctypes.c_uint64.from_buffer(self._heater.slots[1]).value = int(secs * 1e9)
        self._run(self._heater)

    def is_contended(self) -> bool:
        return self._run(self._listener) > _SET_ASIDE_NS

    def _is_at_best(self) -> bool:
        """Whether the card is ours alone and at its rated clock."""
        return self.clock_mhz() >= THROTTLED_BELOW * self.device.rated_mhz and not self.is_contended()

    @cached_property
    def _heater(self) -> Launch:
        # Half the threads that fit, so that all the blocks run at once and end together.
        return own_launch("heater", self._answer_address, 0, grid=self.resources.full_grid // 2, block=BLOCK)

    @cached_property
    def _listener(self) -> Launch:
        return own_launch("listen", self._answer_address, _LISTEN_NS)

    def _run(self, launch: Launch) -> int:
        with self.resources.lock:
            launch.on(0)
            check(driver().cuStreamSynchronize(0))
            return int(self._answer[0])


@cache
def _card_of(context: int) -> CudaCard:
    return CudaCard(current_device())
