"""What a run does with its specializations: which must share a GPU, and how one GPU gets through them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from adaptbench.runner.recorder import Recorder
from adaptbench.runner.scheduler import DeviceScheduler
from adaptbench.settings import Settings
from adaptbench.workers.messages import Item, Measurer


class Schedule(Protocol):
    """Plain data that can be pickled, since a GPU may be on another machine."""

    def groups(self, items: Iterable[Item]) -> list[list[Item]]:
        """Those that are compared with one another, and so go to one GPU."""

    def work(
        self,
        slot: int,
        measurer: Measurer,
        recorder: Recorder,
        settings: Settings,
        start_up_secs: float,
        items: Iterator[Item],
    ) -> None:
        """Measure whole groups, and give each item to `recorder.finish` once."""


def grouped(items: Iterable[Item], key: Callable[[Item], str]) -> list[list[Item]]:
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


class MeasureAll:
    """The schedule of `adaptbench run`."""

    def groups(self, items: Iterable[Item]) -> list[list[Item]]:
        """A speed-up across GPUs means nothing, so a baseline stays with its rivals."""
        return grouped(items, lambda item: item.baseline or item.name)

    def work(
        self,
        slot: int,
        measurer: Measurer,
        recorder: Recorder,
        settings: Settings,
        start_up_secs: float,
        items: Iterator[Item],
    ) -> None:
        DeviceScheduler(slot, measurer, recorder, settings, start_up_secs).work(items)
