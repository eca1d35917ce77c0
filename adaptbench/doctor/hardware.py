"""The state of the current GPU, its timer and its ceilings."""

from collections.abc import Iterator
from functools import partial

import adaptbench as ab
from adaptbench.backends.cuda.ceilings.rates import DTYPES
from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.doctor.finding import Finding
from adaptbench.engine.protocols import WallClock
from adaptbench.engine.regime import HOLDING_DOWN, THROTTLED_BELOW, Boost
from adaptbench.errors import AdaptbenchError
from adaptbench.units import format_rate, format_time

_WARM_AT_REST_CELSIUS = 65
_UNSTEADY_SECS = 0.5e-6


def examine() -> Iterator[Finding]:
    try:
        card = CudaCard.current()
        for check in (_temperature, _other_processes, _throttling, _timer, _ceilings):
            yield check(card)
    except AdaptbenchError as error:
        yield Finding("GPU", "fail", str(error), "See what nvidia-smi says of the card and its processes.")


def _temperature(card: CudaCard) -> Finding:
    temp = card.learned.resting_celsius
    finding = partial(Finding, "resting temperature", values={"temp_celsius": temp})
    if temp is None:
        return finding("warn", f"Unknown ({card.unmonitored}).", "Timing works, but no band can be held.")
    if temp > _WARM_AT_REST_CELSIUS:
        return finding("warn", f"{temp:g} °C.", "Let the card rest, or check its cooling.")
    return finding("pass", f"{temp:g} °C.")


def _other_processes(card: CudaCard) -> Finding:
    others, contended = card.other_processes(), card.is_contended()
    finding = partial(Finding, "other processes", values={"processes": others, "working": contended})
    ids = ", ".join(str(pid) for pid in others or () if pid)
    listed = f" (process {ids})" if ids else ""
    if contended:
        return finding(
            "warn", f"Another process is working on the GPU{listed}.", "Stop it or use another GPU."
        )
    if others:
        advice = "If they start to work during a run, its results say so."
        return finding("note", f"{len(others)} with the GPU open{listed}, idle for now.", advice)
    return finding("pass", "None." if others is not None else "None at work; NVML does not list them.")


def _throttling(card: CudaCard) -> Finding:
    Boost(card, WallClock()).reach()
    clock_mhz, reasons, rated_mhz = card.clock_mhz(), card.read().throttle_reasons, card.device.rated_mhz
    values = {"sm_clock_mhz": clock_mhz, "rated_clock_mhz": rated_mhz, "throttle_reasons": reasons}
    finding = partial(Finding, "throttle reasons", values=values)
    named = "Unknown" if reasons is None else ", ".join(reasons) or "None"
    message = f"{named}. The SM clock is {clock_mhz:.0f} MHz, rated {rated_mhz:.0f} MHz."
    if HOLDING_DOWN.intersection(reasons or ()):
        return finding("warn", message, "Check the cooling, the power limit, and what else is running.")
    if clock_mhz < THROTTLED_BELOW * rated_mhz:
        return finding("note", message, "The clock seems locked. Figures will be for that clock.")
    return finding("pass", message)


def _timer(card: CudaCard) -> Finding:
    result = ab.measure(lambda: card.resources.empty.on(0), noise_timeout_secs=1)
    times, correction = result.record["time_secs"], result.record["correction"]
    overhead = correction["subtracted_secs"] if correction else 0.0
    spread = times["q3"] - times["q1"]
    values = {"overhead_secs": overhead, "empty_kernel_secs": result.seconds, "iqr_secs": spread}
    values["tick_secs"] = card.resources.tick_secs
    finding = partial(Finding, "timer", values=values | {"noise_percent": result.noise_percent})
    message = (
        f"Events tick every {1e9 * card.resources.tick_secs:.0f} ns, and a pair costs "
        f"{format_time(overhead)}, which is subtracted. The floor, an empty kernel, is "
        f"{format_time(result.seconds)}, with {result.noise_percent or 0:.2g}% noise."
    )
    if trouble := [warning for warning in result.warnings if warning.code == "sync_fallback"]:
        return finding("warn", message, trouble[0].message)
    if spread > _UNSTEADY_SECS or result.record["noise_timeout"]:
        return finding("warn", message, "Kernels of a few microseconds will be unsteady. Try --timer cupti.")
    return finding("pass", message)


def _ceilings(card: CudaCard) -> Finding:
    limits = {"memory": card.ceilings.memory()} | {d: card.ceilings.compute({d: 1.0}) for d in DTYPES}
    known = {name: limit for name, limit in limits.items() if limit}
    rates = [
        f"{name} {format_rate(limit['per_second'], {'memory': 'B', 'int8': 'OP'}.get(name, 'FLOP'))} "
        f"({limit['source']})"
        for name, limit in known.items()
    ]
    values = {"ceilings": known, "theoretical_bytes_per_second": card.device.peak_bytes_per_second}
    message = "\n".join(rates) or "None could be measured."
    if "float16" not in known:
        advice = "Tensor rates are measured through cuBLAS: install nvidia-cublas, or PyTorch, which has it."
        return Finding("ceilings", "note", message, advice, values)
    return Finding("ceilings", "pass", message, values=values)
