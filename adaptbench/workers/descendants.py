"""Finding and ending the processes that users' code has started. Complete on Linux only."""

import ctypes
import os
import signal
import sys
from collections.abc import Collection
from contextlib import suppress

import psutil

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans(adopt: bool = True) -> None:
    """Become the parent of any descendant whose own parent ends, so that not even a daemon gets away."""
    _prctl(_PR_SET_CHILD_SUBREAPER, adopt)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def children(*, recursive: bool = False) -> set[int]:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:  # There is none, which spares a look at every process of the machine.
        return set()
    except AttributeError:  # macOS
        pass
    return {child.pid for child in psutil.Process().children(recursive)}


def threads(pid: int) -> set[int]:
    """psutil would read a file for each, which takes a good part of a short round."""
    try:
        return set(map(int, os.listdir(f"/proc/{pid}/task")))
    except OSError:
        return set()


def status(pid: int) -> str:
    """Of a process or, on Linux, of a thread."""
    try:
        return psutil.Process(pid).status()
    except psutil.Error:
        return psutil.STATUS_DEAD


def is_busy(thread: int) -> bool:
    """Whether it is on a CPU, or waits for one or for the disk."""
    return status(thread) in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


def has_ended(pid: int) -> bool:
    return status(pid) in (psutil.STATUS_DEAD, psutil.STATUS_ZOMBIE)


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
