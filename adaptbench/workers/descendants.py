"""Finding and ending the processes that users' code has started. Complete on Linux only."""

import ctypes
import os
import signal
import sys
from collections.abc import Collection
from contextlib import suppress

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_PF_EXITING = 4


def adopt_orphans(adopt: bool = True) -> None:
    """Become the parent of any descendant whose own parent ends, so that not even a daemon gets away."""
    _prctl(_PR_SET_CHILD_SUBREAPER, adopt)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def children() -> set[int]:
    return {pid for pid, parent in _parents().items() if parent == os.getpid()}


def descendants() -> set[int]:
    parents, found, generation = _parents(), set(), {os.getpid()}
    while generation := {pid for pid, parent in parents.items() if parent in generation}:
        found |= generation
    return found


def threads(pid: int) -> list[str]:
    """The folders in /proc of a process's threads."""
    try:
        return [f"/proc/{pid}/task/{thread}" for thread in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def is_busy(thread: str) -> bool:
    """Whether it is on a CPU, or waits for one or for the disk."""
    return _status(thread)[:1] in ([b"R"], [b"D"])


def has_ended(thread: str) -> bool:
    """One that has been joined stays in /proc until the kernel has had the time to clear it away."""
    status = _status(thread)
    return not status or bool(int(status[6]) & _PF_EXITING)


def kill_children(spared: Collection[int] = ()) -> None:
    """Kill and reap this process's children, then the orphans that this leaves it, until none is left."""
    spared = set(spared)
    while victims := children() - spared:
        for pid in victims:
            try:
                os.kill(pid, signal.SIGKILL)
            except OSError:  # It has gone, or runs as another user.
                spared.add(pid)
        for pid in victims - spared:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)


def _parents() -> dict[int, int]:
    """Each process's parent. Empty if this one has no child, which spares a walk through all of /proc."""
    if sys.platform != "linux":
        return {}
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        pids = filter(str.isdigit, os.listdir("/proc"))
    except (ChildProcessError, FileNotFoundError):
        return {}
    return {int(pid): int(status[1]) for pid in pids if (status := _status(f"/proc/{pid}"))}


def _status(folder: str) -> list[bytes]:
    """The state, the parent and so on; nothing once it has gone."""
    try:
        with open(f"{folder}/stat", "rb") as status:
            return status.read().rpartition(b")")[2].split()  # The name, in brackets, may hold anything.
    except OSError:
        return []


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
