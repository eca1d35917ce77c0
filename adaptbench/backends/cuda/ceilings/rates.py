"""The most that this card can do: measured when first needed, and kept per GPU, driver and power limit."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from adaptbench import disk_cache
from adaptbench.backends.cuda.ceilings import cublas
from adaptbench.backends.cuda.compile.kernel import compile
from adaptbench.backends.cuda.compile.parameters import KERNELS
from adaptbench.backends.cuda.driver.api import CudaError, check, driver, driver_version
from adaptbench.backends.cuda.driver.memory import empty
from adaptbench.backends.cuda.timing.resources import BLOCK, TimingResources
from adaptbench.frameworks.arrays import address_of

DTYPES = ("float32", *cublas.FORMATS)
_METHOD = 1  # part of the cache's key: raise it when a measurement below changes
_TRIES = 3
_MEMORY_IN_L2S = 16
_SERIES_TERMS, _SERIES_WAVES = 8192, 8
_MATRIX_SIDE = 4096
# Bits kept and bits set that make random floats of magnitude 0.5 to 1 or so, by item size.
_RANDOM_FLOATS = {
    1: (0xFFFFFFFF, 0),
    2: (0x83FF83FF, 0x3C003C00),
    4: (0x807FFFFF, 0x3F000000),
    8: (0x800FFFFF, 0x3FE00000),
}


class Ceilings:
    """`facts` are NVML's. `is_fit` says whether the card is at its best, which `prepare` tries for."""

    def __init__(
        self,
        resources: TimingResources,
        facts: Mapping[str, Any],
        prepare: Callable[[], object],
        is_fit: Callable[[], bool],
    ) -> None:
        device = resources.device
        self._resources, self._prepare, self._is_fit = resources, prepare, is_fit
        software = (facts["driver_version"], driver_version())
        self._key = (_METHOD, device.uuid, device.sm_count, facts["power_limit_watts"], *software)
        self._known: dict[str, float | None] = {}

    def limits(self, *, memory: bool, flops: Mapping[str, float]) -> dict[str, Any]:
        """The record's limits for a call that moves bytes, and that does these FLOPs by dtype."""
        return {"memory": self.memory() if memory else None, "compute": self.compute(flops)}

    def memory(self) -> dict[str, Any] | None:
        if measured := self._rate("memory", self._measure_memory):
            return {"per_second": measured, "source": "measured"}
        peak = self._resources.device.peak_bytes_per_second
        return {"per_second": peak, "source": "theoretical"} if peak else None

    def compute(self, flops: Mapping[str, float]) -> dict[str, Any] | None:
        """With several dtypes, the rate at which the least time for each adds up."""
        least_secs = 0.0
        for dtype, count in flops.items():
            measure = self._measure_float32 if dtype == "float32" else partial(self._measure_product, dtype)
            if dtype not in DTYPES or not (rate := self._rate(dtype, measure)):
                return None
            least_secs += count / rate
        return {"per_second": sum(flops.values()) / least_secs, "source": "measured"} if least_secs else None

    def _rate(self, name: str, measure: Callable[[], float | None]) -> float | None:
        if name not in self._known:
            stored = disk_cache.read("ceilings", (*self._key, name))
            self._known[name] = float(stored) if stored else self._measure(name, measure)
        return self._known[name]

    def _measure(self, name: str, measure: Callable[[], float | None]) -> float | None:
        try:
            self._prepare()
            fit, first_ticket = self._is_fit(), self._resources.gate.ticket + 1
            rate = measure()
            fit = fit and self._is_fit()  # the measurement itself may have set off the throttling
        except CudaError:  # most likely no memory to spare
            return None
        # What a throttled, locked, shared or profiled card could do holds for now, but is not kept.
        if rate and fit and self._resources.gate.last_expired < first_ticket:
            disk_cache.write("ceilings", (*self._key, name), repr(rate).encode())
        return rate

    def _least_secs(self, work: Callable[[], object], launches: int = 2) -> float:
        work()
        return (
            min(self._resources.time_once(lambda: [work() for _ in range(launches)]) for _ in range(_TRIES))
            / launches
        )

    def _measure_memory(self) -> float | None:
        """The better of reading and copying, on a buffer that dwarfs the L2. It is freed again at once."""
        resources = self._resources
        nbytes = max(_MEMORY_IN_L2S * resources.device.l2_bytes, 256 << 20)
        if 2 * nbytes > check(driver().cuMemGetInfo())[0]:
            return None
        buffer = resources.random_bits(nbytes)
        start, count = address_of(buffer) or 0, nbytes // 32
        copy = compile(KERNELS / "copy.cu", "copy").bind(
            start, start + 16 * count, count, grid=-(-count // BLOCK), block=BLOCK, stream=0
        )
        return nbytes / min(
            self._least_secs(copy, 4), self._least_secs(partial(resources.sweep_of(buffer).on, 0), 4)
        )

    def _measure_float32(self) -> float:
        grid = _SERIES_WAVES * self._resources.full_grid
        count = 4 * BLOCK * grid
        x = self._resources.random_bits(4 * count, *_RANDOM_FLOATS[4])
        series = compile(KERNELS / "series.cu", "series<float>")
        launch = series.bind(x, empty(count), count, _SERIES_TERMS, grid=grid, block=BLOCK, stream=0)
        return 2 * _SERIES_TERMS * count / self._least_secs(launch, 1)

    def _measure_product(self, dtype: str) -> float | None:
        form, n = cublas.FORMATS[dtype], _MATRIX_SIDE
        a, b = (
            self._resources.random_bits(n * n * form.itemsize, *_RANDOM_FLOATS[form.itemsize])
            for _ in range(2)
        )
        c = empty(n * n * max(form.itemsize, 4), np.uint8)
        with cublas.product(form, n, *(address_of(matrix) or 0 for matrix in (a, b, c))) as multiply:
            return 2 * n**3 / self._least_secs(multiply) if multiply and multiply() else None
