"""What passes between the submitter and a node. A message is a tuple: its kind, then its values.

To a node:   ("order", Order), ("open", slot, ordinal, uuid), ("groups", slot, indices), ("stop",)
From a node: ("began",), ("hello", Hello), ("want", slot, count), ("closed", slot), ("say", text),
             ("write", text), ("event", slot, Event). The node's number comes before each.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import adaptbench
from adaptbench.experiment.cluster.bundle import Bundle
from adaptbench.experiment.policy import RunPolicy
from adaptbench.record.context_model import GpuRecord
from adaptbench.sources.request import Request
from adaptbench.version import __version__

Message = tuple[Any, ...]


@dataclass(frozen=True)
class Order:
    request: Request
    policy: RunPolicy
    bundle: Bundle


@dataclass(frozen=True)
class Hello:
    """A node has imported the benchmarks."""

    host: str
    environment: dict[str, Any]  # the keys of the record's that depend on the machine
    gpus: list[GpuRecord]  # in CUDA's order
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
