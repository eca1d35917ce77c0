"""What passes between the supervisor and whoever measures: plain data, with none of users' objects."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from adaptbench.engine.progress import Listener
from adaptbench.record.context_model import BuildRecord, GpuRecord
from adaptbench.record.model import MeasurementRecord
from adaptbench.record.shapes import shape_keys, shape_of
from adaptbench.record.sources import Digests
from adaptbench.settings import Settings, resolve, validate

Gpu = GpuRecord
# In an attempt's error, as Python and the frameworks word it.
OUT_OF_MEMORY = re.compile(r"MemoryError|out.?of.?memory|RESOURCE_EXHAUSTED|ALLOC_FAILED", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    """All that it takes to arrive at the same plan in any process."""

    paths: list[Path]  # with none, the built-in suite
    config: Mapping[str, Any]
    flags: Mapping[str, Any]
    config_options: Mapping[str, Any]
    option_args: list[str]
    shape_axes: tuple[str, ...] | None = None  # for a search: those that make a shape, beside the cases' keys

    @property
    def settings(self) -> Settings:
        return resolve(self.config, self.flags)


@dataclass(frozen=True)
class Item:
    """A specialization without its function."""

    index: int
    name: str
    meta: dict[str, Any]
    tags: list[str]
    device: str
    baseline: str | None
    settings: Settings
    shape_size: int = 0  # in a search: how many race for its shape, itself included

    @property
    def shape(self) -> str:
        return shape_of(self.meta, shape_keys(self.tags))


@dataclass(frozen=True)
class RaceRound:
    """One short measurement in a search. Round 0 screens, and the later ones are the finals."""

    number: int
    changes: dict[str, Any]  # to the item's settings
    may_defer: bool = False  # whether what is not compiled yet waits for `Measurer.compile`

    def applied_to(self, settings: Settings) -> Settings:
        return replace(settings, **self.changes, given=settings.given.union(self.changes))


@dataclass(frozen=True)
class Inventory:
    """A plan without its functions."""

    custom_settings: dict[str, Any]
    specializations: list[Item]
    packages: dict[str, str]
    note: str | None  # why the built-in suite is the host's
    builds: list[BuildRecord] = field(default_factory=list)
    sources: Digests = field(default_factory=dict)

    @classmethod
    def decode(cls, described: Mapping[str, Any]) -> "Inventory":
        """The inverse of `LoadedSuite.describe`."""
        distinct = [
            Settings(**validate(values), given=frozenset(given)) for values, given in described["settings"]
        ]
        items = [Item(**item | {"settings": distinct[item["settings"]]}) for item in described["items"]]
        others = {key: described[key] for key in ("custom_settings", "packages", "note", "builds", "sources")}
        return cls(specializations=items, **others)


@dataclass(frozen=True)
class Attempt:
    """How one specialization went in one process. With no body, reason or error, it was profiled."""

    body: MeasurementRecord | None = None
    skip_reason: str | None = None
    error: str | None = None
    traceback: str | None = None
    deferred: bool = False  # it needs a compilation, which has been queued
    band_failed: bool = False
    needs_restart: bool = False  # the process should measure no more
    worn: bool = False  # nor should it now, but this specialization is not the cause
    left_behind: list[str] = field(default_factory=list)  # in words, what could change the next figure
    packages: dict[str, str] = field(default_factory=dict)
    builds: list[BuildRecord] = field(default_factory=list)
    sources: Digests = field(default_factory=dict)
    best_reference_secs: float | None = None  # the host at its quickest, however briefly
    worker: int = 0  # its process id
    secs: float = 0.0  # set-up included, the worker's start not

    @property
    def cause(self) -> str:
        """The first line of the error or of the reason for the skip."""
        return (self.error or self.skip_reason or "").strip().partition("\n")[0].rstrip(".")


class Measurer(Protocol):
    """A worker process, or this process."""

    start_secs: float  # what a fresh worker costs after `restart`
    why_not_forked: str | None  # of the latest worker
    import_secs: float  # what importing the benchmarks costs, as after `close`

    def load(self) -> Inventory: ...
    def survey(self) -> list[Gpu]:
        """After `load`: the GPUs that it sees, if the run needs one. Raises if they cannot serve it."""

    def attempt(
        self, item: Item, listener: Listener, round_number: int = 0, most_reference_secs: float | None = None
    ) -> Attempt:
        """Rounds after round 0 are shorter, and have their buffers elsewhere.

        With `most_reference_secs`, host code waits for moments at which the reference loop takes no longer.
        """

    def race(self, item: Item, listener: Listener, round: RaceRound) -> Attempt: ...
    def compile(self, secs: float) -> None:
        """Compile side by side what `race` has deferred, giving up after `secs`."""

    def restart(self) -> None:
        """End the worker and all that it started. The next attempt gets a fresh one, forked if it can be."""

    def close(self) -> None:
        """End the template too. Another attempt would import the benchmarks again."""
