"""Running users' benchmarks in this process, and finding out what each has done to it."""

import gc
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module

from msgspec.structs import replace

from adaptbench.engine.progress import Listener
from adaptbench.frameworks.ranks import is_in_process_group
from adaptbench.record.context import imported_packages, loaded_builds
from adaptbench.record.sources import Sources
from adaptbench.workers import libcuda
from adaptbench.workers.direct import DirectWorker
from adaptbench.workers.failures import failure_from
from adaptbench.workers.interrupts import Interrupted
from adaptbench.workers.jobs import Failed, Job, LoadedCode, NeedsCompile, Outcome
from adaptbench.workers.side_effects import SideEffects


class WatchedWorker(DirectWorker):
    """Make it before any of the user's code is imported, so that it can tell which is theirs."""

    def __init__(self) -> None:
        super().__init__()
        self._sources, self._side_effects = Sources(), SideEffects()
        self._has_run: set[str] = set()
        self._owes_restart = False

    def loaded_code(self, ran_secs: float = 0.0, *, repeated: bool = False) -> LoadedCode:
        return LoadedCode(
            imported_packages(), loaded_builds(), self._sources.loaded(ran_secs, repeated=repeated)
        )

    def own_files(self) -> list[str]:
        return self._sources.files()

    def open_device(self, device: str) -> None:
        """Do what a process does once, so that it does not count against one specialization's timeout."""
        from adaptbench.backends import open_backend

        import_module("adaptbench.measuring.execute")
        open_backend(device)

    def run(self, job: Job, listener: Listener) -> Outcome:
        began, repeated = time.monotonic(), not job.extras and job.case.name in self._has_run
        self._has_run.add(job.case.name)
        watch = nullcontext(list[str]()) if job.kind == "aside" else self._side_effects.watch()
        with watch as left_behind, _surroundings_kept():
            try:
                outcome = super().run(job, listener)
            except Interrupted:
                raise
            except BaseException as error:
                outcome = failure_from(error)
        if isinstance(outcome, Failed):
            gc.collect()  # The traceback's frames held the benchmark's arrays.
        # The other ranks of a collective would wait for a process that has gone.
        is_replaceable = not is_in_process_group()
        self._owes_restart |= bool(left_behind) and is_replaceable
        if job.case.device == "gpu" or libcuda.is_initialized():  # Host code can launch kernels too.
            outcome = _after_gpu_work(outcome)
        # The queue of compilations would go with the process, so a restart waits for a round that measured.
        owed = self._owes_restart and not isinstance(outcome, NeedsCompile)
        return replace(
            outcome,
            code=self.loaded_code(time.monotonic() - began, repeated=repeated),
            left_behind=left_behind,
            needs_restart=outcome.needs_restart or owed,
            is_replaceable=is_replaceable,
            is_worn=is_replaceable and job.extras and _cupti_has_kept_much(),
            process=os.getpid(),
            secs=time.monotonic() - began,
        )


def _after_gpu_work(outcome: Outcome) -> Outcome:
    from adaptbench.backends.cuda import info

    if info.context_is_usable():
        return outcome
    if not isinstance(outcome, Failed):
        outcome = Failed("A kernel's error, such as an illegal access, ended the CUDA context.")
    return replace(outcome, needs_restart=True, is_wrong=True)


def _cupti_has_kept_much() -> bool:
    cupti = sys.modules.get("adaptbench.backends.cuda.timing.cupti")
    return cupti is not None and bool(cupti.has_kept_much())


@contextmanager
def _surroundings_kept() -> Iterator[None]:
    """Otherwise a benchmark would pass or fail by what ran before it in the same process."""
    streams, folder = (sys.stdout, sys.stderr), None
    with suppress(OSError):
        folder = os.getcwd()
    try:
        yield
    finally:
        sys.stdout, sys.stderr = streams
        with suppress(OSError):
            os.chdir(folder or ".")
