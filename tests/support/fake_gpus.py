"""The program, on a machine with three made-up GPUs: `python -m tests.support.fake_gpus run ...`.

A benchmark file calls `install()`, so that its worker has them too. Its functions then get the settings in
place of a State, and return changes to a synthetic result.
"""

import os
import sys
from pathlib import Path

from tests.support import records

GPUS = [records.GPU | {"uuid": f"GPU-{letter}"} for letter in "abc"]


def _visible_gpus():
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", "0,1,2").split(",")
    by_name = {name: gpu for ordinal, gpu in enumerate(GPUS) for name in (str(ordinal), gpu["uuid"])}
    if os.environ.get("FAKE_MIG"):  # a slice answers to its MIG- name, and not to GPU-
        by_name = {name.replace("GPU-", "MIG-"): gpu for name, gpu in by_name.items()}
    return [by_name[name] for name in listed]


def _execute(function, *, device, settings, listener, **_):
    from adaptbench.engine.progress import Progress

    listener(Progress("measuring"))
    changes = function(settings) or {}
    gpu = {"uuid": _visible_gpus()[0]["uuid"]} if device == "gpu" else None
    return records.body(device=device, **{"gpu": gpu} | changes)


def install():
    from adaptbench import backends
    from adaptbench.backends.cuda import info
    from adaptbench.measuring import execute

    info.visible_gpus = _visible_gpus
    info.preflight = lambda settings: None
    info.context_is_usable = lambda: not os.environ.get("CONTEXT_IS_DEAD")
    backends.open_backend = lambda device: None
    execute.execute = _execute


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent / "fake_nvml"))
    install()
    from adaptbench.cli import main

    main()
