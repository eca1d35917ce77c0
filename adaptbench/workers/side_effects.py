"""What a benchmark leaves behind in its process that would slow or break the next one.

What libraries do by themselves does not count: their idle pools, and the variables that they set on import.
"""

import gc
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

import psutil

from adaptbench.suite.tracebacks import is_ours
from adaptbench.workers import descendants, libcuda, switches

_FRAMEWORKS = {"torch", "triton", "jax", "jaxlib", "cupy", "numba", "numpy", "cuda"}
# A pool spins for a while after its last job: Intel's OpenMP for 0.2 s, the longest that we know of.
_SETTLING_SECS = 0.3
_LOOK_EVERY_SECS = 0.002
_QUIET_LOOKS = 4
# Inductor's pool takes seconds to start, and a new worker would only start it again.
_COMPILE_POOL = "compile_worker"
_MOST_MEMORY_SHARE = 0.25  # With more taken, the next benchmark might fail where it would pass alone.


class SideEffects:
    """One for each process, since memory adds up from one benchmark to the next."""

    def __init__(self) -> None:
        self._first_shares: dict[str, float] = {}

    @contextmanager
    def watch(self) -> Iterator[list[str]]:
        """Once the block has ended, the list says in words what it left behind."""
        found: list[str] = []
        self._first_shares = _memory_shares() | self._first_shares
        settings, threads, in_users_code = switches.read(), _all_threads(), _threads_in_users_code()
        with _variables_changed() as variables:
            yield found
        found += [f"{name} changed" for name in (*switches.changed(settings, switches.read()), *variables)]
        busy = not _threads_in_users_code() - in_users_code and _others_stay_busy(threads)
        # Asked again, since a thread that has only just started may not have been in the user's code yet.
        if _threads_in_users_code() - in_users_code:
            found.append("a thread running")
        elif busy:
            found.append("a thread or a process busy")
        if self._memory_taken():
            _release_memory()
            found += [f"much of {whose} memory taken" for whose in self._memory_taken()]

    def _memory_taken(self) -> list[str]:
        return [
            whose
            for whose, share in _memory_shares().items()
            if share - self._first_shares.get(whose, share) > _MOST_MEMORY_SHARE
        ]


def _is_users(frame: FrameType) -> bool:
    file, package = frame.f_code.co_filename, str(frame.f_globals.get("__name__")).partition(".")[0]
    installed = "site-packages" in file or "dist-packages" in file or package in _FRAMEWORKS
    return not (installed or package in sys.stdlib_module_names or is_ours(file))


def _stack(frame: FrameType) -> list[FrameType]:
    return [outer for outer, _ in traceback.walk_stack(frame)]


@contextmanager
def _variables_changed() -> Iterator[list[str]]:
    """The environment variables that the user's own code has changed, other than during an import."""
    changed: list[str] = []
    before, touched = dict(os.environ), set()
    originals = {name: getattr(os, name) for name in ("putenv", "unsetenv")}  # os.environ calls these

    def noting(original: Any) -> Any:
        def call(key: Any, *value: Any) -> None:
            modules = [(str(f.f_globals.get("__name__")), f) for f in _stack(sys._getframe(1))]
            callers = (f for name, f in modules if name.partition(".")[0] not in sys.stdlib_module_names)
            importing = any(name.startswith("importlib") for name, _ in modules)
            if not importing and (caller := next(callers, None)) and _is_users(caller):
                touched.add(os.fsdecode(key))
            original(key, *value)

        return call

    vars(os).update({name: noting(original) for name, original in originals.items()})
    try:
        yield changed
    finally:
        vars(os).update(originals)
    changed += [f"the variable {key}" for key in sorted(touched) if os.environ.get(key) != before.get(key)]


def _threads_in_users_code() -> set[int | None]:
    """Even one that sleeps, since it may wake at any time."""
    timers = {
        thread.ident
        for thread in threading.enumerate()
        if isinstance(thread, threading.Timer) and not thread.finished.is_set()
    }
    return timers | {
        ident
        for ident, frame in sys._current_frames().items()
        if ident != threading.get_ident() and any(map(_is_users, _stack(frame)))
    }


def _all_threads() -> set[int]:
    """Those of this process and of its descendants."""
    found = descendants.threads(os.getpid())
    for pid in descendants.children(recursive=True):
        with suppress(psutil.Error):
            if _COMPILE_POOL not in " ".join(psutil.Process(pid).cmdline()):
                found |= descendants.threads(pid)
    return found


def _others_stay_busy(known: set[int]) -> bool:
    """By the scheduler's state, which unlike CPU time does not depend on how loaded the machine is."""
    deadline, quiet = time.monotonic() + _SETTLING_SECS, 0
    # Listed anew for each look, since a process may start the busy one and then only wait for it.
    while quiet < _QUIET_LOOKS and (threads := _all_threads() - known):
        quiet = 0 if any(map(descendants.is_busy, threads)) else quiet + 1
        if not quiet and time.monotonic() > deadline:
            return True
        time.sleep(_LOOK_EVERY_SECS)
    return False


def _memory_shares() -> dict[str, float]:
    shares = {"the host's": psutil.Process().memory_percent() / 100}
    # JAX takes most of the GPU's memory as it starts, and would again in a new worker.
    if "jax" not in sys.modules and (share := libcuda.used_memory_share()) is not None:
        shares["the GPU's"] = share
    return shares


def _release_memory() -> None:
    """What only a cycle or an allocator's cache holds is cheaper to free than a worker is to replace."""
    gc.collect()
    with suppress(Exception):
        sys.modules["torch"].cuda.empty_cache()
    with suppress(Exception):
        sys.modules["cupy"].get_default_memory_pool().free_all_blocks()
