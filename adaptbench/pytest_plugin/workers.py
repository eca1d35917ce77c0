"""Which xdist workers share a GPU. Another worker's tests would be timed along with the callable."""

import os
from collections.abc import Mapping, Set
from typing import Any, NoReturn

import pytest

SHARED = (
    "No figure, because xdist workers share this GPU. Run with -n 0, "
    "or give each worker a GPU of its own through CUDA_VISIBLE_DEVICES."
)


class NoFigure:
    """Stands in for the Result, so that the test's assertions still run. Reading a figure skips it."""

    def __getattr__(self, name: str) -> NoReturn:
        __tracebackhide__ = True
        if name.startswith("_"):
            raise AttributeError(name)
        pytest.skip(SHARED)

    def __repr__(self) -> str:
        return SHARED


def inherits_its_gpu(config: pytest.Config) -> bool:
    """Whether this is one of several workers, and sees the same GPUs as the controller that started them."""
    given: Any = getattr(config, "workerinput", None)
    if given is None or given["workercount"] < 2:
        return False
    return bool(os.environ.get("CUDA_VISIBLE_DEVICES") in (None, given.get("adaptbench_devices")))


def sharing(devices: Mapping[str, Set[str | None]], uuids: Mapping[str, Set[str]]) -> set[str]:
    """The workers whose GPUs another could use, by CUDA_VISIBLE_DEVICES or by their results' UUIDs."""

    def gpus(worker: str) -> set[str]:
        lists = ("*" if text is None else text for text in devices.get(worker, ()))
        return {part.strip() for text in lists for part in text.split(",")} - {"", "-1"} | set(
            uuids.get(worker, ())
        )

    seen = {worker: gpus(worker) for worker in {*devices, *uuids}}
    return {
        worker
        for worker, mine in seen.items()
        for other, theirs in seen.items()
        if other != worker and mine and theirs and (mine & theirs or "*" in mine | theirs)
    }
