"""Forking a process that has done its imports, so that its children need not do them again.

A fork copies memory and nothing else: no threads, no child processes and no CUDA state. So a process that is
forked runs no benchmark and makes no CUDA call, and where its imports have left more than memory, it is not.
"""

import atexit
import ctypes
import gc
import io
import os
import pkgutil
import random
import signal
import stat
import sys
import threading
import time
import traceback
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from itertools import chain
from typing import Any, NoReturn

import psutil

from adaptbench.workers import descendants, libcuda

# What every worker would import by itself. NumPy loads these parts of itself on first use.
_FOR_ALL = ("adaptbench.measuring.execute", "numpy.ma", "numpy.random")
_FOR_GPU = ("cuda.bindings.driver", "cuda.bindings.nvrtc", "pynvml")
_FORK_SAFE_THREADS = ("jemalloc_bg_thd",)  # PyArrow's, which comes with pandas
# PyTorch seeds itself with 64 random bits. People choose smaller numbers.
_LEAST_RANDOM_SEED = 1 << 48
_MEMORY_DEVICES = 1  # the major number of /dev/null, /dev/urandom and their like, which forks can share
# A thread that has been joined is listed until the kernel has had the time to clear it away.
_THREAD_LOOKS, _LOOK_SECS = 25, 0.002


class Forker:
    """Make it before anything is imported, so that it can tell what that has changed."""

    def __init__(self) -> None:
        self._files = _open_files()
        self._unseeded = random.getstate()
        self._children: set[int] = set()

    def obstacle(self) -> str | None:
        """What stands in the way of forking, if anything."""
        if sys.platform != "linux":
            return "forking is safe on Linux only"
        if libcuda.is_initialized():
            return "CUDA is initialized"
        if threading.active_count() > 1:
            return "a Python thread is running"
        if descendants.children() - self._children:
            return "a child process is running"
        if _open_files() - self._files:  # Children would share its position and its buffer.
            return "a file, a socket or a device is open"
        if threads := _lasting_threads():  # An OpenMP pool or JAX's back end would wait for them for ever.
            return f"the thread {threads[0]} is running"
        return None

    def fork(self, work: Callable[[], object]) -> int:
        """Start a child that calls `work` and ends."""
        state = random.getstate()
        if child := _fork():
            self._children.add(child)
            return child
        try:
            descendants.die_with_parent()
            descendants.adopt_orphans()  # so that it sees all that a benchmark leaves running
            os.setpgid(0, 0)
            if not _framework_refuses():
                gc.freeze()  # Looking through all that was imported would copy its pages.
                _seed_as_if_fresh(None if state == self._unseeded else state)
                _forget_exit_handlers()
                work()
        except BaseException:
            traceback.print_exc()
        os._exit(1)

    def reap(self, child: int, grace_secs: float) -> int:
        """Returns its exit status. What it had started has fallen to this process, and is ended too."""
        deadline = time.monotonic() + grace_secs
        while not descendants.has_ended(child) and time.monotonic() < deadline:
            time.sleep(_LOOK_SECS)
        for kill in (os.killpg, os.kill):
            with suppress(OSError):
                kill(child, signal.SIGKILL)
        status = 0
        with suppress(ChildProcessError):  # The imports have told the kernel to reap children.
            status = os.waitpid(child, 0)[1]
        self._children.discard(child)
        descendants.kill_children(spared=self._children)
        return os.waitstatus_to_exitcode(status)

    def leave(self) -> NoReturn:
        """End this process. Python's own way out takes PyTorch as long as a worker's whole start."""
        for child in list(self._children):
            self.reap(child, 0)
        atexit._run_exitfuncs()
        if _open_files() - self._files:
            _flush_files()
        os._exit(0)


