"""What is installed. None of this needs a GPU."""

from collections.abc import Iterator
from importlib import metadata

import adaptbench as ab
from adaptbench import calibration
from adaptbench.backends.cuda import info
from adaptbench.backends.cuda.compile import nvrtc
from adaptbench.backends.cuda.driver.api import InstallError, driver_version
from adaptbench.backends.cuda.monitor.nvml import start_nvml
from adaptbench.backends.cuda.timing import cupti
from adaptbench.backends.cuda.timing.profiler import load_nvtx
from adaptbench.doctor.finding import Finding
from adaptbench.errors import AdaptbenchError, NoGpuError
from adaptbench.frameworks.versions import SUPPORTED, Supported, major_and_minor
from adaptbench.units import format_time


def examine() -> Iterator[Finding]:
    driver = _driver()
    yield driver
    if driver.status == "pass":
        yield _calibration(driver.values["gpus"][0]["arch"])
    yield _compiler(has_driver=driver.status == "pass")
    yield _nvml()
    if why := cupti.why_refused():
        advice = (
            "Timing works, but no kernels are traced. Update adaptbench, or install its extra cupti-cu13."
        )
        yield Finding("CUPTI", "note", why, advice)
    else:
        yield _optional("CUPTI", cupti.find() is not None, "--timer cupti", "cupti-cu13 or cupti-cu12")
    yield _optional("NVTX", load_nvtx() is not None, "--profile", "cu13 or cu12")
    for name, supported in SUPPORTED.items():
        # From the metadata, since importing takes seconds, and may fail.
        installed = (found for each in supported.distributions for found in metadata.distributions(name=each))
        if distribution := next(installed, None):
            yield _framework(name, str(distribution.version), supported)


def host_timer() -> Finding:
    result = ab.measure(lambda: sum(range(1000)), device="cpu", min_secs=0.2, noise_timeout_secs=1)
    noise = result.noise_percent or 0.0
    values = {"noise_percent": noise, "time_secs": result.seconds}
    message = f"A host loop of {format_time(result.seconds)} is timed with {noise:.2g}% noise."
    if result.warnings:
        advice = "Host figures will be unsteady. Stop other programs, or pin the run to a core with taskset."
        return Finding("host timer", "note", message, advice, values)
    return Finding("host timer", "pass", message, values=values)


def _driver() -> Finding:
    try:
        gpus = info.visible_gpus()
    except InstallError as error:
        cause, _, cure = str(error).rpartition(". ")
        return Finding("driver", "fail", f"{cause}.", cure)
    except AdaptbenchError as error:
        advice = (
            "Check that nvidia-smi works; a container needs --gpus all. "
            'Benchmarks with device="cpu", and every command that reads results, work without a GPU.'
        )
        return Finding("driver", "fail", str(error), advice)
    first = gpus[0]
    names = ", ".join(f"{ordinal}: {gpu['name']}" for ordinal, gpu in enumerate(gpus))
    message = f"{first['driver_version'] or 'Present'}, for CUDA {first['cuda_version']}. GPU {names}."
    if len(gpus) > 1:
        message += " GPU 0 is examined; CUDA_VISIBLE_DEVICES picks another."
    if driver_version() < (12, 5):
        message += " Work that leaves its stream fails, where a driver for CUDA 12.5 would time it."
    return Finding("driver", "pass", message, values={"gpus": gpus})


def _calibration(arch: str) -> Finding:
    calibrated, card = calibration.is_calibrated(arch), calibration.PROFILE.card
    values = {"arch": arch, "calibrated": calibrated, "learned_on": card}
    message = f"The timer's constants were learned on the {card}"
    if calibrated:
        return Finding("calibration", "pass", f"{message}, which has this architecture.", values=values)
    advice = (
        "Times and the timer's overhead are still measured on this GPU. The margins of the warnings "
        "no_work and throttled may not fit it, nor the spread that is assumed where too few rounds measured "
        "it. Check kernels of a few microseconds with --timer cupti."
    )
    return Finding("calibration", "note", f"{message}, and are uncalibrated on {arch}.", advice, values)


def _compiler(*, has_driver: bool) -> Finding:
    try:
        if has_driver:
            info.check_compiler()
        return Finding("NVRTC", "pass", f"Version {nvrtc.version()}.", values={"version": nvrtc.version()})
    except NoGpuError as error:
        cause, _, advice = str(error).partition(". Install")
        return Finding("NVRTC", "fail", f"{cause}.", f"Install{advice}")


def _nvml() -> Finding:
    _, refusal = start_nvml()
    if refusal is None:
        return Finding("NVML", "pass", "Present.")
    advice = (
        "Timing works without it, but no band is held and other processes go unseen. It comes with the "
        "driver; a container needs NVIDIA_DRIVER_CAPABILITIES=compute,utility."
    )
    return Finding("NVML", "warn", f"{refusal.removeprefix('NVML: ')}.", advice)


def _framework(name: str, version: str, supported: Supported) -> Finding:
    numbers = major_and_minor(version)
    span = "{}.{} to {}.{}".format(*supported.first, *supported.last)
    values = {"version": version, "supported": span}
    if supported.first <= numbers <= supported.last:
        return Finding(name, "pass", f"Version {version}.", values=values)
    message = f"Version {version}, and adaptbench supports {span}."
    if numbers < supported.first:
        return Finding(name, "warn", message, f"{supported.otherwise} Update {name}.", values)
    return Finding(name, "note", message, f"{supported.otherwise} Look for a newer adaptbench.", values)


def _optional(name: str, present: bool, feature: str, extras: str) -> Finding:
    if present:
        return Finding(name, "pass", f"Present, for {feature}.")
    advice = f"Install adaptbench with its extra {extras}."
    return Finding(name, "note", f"Not found. Only {feature} needs it.", advice)
