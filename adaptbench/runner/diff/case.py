"""One specialization in a diff: its rounds on the two sides, and whether it needs more."""

from typing import Literal

from adaptbench.analysis.pooling import pool
from adaptbench.analysis.sequential import Evidence, Family, PairedRound
from adaptbench.record.model import MeasurementRecord
from adaptbench.record.sources import Digests, joined
from adaptbench.workers.messages import Attempt, Item

SideName = Literal["base", "new"]
SIDES: tuple[SideName, SideName] = ("base", "new")


class Case:
    """`items` has an entry for each side that declares it."""

    def __init__(self, items: dict[SideName, Item], family: Family) -> None:
        self.items = items
        item = items.get("new") or items["base"]
        self.name, self.device = item.name, item.device
        self.evidence = Evidence(family, self.device)
        self.finished = False
        self.alone = False  # the GPU has no room for it beside the other side's process
        self.once = False  # it cannot run twice in one process
        self.rounds = 0
        self.round_secs = 0.0  # what the latest round of both sides cost
        self.ended: dict[SideName, Attempt] = {}  # by a failure or a skip
        self._sources: dict[SideName, Digests] = {side: {} for side in items}
        self._this_pass: list[dict[SideName, MeasurementRecord]] = []
        self._bodies: dict[SideName, list[MeasurementRecord]] = {side: [] for side in items}

    @property
    def paired(self) -> bool:
        return len(self.items) == len(SIDES) and not self.ended

    def add_round(self, attempts: dict[SideName, Attempt]) -> None:
        self.rounds += 1
        ended = {side: attempt for side, attempt in attempts.items() if attempt.body is None}
        if ended and self._this_pass:  # If that is not the cause, it will fail in a fresh process too.
            self.once = True
            return
        self.ended |= ended
        for side, attempt in attempts.items():
            self._sources[side] = joined(self._sources[side], attempt.sources)
        self._this_pass.append({side: a.body for side, a in attempts.items() if a.body is not None})

    def end_pass(self) -> None:
        """Weigh the pass's rounds. The record keeps each side's middle one, or on the host its fastest."""
        rounds, self._this_pass = self._this_pass, []
        for side, kept in self._bodies.items():
            if bodies := [bodies[side] for bodies in rounds if side in bodies]:
                kept.append(sorted(bodies, key=_secs)[0 if self.device == "cpu" else len(bodies) // 2])
        if not self.paired:
            self.finished = True
        elif rounds:
            self.evidence.add_pass([_at_one_gap(bodies["base"], bodies["new"]) for bodies in rounds])
            self.finished = self.evidence.decided

    def outcome(self, side: SideName) -> Attempt | None:
        """How it went on one side, over all the passes. None if it was never tried there."""
        if side in self.ended:
            return self.ended[side]
        if not (bodies := self._bodies.get(side)):
            return None
        return Attempt(body=pool(bodies, processes=range(len(bodies))), sources=self._sources[side])


def _at_one_gap(base: MeasurementRecord, new: MeasurementRecord) -> PairedRound:
    """The two times, had their processes left the same gap between one kernel and the next.

    That gap is fixed for a process, and is most of what a call of several short kernels scatters by.
    """
    base_gap, new_gap = base["calls"].get("gap_secs"), new["calls"].get("gap_secs")
    if base_gap is None or new_gap is None:
        return _secs(base), _secs(new)
    base_gaps, new_gaps = (max((body["calls"].get("kernels_per_call") or 1) - 1, 0) for body in (base, new))
    half = (new_gap - base_gap) / 2
    return _secs(base) + base_gaps * half, _secs(new) - new_gaps * half


def _secs(body: MeasurementRecord) -> float:
    return float(body["time_secs"]["median"])
