"""The worker's parent: a small process that sees to it that nothing outlives the supervisor.

A supervisor that is killed can clean up nothing, and a worker stuck in C code notices nothing. The keeper
only waits. Once the worker ends, or the supervisor's end of the lifeline closes, it kills the worker and
all that the worker started, and sends the worker's exit status down the lifeline.

If the keeper is killed, the worker dies with it, and what that had started falls to the keeper's own parent,
which ends it: the template, or else a process that does nothing more.
"""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait

from adaptbench.workers import descendants


def main(lifeline: str, channel: str, dump: str) -> None:
    def work() -> None:
        from adaptbench.workers.serve import serve

        serve(int(channel), int(dump))

    descendants.adopt_orphans()
    if keeper := os.fork():
        _ignore_signals()
        os.close(int(channel))
        os.waitpid(keeper, 0)
        descendants.kill_children()
        os._exit(0)
    keep(int(lifeline), int(channel), work)


def keep(lifeline: int, channel: int, work: Callable[[], None]) -> None:
    """Fork a worker that calls `work` and returns. This process becomes its keeper, and never does."""
    descendants.adopt_orphans()
    worker = os.fork()
    if worker == 0:
        descendants.die_with_parent()
        descendants.adopt_orphans()  # so that it sees all that a benchmark leaves running
        os.setpgid(0, 0)
        os.close(lifeline)
        work()
        return
    os.close(channel)
    status = _wait(worker, lifeline)
    with suppress(OSError):
        os.killpg(worker, signal.SIGKILL)
    if status is None:
        os.kill(worker, signal.SIGKILL)
        status = os.waitpid(worker, 0)[1]
    descendants.kill_children()
    with suppress(OSError):
        os.write(lifeline, b"%d" % os.waitstatus_to_exitcode(status))
    os._exit(0)


def _ignore_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # Schedulers signal every process of a job.
        signal.signal(number, signal.SIG_IGN)


def _wait(worker: int, lifeline: int) -> int | None:
    """The worker's wait status, or None if the lifeline closed first."""
    _ignore_signals()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda number, frame: None)
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == worker:
            return status
        if pid == 0:
            if lifeline in wait([lifeline, woken]):
                return None
            os.read(woken, 4096)
