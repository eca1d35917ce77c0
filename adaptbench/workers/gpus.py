"""Which GPUs a run uses, and whether they can serve its settings. Nothing here creates a CUDA context.

Starting the driver takes about half a second in each process, so only --devices does it in the supervisor.
The rest is asked of the process that measures, which also sees what the benchmark files did to its GPUs.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from adaptbench.errors import NoGpuError, UsageError
from adaptbench.settings import Settings
from adaptbench.workers.messages import Gpu

if TYPE_CHECKING:
    from adaptbench.suite.plan import Plan

_VISIBLE = "CUDA_VISIBLE_DEVICES"

_FOR_HOST_CODE = ' To time host code, give it device="cpu", or .device("cpu") in C++. --filter leaves it out.'


def chosen_gpus(settings: Settings) -> list[Gpu]:
    """The GPUs that --devices names, a worker each; none if it was not given."""
    if settings.devices is None:
        return []
    try:
        visible = _visible("--devices")
    except NoGpuError:
        if settings.dry:
            return []
        raise
    if settings.devices == "all":
        return visible
    ordinals = [int(ordinal) for ordinal in settings.devices.split(",")]
    if max(ordinals) >= len(visible):
        known = ", ".join(f"{ordinal} ({gpu['name']})" for ordinal, gpu in enumerate(visible))
        raise UsageError(f"--devices: there is no GPU {max(ordinals)}. The visible ones are {known}.")
    return [visible[ordinal] for ordinal in ordinals]


def variables_for(gpu: Gpu) -> dict[str, str]:
    """The environment in which this GPU is device 0."""
    uuids = [visible["uuid"] for visible in _visible("--devices")]
    return variables_at(uuids.index(gpu["uuid"]))


def variables_at(ordinal: int) -> dict[str, str]:
    return {_VISIBLE: _entry(ordinal)}


def confine_this_process(devices: str) -> None:
    """Make the one GPU in `devices` device 0 here. CUDA reads the variable once, so this must come first."""
    if not devices.isdigit():
        raise UsageError(f"One process measures on one GPU, so --devices must be one number, not {devices}.")
    os.environ[_VISIBLE] = _entry(int(devices))


def _entry(ordinal: int) -> str:
    """The user's own name for a GPU. Its UUID would not do: a MIG slice's needs another prefix."""
    listed = os.environ.get(_VISIBLE)
    if listed is None:
        return str(ordinal)
    entries = listed.split(",")
    if ordinal >= len(entries):
        raise UsageError(f"--devices: there is no GPU {ordinal} in {_VISIBLE}={listed}.")
    return entries[ordinal].strip()


def builtin_suite() -> tuple[Path, str | None]:
    """The GPU's suite, or else the host's and the reason."""
    from adaptbench.backends.cuda import info
    from adaptbench.builtin import GPU_SUITE, HOST_SUITE

    try:
        info.visible_gpus()
    except NoGpuError as error:
        return HOST_SUITE, f"{' '.join(str(error).split()).rstrip('.')}. Using the built-in host suite."
    return GPU_SUITE, None


def survey(plan: "Plan") -> list[Gpu]:
    """The visible GPUs, if the plan needs one. Raises if there is none, or it cannot serve the settings."""
    on_gpu = [s for s in plan.specializations if s.device == "gpu"]
    if plan.settings.dry:
        try:
            return _visible("") if on_gpu else []
        except NoGpuError:
            return []
    if not on_gpu:
        return _visible("--lock-clocks") if plan.settings.lock_clocks else []

    from adaptbench.backends.cuda import info

    gpus = _visible(f"The benchmark {on_gpu[0].meta['algo']}", _FOR_HOST_CODE)
    for distinct in dict.fromkeys(s.settings for s in on_gpu):
        info.preflight(distinct)
    return gpus


def _visible(who: str, advice: str = "") -> list[Gpu]:
    from adaptbench.backends.cuda import info

    try:
        return info.visible_gpus()
    except NoGpuError as error:
        raise NoGpuError(f"{who} needs a GPU. {str(error).rstrip('.')}.{advice}") from None
