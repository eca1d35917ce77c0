"""Which groups wait, which slot has each of the others, and what becomes of those of a lost node.

A group's results are held back until it is whole, so the file never has rivals from two GPUs. What ran when
a node was lost is a suspect: it waits until the rest are dealt, and then has a host to itself. So a second
loss is its own doing, and can cost the others nothing.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from adaptbench.experiment.events import Finished
from adaptbench.workers.jobs import Case, Failed


@dataclass(eq=False)
class Group:
    cases: list[Case]
    is_suspect: bool = False
    finished: list[Finished] = field(default_factory=list)


@dataclass(eq=False)
class Slot:
    """One GPU of a node, or its host, for as long as there is work for it."""

    node: int
    host: str
    uuid: str | None  # None for host code
    groups: dict[int, Group] = field(default_factory=dict)  # the unfinished ones, by each case's index
    latest: Case | None = None  # to be started

    @property
    def device(self) -> str:
        return "gpu" if self.uuid else "cpu"


class Ledger:
    def __init__(self, groups: Iterable[list[Case]]) -> None:
        self.left = {"gpu": 0, "cpu": 0}  # specializations that are not yet recorded
        self._waiting: dict[str, deque[Group]] = {device: deque() for device in self.left}
        self._suspects: dict[str, deque[Group]] = {device: deque() for device in self.left}
        self._busy: dict[Slot, bool] = {}  # and whether with a suspect
        self._struck: dict[int, str] = {}  # the host that was lost, by the index of what it ran
        for cases in groups:
            self._waiting[cases[0].device].append(Group(cases))
            self.left[cases[0].device] += len(cases)

    def has_work_for(self, slot: Slot) -> bool:
        return bool(self._source(slot))

    def deal(self, slot: Slot, count: int, slots: int) -> list[Case]:
        """Up to `count` groups, and fewer towards the end, so that the slots finish together."""
        source, cases = self._source(slot), []
        if not source:
            return []
        for _ in range(1 if source[0].is_suspect else max(1, min(count, len(source) // (2 * slots)))):
            group = source.popleft()
            self._busy[slot] = group.is_suspect
            slot.groups |= {case.index: group for case in group.cases}
            cases += group.cases
        return cases

    def finish(self, slot: Slot, finished: Finished) -> list[Finished]:
        """Returns what is now to be recorded."""
        group = slot.groups[finished.case.index]
        group.finished.append(finished)
        if len(group.finished) < len(group.cases):
            return []
        for member in group.cases:
            del slot.groups[member.index]
        if not slot.groups:
            del self._busy[slot]
        self.left[slot.device] -= len(group.cases)
        return group.finished

    def take_back(self, slot: Slot, *, died: bool) -> list[Finished]:
        """Its groups wait again, whole. Returns the failure of what has now ended two nodes."""
        self._busy.pop(slot, None)
        failed: list[Finished] = []
        culprit = slot.latest if died else None
        for group in reversed(dict.fromkeys(slot.groups.values())):
            cases, is_suspect = group.cases, group.is_suspect
            if culprit is not None and slot.groups.get(culprit.index) is group:
                if culprit.index in self._struck:
                    failed.append(Finished(culprit, _failure(self._struck[culprit.index], slot.host)))
                    cases = [case for case in cases if case.index != culprit.index]
                    self.left[slot.device] -= 1
                self._struck[culprit.index], is_suspect = slot.host, True
            if cases:
                waiting = self._suspects if is_suspect else self._waiting
                waiting[slot.device].appendleft(Group(cases, is_suspect))
        slot.groups = {}
        return failed

    def _source(self, slot: Slot) -> deque[Group] | None:
        neighbours = [other for other in self._busy if other.host == slot.host]
        # Host code would be slowed by the node's GPUs' processes, and would slow their launches.
        if any(self._busy[o] or (o.node == slot.node and o.device != slot.device) for o in neighbours):
            return None
        return self._waiting[slot.device] or (None if neighbours else self._suspects[slot.device])


def _failure(first_host: str, second_host: str) -> Failed:
    return Failed(
        error=f"Two Dask workers were lost while it ran, on {first_host} and then on {second_host}. It may "
        "use up the machine's memory or crash the driver; see the workers' logs."
    )
