"""Run jobs one after another, each in a fresh process, so that each starts clean and fails alone."""

import multiprocessing
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

Row = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
ADAPTBENCH = (sys.executable, "-m", "adaptbench")
IMPORT_LIMIT_SECS = 300


@dataclass(frozen=True)
class Job:
    """A generator of rows, named "module:function" so that only its own process imports it."""

    function: str
    arguments: dict[str, Any] = field(default_factory=dict)


def run_jobs(jobs: Sequence[Job], timeout_secs: float) -> Iterator[list[Row]]:
    """Yield each job's rows. A job that raises, dies or hangs keeps its rows and gains one with "error".

    All the processes import at once, which takes seconds with PyTorch and touches no GPU. Then they take
    turns, and each has ended before the next creates its CUDA context.
    """
    context = multiprocessing.get_context("spawn")
    workers = []
    try:
        for job in jobs:
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(job, theirs))
            process.start()
            theirs.close()
            workers.append((process, ours))
        for _, pipe in workers:
            pipe.poll(IMPORT_LIMIT_SECS)
        for process, pipe in workers:
            rows = list(_collect(pipe, timeout_secs))
            process.kill()
            process.join()
            yield rows
    finally:
        for process, _ in workers:
            process.kill()
            process.join()


def failure(error: BaseException) -> Row:
    """Print the end of the traceback, and return the row that stands for it."""
    traceback.print_exception(error, limit=-3, chain=False)
    return {"error": f"{type(error).__name__}: {error}"}


def environment(**variables: str) -> dict[str, str]:
    """The environment in which `ADAPTBENCH` is this checkout's, from any folder."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return os.environ | {"PYTHONPATH": path} | variables


def run_command(
    *words: str, folder: Path, checkout: Path = ROOT, codes: Sequence[int] = (0,), timeout_secs: float = 120
) -> float:
    """Run that checkout's `adaptbench` in `folder`, and return its wall time."""
    path = os.pathsep.join(filter(None, [str(checkout), os.environ.get("PYTHONPATH")]))
    start = time.perf_counter()
    done = subprocess.run(
        [*ADAPTBENCH, *words],
        cwd=folder,
        env=environment(PYTHONPATH=path),
        capture_output=True,
        text=True,
        timeout=timeout_secs,
    )
    if done.returncode not in codes:
        raise RuntimeError(f"Exit code {done.returncode}: {done.stdout[-600:]}{done.stderr[-600:]}")
    return time.perf_counter() - start


def _collect(pipe: Connection, timeout_secs: float) -> Iterator[Row]:
    deadline = time.monotonic() + timeout_secs
    with suppress(OSError):
        pipe.send("go")
    try:
        while pipe.poll(max(0.0, deadline - time.monotonic())):
            message = pipe.recv()
            if message == "done":
                return
            if message != "ready":
                yield message
        yield {"error": f"The process was stopped after {timeout_secs:g} s."}
    except (EOFError, OSError):
        yield {"error": "The process died."}


def _serve(job: Job, pipe: Connection) -> None:
    module, name = job.function.split(":")
    try:
        try:
            function = getattr(import_module(module), name)
        finally:
            pipe.send("ready")
            pipe.recv()
        for row in function(**job.arguments):
            pipe.send(row)
    except (EOFError, KeyboardInterrupt):
        return
    except Exception as error:
        pipe.send(failure(error))
    sys.stdout.flush()
    pipe.send("done")
