"""Bounds on what a long measurement holds. Counts, totals and extremes stay exact."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TypeVar

from adaptbench.engine.protocols import Batch

MOST_SAMPLES = 1 << 19  # in all batches together
MOST_HOST_BATCHES = 1 << 12
_FEWEST_SAMPLES = 16  # in a batch

T = TypeVar("T")


@dataclass
class ThinBatch(Batch):
    """A batch that holds only some of its samples."""

    all_launches: int = 0
    all_secs: float = 0.0
    all_extremes: tuple[float, float] = (0.0, 0.0)

    @property
    def launches(self) -> int:
        return self.all_launches

    @property
    def total_secs(self) -> float:
        return self.all_secs

    @cached_property
    def mean_secs(self) -> float:
        return self.all_secs / self.all_launches


def extremes(batch: Batch) -> tuple[float, float]:
    return batch.all_extremes if isinstance(batch, ThinBatch) else (min(batch.samples), max(batch.samples))


def thin_out(batches: list[Batch]) -> None:
    """Call it after each new batch. All keep the same number of samples, so that each weighs as before."""
    count = len(batches)
    room = 1 << (count - 1).bit_length()
    most = max(MOST_SAMPLES // room, _FEWEST_SAMPLES)
    for at in range(0 if count - 1 == room // 2 else count - 1, count):
        batches[at] = thinned(batches[at], most)


def thinned(batch: Batch, most: int) -> Batch:
    """It keeps one stretch, which shows the rhythm of uneven calls where every other sample would hide it."""
    if len(batch.samples) <= most:
        return batch
    thin = joined([batch])
    place = random.Random(thin.all_secs).random()  # Every sample is as likely to stay, a batch's first too.

    def stretch(values: list[T]) -> list[T]:
        start = int(place * len(values))
        return (values[start:] + values[:start])[:most] if len(values) > most else values

    thin.samples, thin.overheads, thin.empties = map(stretch, (thin.samples, batch.overheads, batch.empties))
    thin.kernels = stretch(batch.kernels)
    return thin


def joined(batches: Sequence[Batch]) -> ThinBatch:
    """Host batches that followed one another, as one."""
    ends = [extremes(batch) for batch in batches]
    whole = ThinBatch(
        **{field.name: getattr(batches[-1], field.name) for field in fields(Batch)},
        all_launches=sum(batch.launches for batch in batches),
        all_secs=sum(batch.total_secs for batch in batches),
        all_extremes=(min(least for least, _ in ends), max(most for _, most in ends)),
    )
    whole.preempted = {}  # The places no longer hold.
    whole.samples = [sample for batch in batches for sample in batch.samples]
    return whole
