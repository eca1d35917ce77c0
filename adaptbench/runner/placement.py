"""Which GPUs a run uses, and whether they can serve its settings. Nothing here creates a CUDA context."""

import os
from collections.abc import Sequence
from typing import Any

from adaptbench.errors import NoGpuError, UsageError
from adaptbench.runner.messages import Item
from adaptbench.settings import Settings

Gpu = dict[str, Any]
_VISIBLE = "CUDA_VISIBLE_DEVICES"


def chosen_gpus(settings: Settings) -> list[Gpu]:
    """The GPUs that --devices names, a worker each; none if it was not given."""
    if settings.devices is None:
        return []
    visible = _visible("--devices")
    if settings.devices == "all":
        return visible
    ordinals = [int(ordinal) for ordinal in settings.devices.split(",")]
    if max(ordinals) >= len(visible):
        known = ", ".join(f"{ordinal} ({gpu['name']})" for ordinal, gpu in enumerate(visible))
        raise UsageError(f"--devices: there is no GPU {max(ordinals)}. The visible ones are {known}.")
    return [visible[ordinal] for ordinal in ordinals]


def variables_for(gpu: Gpu) -> dict[str, str]:
    """The environment in which this GPU is device 0."""
    return {_VISIBLE: gpu["uuid"]}


def confine_this_process(devices: str) -> None:
    """Make the one GPU in `devices` device 0 here. CUDA reads the variable once, so this must come first."""
    if not devices.isdigit():
        raise UsageError(f"One process measures on one GPU, so --devices must be one number, not {devices}.")
    listed = os.environ.get(_VISIBLE)
    if listed is None:
        os.environ[_VISIBLE] = devices
    elif int(devices) < len(listed.split(",")):
        os.environ[_VISIBLE] = listed.split(",")[int(devices)]
    else:
        raise UsageError(f"--devices: there is no GPU {devices} in {_VISIBLE}={listed}.")


def needed_gpus(settings: Settings, items: Sequence[Item], chosen: list[Gpu]) -> list[Gpu]:
    """The GPUs for the record. Raises if one is needed and missing, or cannot serve the settings."""
    on_gpu = [item for item in items if item.device == "gpu"]
    if settings.dry:
        try:
            return (chosen_gpus(settings) or _visible("")[:1]) if on_gpu else []
        except NoGpuError:
            return []
    if not on_gpu:
        return chosen or (_visible("--lock-clocks")[:1] if settings.lock_clocks else [])

    from adaptbench.cuda import info

    name = on_gpu[0].meta["algo"]
    gpus = chosen or _visible(f"The benchmark {name}", ' To time host code, give it device="cpu".')[:1]
    for distinct in dict.fromkeys(item.settings for item in on_gpu):
        info.preflight(distinct)
    return gpus


def find_gpu(uuid: str) -> Gpu | None:
    """For a benchmark that has picked a device by itself."""
    return next((gpu for gpu in _visible("This run") if gpu["uuid"] == uuid), None)


def _visible(who: str, advice: str = "") -> list[Gpu]:
    from adaptbench.cuda import info

    try:
        return info.visible_gpus()
    except NoGpuError as error:
        raise NoGpuError(f"{who} needs a GPU. {str(error).rstrip('.')}.{advice}") from None
