"""The worker process: it imports the benchmarks, then measures those that the supervisor names.

Orders arrive pickled. Answers go back as JSON, which cannot make the supervisor import users' code.
"""

import faulthandler
import json
import math
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from adaptbench.engine.progress import Listener, Progress
from adaptbench.errors import AdaptbenchError, UsageError
from adaptbench.record.io.encode import writable
from adaptbench.runner.worker.crashes import DUMP_SIGNAL
from adaptbench.runner.worker.loaded_suite import LoadedSuite

_PROGRESS_INTERVAL_SECS = 0.1


def serve(channel: int, dump: int) -> None:
    pid = os.getpid()
    for descriptor in (channel, dump):
        os.set_inheritable(descriptor, False)
    sys.argv = ["adaptbench"]
    if not os.environ.get("PYTHONBREAKPOINT"):  # It may name a remote debugger, which needs no terminal.
        sys.breakpointhook = _refuse_breakpoint
    _dump_stack_on_death(dump, pid)
    connection = Connection(channel)

    def send(**message: Any) -> None:
        if os.getpid() != pid:
            os._exit(0)  # A child that the user's code forked has returned into ours.
        connection.send_bytes(json.dumps(message, default=writable).encode())

    with suppress(EOFError, ConnectionError):
        send(pid=pid)
        try:
            workload = LoadedSuite(connection.recv())
            send(answer=workload.describe())
            while True:
                match connection.recv():
                    case "survey":
                        send(answer={"gpus": workload.survey()})
                    case "prepare", device:
                        workload.prepare(device)
                        send(answer={})
                    case "attempt", name:
                        send(answer=vars(workload.attempt(name, _throttled(send))))
        except AdaptbenchError as error:  # from importing or the survey; an attempt answers with its own
            send(answer={"refusal": str(error)})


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
    faulthandler.register(DUMP_SIGNAL, dump)
    real_exit = os._exit

    def exit_with_stack(status: int) -> NoReturn:
        if os.getpid() == pid:
            faulthandler.dump_traceback(dump)
        real_exit(status)

    os._exit = exit_with_stack
