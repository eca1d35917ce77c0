"""Finds a callable that keeps memory on every call, in time to stop before there is none left."""

import gc
from itertools import pairwise
from statistics import median

from adaptbench.engine.protocols import Memory
from adaptbench.record.warning import ResultWarning
from adaptbench.units import format_bytes

_PARTS = 3  # growth must show in each, since a cache that fills and then stays is no leak
_MOST_LOOKS = 256
_CURE = "Let go of what a call returns or stores, such as a loss with its autograd graph, or do so in reset=."


class GrowthWatch:
    """A set of buffers may gain pages or gradients when it is first used, which ends with the last set."""

    def __init__(self, memory: Memory, buffer_sets: int) -> None:
        self._memory, self._buffer_sets = memory, buffer_sets
        self._used_all_sets = False
        self._looks: list[tuple[int, int]] = []  # the calls so far, and the bytes kept since the first look
        self._held = self._kept = 0
        self._kept_at_collection: int | None = None

    def look(self, calls: int) -> None:
        """After some calls. The first look comes after the first call, which may keep what it likes."""
        held = self._memory.held_bytes()
        self._kept += held - self._held if self._looks else 0
        self._held = held
        if self._kept < 0:  # Something older was freed.
            self._looks, self._kept = [], 0
        if not self._used_all_sets and calls >= self._buffer_sets:
            self._used_all_sets = True
            self._looks, self._kept, self._kept_at_collection = [], 0, None
        if len(self._looks) >= _MOST_LOOKS:
            del self._looks[1::2]
        if not self._looks or calls > self._looks[-1][0]:
            self._looks.append((calls, self._kept))
        if self._kept_at_collection is None and self._bytes_per_call():
            # Clear out older garbage now, or freeing it later would hide the growth.
            self._kept_at_collection = self._kept
            gc.collect()
            self.skip()

    def skip(self) -> None:
        """What has changed since the last look was somebody else's doing."""
        self._held = self._memory.held_bytes()

    def has_room_for(self, calls: int) -> bool:
        needed = 2 * calls * self._bytes_per_call()
        if not needed or needed < self._memory.free_bytes():
            return True
        return not self._is_more_than_garbage()

    def warning(self, *, stopped: bool) -> ResultWarning | None:
        per_call = self._bytes_per_call()
        if not per_call or not (stopped or self._used_all_sets) or not self._is_more_than_garbage():
            return None
        left = int(self._memory.free_bytes() / per_call)
        early = " The measurement was stopped early for that." if stopped else ""
        return ResultWarning(
            "growing_memory",
            f"Each call keeps {format_bytes(per_call)}, so memory would run out after about {left:,} more."
            f"{early} The time may include allocating it. {_CURE}",
        )

    def explain(self, error: BaseException) -> None:
        """Name the likely cause on an error that came before there could be a warning."""
        if len(self._looks) > 1 and self._kept > self._memory.free_bytes() / 2:
            per_call = self._kept / (self._looks[-1][0] - self._looks[0][0])
            error.add_note(f"growing_memory: Each call kept {format_bytes(per_call)}. {_CURE}")

    def _bytes_per_call(self) -> float:
        """0 unless the growth is steady."""
        looks, memory = self._looks, self._memory
        if len(looks) <= _PARTS or self._kept < memory.least_growth_bytes:
            return 0.0
        edges = [looks[(len(looks) - 1) * part // _PARTS] for part in range(_PARTS + 1)]
        rates = [(b[1] - a[1]) / (b[0] - a[0]) for a, b in pairwise(edges)]
        per_call = median(rates)
        still = looks[-1][1] > looks[-3][1]
        if 2 * per_call * (looks[-1][0] - looks[0][0]) < memory.least_growth_bytes:
            return 0.0  # One leap has made up the amount, beside a trickle.
        return per_call if still and min(rates) >= max(per_call / 2, memory.least_bytes_per_call) else 0.0

    def _is_more_than_garbage(self) -> bool:
        """Arrays in reference cycles pile up too, but only until the collector comes by."""
        gc.collect()
        before = self._held
        self.skip()
        if before - self._held <= (self._kept - (self._kept_at_collection or 0)) / 2:
            return True
        self._looks, self._kept, self._kept_at_collection = [(self._looks[-1][0], 0)], 0, 0
        return False
