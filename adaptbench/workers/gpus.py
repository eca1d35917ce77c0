"""Which GPUs a run uses, and whether they can serve its settings. Nothing here creates a CUDA context.

Starting the driver takes about half a second in each process, so only --devices does it in the supervisor.
The rest is asked of the process that measures, which also sees what the benchmark files did to its GPUs.
"""

import os
from collections.abc import Iterable, Sequence

from adaptbench.errors import NoGpuError, UsageError
from adaptbench.record.context_model import GpuRecord
from adaptbench.settings import Settings

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def chosen_gpus(settings: Settings) -> list[GpuRecord]:
    """The GPUs that --devices names, a worker each; none if it was not given."""
    if settings.devices is None:
        return []
    try:
        visible = _visible()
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


def variables_for(gpu: GpuRecord) -> dict[str, str]:
    """The environment in which this GPU is device 0."""
    uuids = [visible["uuid"] for visible in _visible()]
    return variables_at(uuids.index(gpu["uuid"]))


def variables_for_first(chosen: Sequence[GpuRecord]) -> dict[str, str]:
    """For work that takes one GPU, which is the usual one if none was chosen."""
    return variables_for(chosen[0]) if chosen else {}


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


def survey(distinct_settings: Iterable[Settings]) -> list[GpuRecord]:
    """The visible GPUs. Raises if there is none, or they cannot serve these settings."""
    from adaptbench.backends.cuda import info

    gpus = info.visible_gpus()
    for settings in distinct_settings:
        info.preflight(settings)
    return gpus


def _visible() -> list[GpuRecord]:
    try:
        return survey([])
    except NoGpuError as error:
        raise NoGpuError(f"--devices needs a GPU. {str(error).rstrip('.')}.") from None
