"""The worker process: it imports the benchmarks, then measures those that the supervisor names.

Orders arrive pickled. Answers go back as JSON, which cannot make the supervisor import users' code.
"""

import faulthandler
import json
import math
import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NoReturn, Self

from adaptbench.cpp import heartbeat
from adaptbench.engine.progress import Listener, Progress
from adaptbench.errors import AdaptbenchError, UsageError
from adaptbench.record.io.encode import writable
from adaptbench.workers.crashes import DUMP_SIGNAL
from adaptbench.workers.loaded_suite import LoadedSuite
from adaptbench.workers.template import Template

_PROGRESS_INTERVAL_SECS = 0.1


def serve(channel: int, dump: int) -> None:
    """In a new Python: import the benchmarks, then take orders, as the template or as a worker."""
    sys.argv = ["adaptbench"]
    if not os.environ.get("PYTHONBREAKPOINT"):  # It may name a remote debugger, which needs no terminal.
        sys.breakpointhook = _refuse_breakpoint
    with _Supervisor(channel, dump) as supervisor:
        template = Template()
        request = supervisor.connection.recv()
        suite = LoadedSuite(request)
        supervisor.send(answer=suite.describe())
        _take_orders(supervisor, suite, template)
    template.leave()


def _take_orders(supervisor: "_Supervisor", suite: LoadedSuite, template: Template) -> None:
    def serve_forked(channel: int, dump: int) -> None:
        supervisor.connection.close()
        with _Supervisor(channel, dump) as own:
            _take_orders(own, suite, template)

    while True:
        answer: dict[str, Any] = {}
        match supervisor.connection.recv():
            case "be a template":
                answer = {"obstacle": template.prepare(uses_gpu=suite.uses_gpu)}
            case "fork":
                answer = {"keeper": template.fork(supervisor.receive_descriptors(), serve_forked)}
            case "survey":
                answer = {"gpus": suite.survey()}
            case "prepare", device:
                answer = {"refusal": error} if (error := suite.prepare(device)) else {}
            case "attempt", name, round_number, most_reference_secs:
                listener = _throttled(supervisor.send)
                answer = vars(suite.attempt(name, listener, round_number, most_reference_secs))
            case "race", name, shape, round:
                answer = vars(suite.race(name, shape, _throttled(supervisor.send), round))
            case "compile", secs:
                suite.compile(secs)
        supervisor.send(answer=answer)


class _Supervisor:
    """This process's line to the supervisor. The block ends quietly when that hangs up."""

    def __init__(self, channel: int, dump: int) -> None:
        self._pid = os.getpid()
        for descriptor in (channel, dump):
            os.set_inheritable(descriptor, False)
        _dump_stack_on_death(dump, self._pid)
        self.connection = Connection(channel)
        heartbeat.listen(lambda: self.send(building=True))

    def __enter__(self) -> Self:
        with suppress(ConnectionError):
            self.send(pid=self._pid)
        return self

    def __exit__(self, kind: object, error: BaseException | None, frames: object) -> bool:
        if isinstance(
            error, AdaptbenchError
        ):  # from importing or the survey; an attempt answers with its own
            with suppress(ConnectionError):
                self.send(answer={"refusal": str(error)})
        return isinstance(error, AdaptbenchError | EOFError | ConnectionError)

    def send(self, **message: Any) -> None:
        if os.getpid() != self._pid:
            os._exit(0)  # A child that the user's code forked has returned into ours.
        self.connection.send_bytes(json.dumps(message, default=writable).encode())

    def receive_descriptors(self) -> list[int]:
        with socket.socket(fileno=os.dup(self.connection.fileno())) as channel:
            channel.setblocking(True)  # whatever default timeout the imports have set
            descriptors = socket.recv_fds(channel, 1, 16)[1]
        if not descriptors:
            raise EOFError
        return descriptors


def _refuse_breakpoint(*args: object, **kwargs: object) -> NoReturn:
    raise UsageError("breakpoint() needs the terminal, which a worker does not have. Run with --in-process.")


def _throttled(send: Callable[..., None]) -> Listener:
    """Batches can take microseconds, and each message wakes the supervisor beside the measurement."""
    sent_at: dict[str, float] = {}

    def listen(progress: Progress) -> None:
        now = time.monotonic()
        if now - sent_at.get(progress.phase, -math.inf) >= _PROGRESS_INTERVAL_SECS:
            sent_at[progress.phase] = now
            send(progress=vars(progress))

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
