"""What passes between the submitter and a node. A message is a tuple: its kind, then its values.

To a node:   ("job", Job), ("open", slot, ordinal, uuid), ("groups", slot, indices), ("stop",)
From a node: ("began",), ("hello", Hello), ("want", slot, count), ("closed", slot), ("say", text), or the
             name of a method of `Recorder` and its arguments. The node's number comes before each.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import adaptbench
from adaptbench.experiment.cluster.bundle import Bundle
from adaptbench.runner.schedule import Schedule
from adaptbench.version import __version__
from adaptbench.workers.messages import Gpu, Request

Message = tuple[Any, ...]


@dataclass(frozen=True)
class Job:
    request: Request
    schedule: Schedule
    bundle: Bundle


@dataclass(frozen=True)
class Hello:
    """A node has imported the benchmarks."""

    host: str
    environment: dict[str, Any]  # the keys of the record's that depend on the machine
    gpus: list[Gpu]  # in CUDA's order
    no_gpu: str | None  # why it has none, though the plan needs one
    devices: frozenset[str]  # that the plan needs
    plan: str  # a digest
    inventory: bytes  # pickled, since the submitter reads only one node's


def release() -> str:
    """Both ends must be the same code, and two checkouts can differ under one version number."""
    digest = hashlib.sha256()
    for file in sorted(Path(adaptbench.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return f"{__version__} (sources {digest.hexdigest()[:8]})"
