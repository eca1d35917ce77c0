"""The specializations that are still to be measured, shared by the GPUs."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator

from adaptbench.workers.messages import Item


class Backlog:
    """Each GPU takes the next group when it is free.

    Host code goes to the first GPU's worker only, since two host benchmarks at once would slow each other.
    """

    def __init__(self, groups: Iterable[list[Item]], slots: int) -> None:
        self._lock = threading.Lock()
        self._shared: deque[list[Item]] = deque()
        self._first_only: list[Item] = []
        for group in groups:
            if slots > 1 and group[0].device == "cpu":
                self._first_only += group
            else:
                self._shared.append(group)

    def for_slot(self, slot: int) -> Iterator[Item]:
        while True:
            with self._lock:
                if not self._shared:
                    break
                group = self._shared.popleft()
            yield from group
        if slot == 0:
            yield from self._first_only
