"""A card's sensors, through NVML. Any query may be refused, and then its answer is None."""

import os
from importlib import import_module
from typing import Any

from adaptbench.backends.cuda.driver.device import Device
from adaptbench.engine.protocols import Reading

# NVML's bits for why the clock is below its highest. The first, that the GPU is idle, is no throttling.
_REASONS = {
    0x2: "applications_clocks_setting",
    0x4: "sw_power_cap",
    0x8: "hw_slowdown",
    0x10: "sync_boost",
    0x20: "sw_thermal_slowdown",
    0x40: "hw_thermal_slowdown",
    0x80: "hw_power_brake",
    0x100: "display_clock_setting",
    0x200: "board_limit",
    0x400: "reliability",
}
_GPU_SENSOR, _SM_CLOCK = 0, 1


def start_nvml() -> tuple[Any, str | None]:
    """The initialised module, or None and the reason."""
    try:
        nvml = import_module("pynvml")
        nvml.nvmlInit()
    except Exception as error:
        return None, f"NVML: {error}"
    return nvml, None


class Monitor:
    def __init__(self, device: Device) -> None:
        self._nvml, self.refusal = start_nvml()  # the refusal is why there is no temperature
        self._handle: Any = None
        self._last_error = ""
        if self.refusal:
            return
        # NVML's order is not CUDA's. Under MIG the UUID is the slice's, and the bus leads to its parent.
        self._handle = self._call(["nvmlDeviceGetHandleByUUID"], device.uuid)
        if self._handle is None:
            self._handle = self._call(["nvmlDeviceGetHandleByPciBusId"], device.pci_bus_id)
        if self.read().temp_celsius is None:
            self.refusal = f"NVML: {self._last_error}"

    def read(self) -> Reading:
        bits = self._ask("GetCurrentClocksEventReasons", "GetCurrentClocksThrottleReasons")
        reasons = None if bits is None else tuple(name for bit, name in _REASONS.items() if bits & bit)
        power_watts = _from_milli(self._ask("GetPowerUsage"))
        return Reading(self._ask("GetTemperatureV", "GetTemperature", of=_GPU_SENSOR), power_watts, reasons)

    def other_processes(self) -> list[int] | None:
        computing = self._ask("GetComputeRunningProcesses")
        if not computing:  # a list without even this process hides them all
            return None
        ids = [process.pid for process in computing]
        drawing = [p.pid for p in self._ask("GetGraphicsRunningProcesses") or () if p.pid not in ids]
        if os.getpid() in ids:
            ids.remove(os.getpid())
            return ids + drawing
        # In a container the ids are the host's, and one of them is ours.
        return [0] * (len(ids) - 1) + drawing

    def energy_joules(self) -> float | None:
        return _from_milli(self._ask("GetTotalEnergyConsumption"))

    def facts(self) -> dict[str, Any]:
        return {
            "max_sm_clock_mhz": self._ask("GetMaxClockInfo", of=_SM_CLOCK),
            "power_limit_watts": _from_milli(self._ask("GetEnforcedPowerLimit")),
            "driver_version": self._call(["nvmlSystemGetDriverVersion"]),
            "nvml_version": self._call(["nvmlSystemGetNVMLVersion"]),
        }

    def _ask(self, *queries: str, of: int | None = None) -> Any:
        if self._handle is None:
            return None
        return self._call(
            [f"nvmlDevice{query}" for query in queries], self._handle, *([] if of is None else [of])
        )

    def _call(self, names: list[str], *arguments: object) -> Any:
        """The answer of the first function that gives one; older drivers know only the later names."""
        for name in names:
            if function := getattr(self._nvml, name, None):
                try:
                    return function(*arguments)
                except self._nvml.NVMLError as error:
                    self._last_error = str(error)
        return None


def _from_milli(value: float | None) -> float | None:
    return None if value is None else value / 1e3
