"""The peak of one call, worked out from the trace of PyTorch's caching allocator.

The trace has the sizes that were asked for, but PyTorch counts whole blocks. A block is rounded up to 512
bytes, and a large one also keeps what is left before the next block, when that is too little to split off.
"""

from bisect import bisect_left, insort
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

_ROUNDING_BYTES = 512
_SMALL_BYTES = 1 << 20  # the most that a small block holds, and the most that a large one leaves unsplit
_SIGNS = {"alloc": 1, "free_requested": -1}

Entries = Sequence[Mapping[str, Any]]


def replay_peak(trace: Entries, segments: Entries, moved_bytes: int) -> int:
    """`segments` is the state after the call. `moved_bytes` is what PyTorch counted, allocated plus freed."""
    events = [event for event in trace if event["action"] in _SIGNS]
    sizes = [-(-event["size"] // _ROUNDING_BYTES) * _ROUNDING_BYTES for event in events]
    if sum(sizes) != moved_bytes:
        sizes = _with_remainders(events, sizes, segments)
    changes = (_SIGNS[event["action"]] * size for event, size in zip(events, sizes, strict=True))
    return max(accumulate(changes, initial=0))


def _with_remainders(events: Entries, sizes: list[int], segments: Entries) -> list[int]:
    """Undo the events from the last to the first, to know each block's neighbour at the time."""
    walls = [segment["address"] + segment["total_size"] for segment in segments]
    walls += [b["address"] for s in segments for b in s["blocks"] if b["state"] == "active_allocated"]
    walls.sort()
    whole = []
    for event, size in zip(reversed(events), reversed(sizes), strict=True):
        start = event["addr"]
        after = bisect_left(walls, start + size)
        room = walls[after] - start if after < len(walls) else size
        whole.append(room if size > _SMALL_BYTES and room - size <= _SMALL_BYTES else size)
        if event["action"] != "alloc":
            insort(walls, start)
        elif (at := bisect_left(walls, start)) < len(walls) and walls[at] == start:
            del walls[at]
    whole.reverse()
    # By the time a block is freed its neighbour may be gone, so its size is the one that it was given.
    given: dict[int, int] = {}
    for index, event in enumerate(events):
        if event["action"] == "alloc":
            given[event["addr"]] = whole[index]
        else:
            whole[index] = given.pop(event["addr"], whole[index])
    return whole
