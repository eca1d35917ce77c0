"""The groups of cases that are still to be measured, shared by the GPUs."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from adaptbench.workers.jobs import Case


class Backlog:
    """Each GPU takes the next group when it is free.

    Host code goes to the first GPU's worker only, since two host benchmarks at once would slow each other.
    """

    def __init__(self, groups: list[list[Case]], slots: int) -> None:
        self._shared = deque(group for group in groups if slots == 1 or group[0].device == "gpu")
        self._first_only = [group for group in groups if slots > 1 and group[0].device == "cpu"]

    def for_slot(self, slot: int) -> Iterator[list[Case]]:
        with suppress(IndexError):  # Taking from a deque is safe among threads, but looking first is not.
            while True:
                yield self._shared.popleft()
        if slot == 0:
            yield from self._first_only