def preload(frameworks: list[str], *, for_gpu: bool) -> None:
    """Call it only after the user's own imports, which may have set OMP_NUM_THREADS for NumPy to read."""
    was_collecting = gc.isenabled()
    gc.disable()  # Imports make much to keep and little garbage, and looking for that takes a tenth of them.
    for name in chain(frameworks, _FOR_ALL, _gpu_modules() if for_gpu else ()):
        with suppress(Exception):  # The user's file or the worker will meet the same error, and report it.
            import_module(name)
    if for_gpu and "triton" in sys.modules:
        _prepare_triton()
    gc.freeze()
    if was_collecting:
        gc.enable()


def _prepare_triton() -> None:
    """A process's first launch hashes Triton's own 500 MB, for half a second. That needs no GPU."""
    with suppress(Exception):  # It is private, and a version without it only starts more slowly.
        home = sys.modules["triton.runtime.cache"]
        (home if hasattr(home, "triton_key") else sys.modules["triton.compiler.compiler"]).triton_key()
        import_module("triton.compiler.code_generator")
        import_module("triton.runtime.build").platform_key()  # which starts a program, for 15 ms


def _gpu_modules() -> Iterator[str]:
    yield from _FOR_GPU
    backend = import_module("adaptbench.backends.cuda")
    yield from (found.name for found in pkgutil.walk_packages(backend.__path__, f"{backend.__name__}."))


def _open_files() -> set[tuple[int, int]]:
    """The files, sockets and GPUs that this process holds, each as its descriptor and its inode."""
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            mode, inode, *_ = status = os.fstat(descriptor)
            is_device = stat.S_ISCHR(mode) and os.major(status.st_rdev) != _MEMORY_DEVICES
            if is_device or stat.S_ISREG(mode) or stat.S_ISSOCK(mode):
                found.add((descriptor, inode))
    return found


def _lasting_threads() -> list[str]:
    """The names of the other threads that are left after a fork. OpenBLAS stops its own for one."""
    if not _other_threads():
        return []
    if (child := _fork()) == 0:
        os._exit(0)
    with suppress(OSError):
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    for _ in range(_THREAD_LOOKS):
        if not (names := _other_threads()):
            break
        time.sleep(_LOOK_SECS)
    return names


def _other_threads() -> list[str]:
    names = []
    for thread in descendants.threads(os.getpid()) - {os.getpid()}:
        with suppress(psutil.Error):
            names.append(psutil.Process(thread).name())
    return [name for name in names if not name.startswith(_FORK_SAFE_THREADS)]


def _fork() -> int:
    with warnings.catch_warnings(action="ignore"):  # Python and JAX warn of the threads that we look for.
        return os.fork()


def _framework_refuses() -> bool:
    """PyTorch keeps a mark of its own, which only the forked process can read."""
    return bool(getattr(sys.modules.get("torch.cuda"), "_is_in_bad_fork", bool)())


def _seed_as_if_fresh(state: tuple[Any, ...] | None) -> None:
    """A global generator that the imports seeded goes on from there. Any other gets a seed of its own."""
    if state is not None:
        random.setstate(state)  # Python has reseeded it.
    with suppress(KeyError, AttributeError):
        numpy = sys.modules["numpy.random"]
        if numpy.get_bit_generator().seed_seq is not None:  # numpy.random.seed clears it
            numpy.set_bit_generator(type(numpy.get_bit_generator())())  # unseeded for its own forks too
    with suppress(KeyError, AttributeError):
        generator = sys.modules["torch"].default_generator
        if generator.initial_seed() >= _LEAST_RANDOM_SEED:
            generator.seed()


def _forget_exit_handlers() -> None:
    """Those of the imports are the template's to run: one may delete a folder that the next worker needs."""
    atexit._clear()
    finalize: Any = weakref.finalize
    for finalizer in list(finalize._registry):
        finalizer.atexit = False
    atexit.register(finalize._exitfunc)


def _flush_files() -> None:
    ctypes.CDLL(None).fflush(None)
    for found in gc.get_objects():
        if issubclass(type(found), io.TextIOWrapper | io.BufferedWriter | io.BufferedRandom):
            with suppress(OSError, ValueError):
                found.flush()
