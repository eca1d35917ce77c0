"""Forking workers from a process that has imported the benchmarks, so that each need not import them again.

A fork copies memory and nothing else: no threads, no child processes and no CUDA state. So the template runs
no benchmark and makes no CUDA call, and where the imports have left more than memory, it is no template.
"""

import atexit
import ctypes
import gc
import io
import os
import pkgutil
import random
import signal
import sys
import threading
import traceback
import warnings
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from adaptbench.workers import descendants, keeper, libcuda

# What every worker would import by itself. NumPy loads these parts of itself on first use.
_FOR_ALL = ("adaptbench.measuring.execute", "numpy.ma", "numpy.random")
_FOR_GPU = ("cuda.bindings.driver", "cuda.bindings.nvrtc", "pynvml")
_FORK_SAFE_THREADS = ("jemalloc_bg_thd",)  # PyArrow's, which comes with pandas
# PyTorch seeds itself with 64 random bits. People choose smaller numbers.
_LEAST_RANDOM_SEED = 1 << 48


class Template:
    """Make it before the benchmarks are imported, so that it can tell what they changed."""

    def __init__(self) -> None:
        self._files = _open_files()
        self._unseeded = random.getstate()
        self._has_forked = False

    def prepare(self, *, uses_gpu: bool) -> str | None:
        """Import what the workers will need. Returns what stands in the way of forking, if anything."""
        if sys.platform != "linux":
            return "forking is safe on Linux only"
        # Only after the benchmarks' own imports, which may have set OMP_NUM_THREADS for NumPy to read.
        _import_ahead(uses_gpu)
        if libcuda.is_initialized():
            return "CUDA is initialized"
        if threading.active_count() > 1:
            return "a Python thread is running"
        if descendants.descendants():
            return "a child process is running"
        if opened := _open_files() - self._files:  # Workers would share its position and its buffer.
            return f"{min(opened)[1]} is open"
        if threads := _lasting_threads():  # An OpenMP pool or JAX's back end would wait for them for ever.
            return f"the thread {threads[0]} is running"
        return None

    def fork(self, descriptors: Sequence[int], serve: Callable[[int, int], None]) -> int:
        """Start a keeper, whose worker calls `serve(channel, dump)`. Returns the keeper's id."""
        lifeline, channel, dump, prints = descriptors
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:  # earlier keepers
                pass
        descendants.kill_children()  # what one that was killed has left
        state = random.getstate()

        def work() -> None:
            if _framework_refuses():
                os._exit(1)
            gc.freeze()  # Looking through all that was imported would copy its pages.
            _seed_as_if_fresh(None if state == self._unseeded else state)
            _forget_exit_handlers()
            files = _open_files()
            serve(channel, dump)
            _leave(files)

        if (child := _fork()) == 0:
            try:
                for standard in (1, 2):
                    os.dup2(prints, standard)
                os.close(prints)
                keeper.keep(lifeline, channel, work)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        for descriptor in descriptors:
            os.close(descriptor)
        self._has_forked = True
        return child

    def leave(self) -> None:
        """End this process as its workers end, if it has had any."""
        if self._has_forked:
            _leave(self._files)


def _import_ahead(uses_gpu: bool) -> None:
    names = list(_FOR_ALL)
    if uses_gpu:
        backend = import_module("adaptbench.backends.cuda")
        names += _FOR_GPU
        names += [found.name for found in pkgutil.walk_packages(backend.__path__, f"{backend.__name__}.")]
    for name in names:
        with suppress(Exception):  # The worker will meet the same error, and report it.
            import_module(name)


def _open_files() -> set[tuple[str, str]]:
    """The files, sockets and GPUs that this process holds, each as its descriptor and its name."""
    found = set()
    with suppress(OSError):
        for descriptor in os.listdir("/proc/self/fd"):
            with suppress(OSError):
                name = os.readlink(link := f"/proc/self/fd/{descriptor}")
                if os.path.isfile(link) or name.startswith(("socket:", "/dev/nvidia")):
                    found.add((descriptor, name))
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
    return _other_threads()


def _other_threads() -> list[str]:
    names = []
    for thread in descendants.threads(os.getpid()):
        with suppress(OSError), open(f"{thread}/comm", errors="replace") as name:
            if os.path.basename(thread) != str(os.getpid()) and not descendants.has_ended(thread):
                names.append(name.read().strip())
    return [name for name in names if name not in _FORK_SAFE_THREADS]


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
            numpy.seed()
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


def _leave(earlier_files: set[tuple[str, str]]) -> NoReturn:
    """Python's own way out takes PyTorch as long as a worker's whole start."""
    atexit._run_exitfuncs()
    if _open_files() - earlier_files:
        _flush_files()
    os._exit(0)


def _flush_files() -> None:
    ctypes.CDLL(None).fflush(None)
    for found in gc.get_objects():
        if issubclass(type(found), io.TextIOWrapper | io.BufferedWriter | io.BufferedRandom):
            with suppress(OSError, ValueError):
                found.flush()
