"""Finding and ending the processes that users' code has started. Complete on Linux only."""

import ctypes
import os
import signal
import sys
from collections.abc import Collection
from contextlib import suppress

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans(adopt: bool = True) -> None:
    """Become the parent of any descendant whose own parent ends, so that not even a daemon gets away."""
    _prctl(_PR_SET_CHILD_SUBREAPER, adopt)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def children() -> set[int]:
    found = set()
    with suppress(FileNotFoundError):
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as status:
                # The name, in brackets, may hold anything. After it come the state and the parent.
                if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.add(int(pid))
    return found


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


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
