"""Runs compilations in forks of this process, one for each core.

Unlike threads, forks do not share Python's lock, can be stopped, and may crash. They cannot use the GPU.
"""

import faulthandler
import gc
import os
import pickle
import re
import signal
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import NoReturn

from adaptbench.errors import CompileError

Job = Callable[[], object]

_TICK_SECS = 0.2
_MOST_CAUSES = 8
_WANTED_THE_GPU = re.compile("forked subprocess|NOT_INITIALIZED|initialization error")


@dataclass(frozen=True)
class Failure:
    """An error and its causes: each in words, and pickled if it can be."""

    chain: list[tuple[str, bytes]]

    @classmethod
    def of(cls, error: BaseException | None) -> "Failure":
        chain: list[tuple[str, bytes]] = []
        while error is not None and len(chain) < _MOST_CAUSES:
            pickled, cause = b"", error.__cause__
            error.__cause__ = error.__context__ = None  # Once Dask is imported, they would be pickled too.
            with suppress(Exception):
                pickled = pickle.dumps(error)
            chain.append((f"{type(error).__name__}: {error}", pickled))
            error = cause
        return cls(chain)

    def error(self) -> BaseException:
        """A new one each time, since an error that has been raised holds its caller's arrays."""
        cause = None
        for words, pickled in reversed(self.chain):
            error: BaseException = CompileError(words)
            with suppress(Exception):
                error = pickle.loads(pickled)
            error.__cause__, cause = cause, error
        return error


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(
    jobs: Sequence[Job], secs: float, limit_secs: float, tick: Callable[[int, int], None]
) -> dict[int, Failure | None]:
    """How each job ended, by its place. Those that `secs` cut short are missing. No fork outlives this."""
    ended: dict[int, Failure | None] = {}
    # From both ends. The largest tiles take many times the longest, lie at one end, and must not start last.
    waiting = deque(sorted(range(len(jobs)), key=lambda job: min(job, len(jobs) - 1 - job)))
    deadline = time.monotonic() + secs
    forks: list[_Fork] = []
    most = cores()
    try:
        while waiting or forks:
            if waiting and len(forks) < most:
                try:
                    forks.append(_Fork(jobs))
                except OSError:  # No memory or processes are left. With no fork at all, the caller compiles.
                    if not (most := len(forks)):
                        return ended | dict.fromkeys(waiting)
                else:
                    forks[-1].start(waiting.popleft())
                    continue
            ready = wait([fork.line for fork in forks], _TICK_SECS)
            for fork in list(forks):
                if fork.line in ready:
                    ended[fork.job] = fork.answer()
                elif time.monotonic() - fork.since > limit_secs:
                    ended[fork.job] = fork.give_up(f"took over {limit_secs:g} s. Raise --timeout-secs")
                else:
                    continue
                if waiting and not fork.line.closed:
                    fork.start(waiting.popleft())
                else:
                    forks.remove(fork)
                    fork.end()
            tick(len(ended), len(jobs))
            if time.monotonic() > deadline and None in ended.values():
                break
    finally:
        for fork in forks:
            fork.end()
    return ended


class _Fork:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.line, theirs = Pipe()
        self.job, self.since, self._status = 0, 0.0, 0
        _flush()  # or what is buffered would be printed twice
        with warnings.catch_warnings(action="ignore"):  # of threads, which a compiler does not wait for
            self._pid = os.fork()
        if not self._pid:
            _serve(jobs, theirs, self.line)
        theirs.close()
        with suppress(OSError):
            os.setpgid(self._pid, self._pid)  # so that ptxas and the like can be ended with it

    def start(self, job: int) -> None:
        self.job, self.since = job, time.monotonic()
        with suppress(OSError):  # Its death is seen in `answer`.
            self.line.send(job)

    def answer(self) -> Failure | None:
        try:
            failure: Failure | None = self.line.recv()
        except (EOFError, OSError):
            self.end()
            code = os.waitstatus_to_exitcode(self._status)
            return self.give_up(f"crashed ({signal.strsignal(-code) if code < 0 else f'status {code}'})")
        return failure

    def give_up(self, what: str) -> Failure:
        self.end()
        return Failure([(f"The compiler {what}.", b"")])

    def end(self) -> None:
        if self.line.closed:
            return
        self.line.close()
        for kill in (os.killpg, os.kill):
            with suppress(OSError):
                kill(self._pid, signal.SIGKILL)
        with suppress(OSError):
            self._status = os.waitpid(self._pid, 0)[1]


def _serve(jobs: Sequence[Job], line: Connection, other_end: Connection) -> NoReturn:
    try:
        gc.freeze()  # The parent's garbage may hold GPU memory, which is not ours to free.
        faulthandler.disable()
        other_end.close()
        while True:
            job, failure = jobs[line.recv()], None
            try:
                job()
            except Exception as error:
                failure = Failure.of(error)
                if any(_WANTED_THE_GPU.search(words) for words, _ in failure.chain):
                    failure = None  # The caller will miss the cache, and compile it where there is one.
            _flush()
            line.send(failure)
    finally:
        os._exit(1)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()
