"""A process of ours, from the inside: it takes orders until the supervisor hangs up.

All are alike, and differ by what they are told. A fork server imports frameworks; a child of it imports one
benchmark file; and a child of that measures. Each ends what its children have left running. Above the server
stands a keeper that only waits, and does the same for it.
"""

import faulthandler
import importlib
import math
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

from adaptbench.cpp import heartbeat
from adaptbench.engine.progress import Listener, Progress
from adaptbench.errors import AdaptbenchError, UsageError
from adaptbench.record.sources import note_compiled
from adaptbench.workers import descendants, forking, gpus, libcuda, reads
from adaptbench.workers import messages as m
from adaptbench.workers.crashes import DUMP_SIGNAL
from adaptbench.workers.failures import cause_of
from adaptbench.workers.jobs import Job
from adaptbench.workers.watched import WatchedWorker

_PROGRESS_INTERVAL_SECS = 0.1  # Batches can take microseconds, and each message wakes the supervisor.


def main(channel: str, dump: str) -> None:
    """The keeper, in a new Python."""
    descendants.adopt_orphans()
    if server := os.fork():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # Schedulers signal all of a job.
            signal.signal(number, signal.SIG_IGN)
        os.close(int(channel))
        os.waitpid(server, 0)
        descendants.kill_children()
        os._exit(0)
    descendants.adopt_orphans()
    sys.argv = ["adaptbench"]
    if not os.environ.get("PYTHONBREAKPOINT"):  # It may name a remote debugger, which needs no terminal.
        sys.breakpointhook = _refuse_breakpoint
    _Process(int(channel), int(dump), WatchedWorker()).serve()


class _Process:
    def __init__(self, channel: int, dump: int, worker: WatchedWorker) -> None:
        for descriptor in (channel, dump):
            os.set_inheritable(descriptor, False)
        self._pid, self._connection, self._worker = os.getpid(), Connection(channel), worker
        self._forker = forking.Forker()
        _dump_stack_on_death(dump, self._pid)
        heartbeat.listen(lambda: self._send(m.Working()))

    def serve(self) -> NoReturn:
        with suppress(EOFError, ConnectionError):
            while True:
                order = self._connection.recv()
                try:
                    answer = self._obey(order)
                except AdaptbenchError as error:  # A round answers with its own.
                    answer = m.Refused(str(error))
                if answer is not None:
                    self._send(answer)
        self._forker.leave()

    def _obey(self, order: m.Order) -> m.Answer | None:
        worker = self._worker
        match order:
            case Job():
                return worker.run(order, _throttled(self._send))
            case m.Preload(modules, for_gpu):
                forking.preload(sorted(modules), for_gpu=for_gpu)
                worker.loaded_code()  # now, so that each child need only look at what it has added
                return m.Done(self._forker.obstacle())
            case m.Share(modules):
                if modules:  # NumPy alone does not suggest a GPU.
                    forking.preload(sorted(modules), for_gpu=len(modules) > 1)
                return m.Shared(worker.own_files(), self._forker.obstacle() if modules else None)
            case m.Enter(place):
                self._enter(place)
            case m.Open(source):
                reads.record()
                return m.Opened(worker.open(source).declared(), worker.loaded_code(), self._forker.obstacle())
            case m.Fork():
                return m.Forked(self._fork())
            case m.Reap(pid, grace_secs):
                return m.Reaped(self._forker.reap(pid, grace_secs))
            case m.StartDriver():
                libcuda.initialize()
                return None
            case m.Prepare(device):
                try:
                    worker.open_device(device)
                except Exception as error:
                    return m.Refused(cause_of(error))
            case m.Survey(settings):
                return m.Gpus(gpus.survey(settings))
            case m.Compile(secs, settings):
                worker.compile(secs, settings)
        return m.Done()

    def _enter(self, place: m.Place | None) -> None:
        importlib.invalidate_caches()  # The server may have listed the user's folders hours ago.
        own_files = self._worker.own_files()
        if place is not None:
            place.enter(own_files)
        self._worker = WatchedWorker()  # It names files by the present folder.
        note_compiled(own_files)  # or it would take them for part of Python

    def _fork(self) -> int:
        with socket.socket(fileno=os.dup(self._connection.fileno())) as channel:
            channel.setblocking(True)  # whatever default timeout the imports have set
            descriptors = socket.recv_fds(channel, 1, 3)[1]
        if not descriptors:
            raise EOFError

        def serve_child() -> None:
            self._connection.close()
            for prints in descriptors[2:]:
                os.dup2(prints, 1)
                os.dup2(prints, 2)
                os.close(prints)
            _Process(descriptors[0], descriptors[1], self._worker).serve()

        try:
            return self._forker.fork(serve_child)
        except OSError as error:
            raise UsageError(f"Cannot start a worker process: {error}.") from None
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def _send(self, answer: m.Answer) -> None:
        if os.getpid() != self._pid:
            os._exit(0)  # A child that the user's code forked has returned into ours.
        self._connection.send_bytes(m.encode(answer))


def _refuse_breakpoint(*args: object, **kwargs: object) -> NoReturn:
    raise UsageError("breakpoint() needs the terminal, which a worker does not have. Run with --in-process.")


def _throttled(send: Callable[[m.Answer], None]) -> Listener:
    sent_at: dict[str, float] = {}

    def listen(progress: Progress) -> None:
        now = time.monotonic()
        if now - sent_at.get(progress.phase, -math.inf) >= _PROGRESS_INTERVAL_SECS:
            sent_at[progress.phase] = now
            send(m.Working(progress))

    return listen


def _dump_stack_on_death(dump: int, pid: int) -> None:
    """Leave the user's traceback in `dump` on a fatal signal, on `os._exit`, and when asked for it."""
    faulthandler.enable(dump)
    faulthandler.register(DUMP_SIGNAL, dump, chain=True)
    real_exit = os._exit

    def exit_with_stack(status: int) -> NoReturn:
        if os.getpid() == pid:
            faulthandler.dump_traceback(dump)
        real_exit(status)

    os._exit = exit_with_stack
