"""The program, on a machine with three made-up GPUs: `python -m tests.support.fake_gpus run ...`.

A benchmark file calls `install()`, so that its worker has them too. Its functions then get the settings in
place of a State, and return changes to a synthetic result.
"""

import os
import sys
from dataclasses import fields
from pathlib import Path
from types import SimpleNamespace

from tests.support import records

GPUS = [records.GPU | {"uuid": f"GPU-{letter}"} for letter in "abc"]


def _visible_gpus():
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", "0,1,2").split(",")
    by_name = {name: gpu for ordinal, gpu in enumerate(GPUS) for name in (str(ordinal), gpu["uuid"])}
    if os.environ.get("FAKE_MIG"):  # a slice answers to its MIG- name, and not to GPU-
        by_name = {name.replace("GPU-", "MIG-"): gpu for name, gpu in by_name.items()}
    return [by_name[name] for name in listed]


def _execute(function, *, device, settings, options, listener, **how):
    from adaptbench.engine.progress import Progress

    listener(Progress("measuring"))
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    changes = function(SimpleNamespace(**values, options=options)) or {}
    gpu = {"uuid": _visible_gpus()[0]["uuid"]} if device == "gpu" else None
    return records.body(device=device, **{"gpu": gpu} | changes)


def _install_driver():
    from adaptbench.backends.cuda import info

    info.visible_gpus = _visible_gpus
    info.preflight = lambda settings: None
    info.context_is_usable = lambda: not os.environ.get("CONTEXT_IS_DEAD")


def install():
    from adaptbench import backends
    from adaptbench.measuring import execute
    from adaptbench.workers import forking

    _install_driver()
    backends.open_backend = lambda device: None
    execute.execute = _execute
    forking.preload = lambda frameworks, for_gpu: None  # None of the engine is used.


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent / "fake_nvml"))
    _install_driver()
    from adaptbench.cli import main

    main()
