"""One worker process, from the supervisor's side."""

import codecs
import json
import os
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Pipe, wait
from pathlib import Path
from typing import Any

from adaptbench.engine.progress import Listener, Progress, ignore
from adaptbench.spawn import spawn
from adaptbench.workers import crashes
from adaptbench.workers.interrupts import Interrupted
from adaptbench.workers.limits import FORKED_START_LIMIT, Limit

_POLL_SECS = 0.1
_DUMP_SECS = 10.0  # A loaded machine may hold a worker up for seconds while it writes out its stack.
_HUNG_UP_SECS = 1.0  # for a worker whose channel has closed
_EXIT_SECS = 3.0  # for exit handlers; a thread that a benchmark left running would wait for ever
_KILL_SECS = 30.0  # the driver may take a while to free a large or busy context
_LONGEST_LINE = 1 << 16


class WorkerLostError(Exception):
    """The worker died, or was killed for taking too long."""

    def __init__(self, cause: str, traceback: str | None) -> None:
        super().__init__(cause)
        self.traceback = traceback


class Process:
    """A keeper and its worker. All that they print goes to `write`; setting `stop` ends a wait at once."""

    def __init__(self, write: Callable[[str], None], stop: threading.Event) -> None:
        self._write, self._stop = write, stop
        self._decode = codecs.getincrementaldecoder("utf-8")("backslashreplace").decode
        self._partial_line = ""
        self._pid: int | None = None
        self._busy = False
        self._keeper: subprocess.Popen[bytes] | None = None
        self._forked_keeper: int | None = None  # the template's child, not ours
        self._channel, channel = Pipe()
        self._lifeline, lifeline = socket.socketpair()
        self._dump = tempfile.TemporaryFile()  # noqa: SIM115
        self._prints, prints = os.pipe()
        os.set_blocking(self._prints, False)
        self._their_descriptors = (lifeline.fileno(), channel.fileno(), self._dump.fileno(), prints)
        self._their_ends = ExitStack()
        for close in (lifeline.close, channel.close, lambda: os.close(prints)):
            self._their_ends.callback(close)

    def spawn(self, variables: Mapping[str, str], cwd: Path | None) -> None:
        """Start it as a new Python, whose first order is the request."""
        *descriptors, prints = self._their_descriptors
        with self._their_ends:
            self._keeper = spawn(
                "adaptbench.workers.keeper",
                *descriptors,
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                stdout=prints,
                stderr=prints,
                cwd=cwd,
                env={**os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace", **variables},
            )

    def fork(self, template: "Process") -> None:
        """Start it as a copy of `template`."""
        with self._their_ends:
            answer = template.ask("fork", FORKED_START_LIMIT, descriptors=self._their_descriptors)
        self._forked_keeper = answer["keeper"]

    def ask(
        self, order: object, limit: Limit, listener: Listener = ignore, descriptors: Sequence[int] = ()
    ) -> dict[str, Any]:
        """Send an order and wait for its answer. After WorkerLostError, only `close` is of use."""
        self._busy = True
        with suppress(ConnectionError):  # The death is seen, with its cause, below.
            self._channel.send(order)
            if descriptors:
                with socket.socket(fileno=os.dup(self._channel.fileno())) as channel:
                    socket.send_fds(channel, [b"."], descriptors)
        deadline = time.monotonic() + limit.secs
        while not self._stop.is_set():
            ready = wait([self._channel, self._lifeline, self._prints], _POLL_SECS)
            self._relay(flush=not ready)
            if self._channel in ready:
                try:
                    message = json.loads(self._channel.recv_bytes())
                except (EOFError, OSError, ValueError):
                    raise self._died() from None
                if "answer" in message:
                    self._busy = False
                    self._relay(flush=True)
                    return dict(message["answer"])
                self._pid = message.get("pid", self._pid)
                if "building" in message:  # nvcc takes as long as it takes, and says that it is at work
                    deadline = time.monotonic() + limit.secs
                if "progress" in message:
                    listener(Progress(**message["progress"]))
                    if limit.renewed:
                        deadline = time.monotonic() + limit.secs
            elif self._lifeline in ready:
                raise self._died()
            # What has arrived is read first: it may be the supervisor that was held up, as by Ctrl-Z.
            if time.monotonic() > deadline and not self._channel.poll():
                raise self._timed_out(limit)
        raise Interrupted

    def close(self) -> None:
        """Let an idle worker exit by itself, and kill any other. Its descendants go with it."""
        try:
            self._their_ends.close()
            self._channel.close()
            self._end(0 if self._busy else _EXIT_SECS)
        finally:
            self._lifeline.close()
            self._dump.close()
            os.close(self._prints)

    def _died(self) -> WorkerLostError:
        status = self._end(_HUNG_UP_SECS)
        return WorkerLostError(f"The worker process {crashes.describe_exit(status)}.", self._stack())

    def _timed_out(self, limit: Limit) -> WorkerLostError:
        if self._pid is not None:
            with suppress(OSError):
                os.kill(self._pid, crashes.DUMP_SIGNAL)
            self._await_keeper(_DUMP_SECS)  # The worker dies of the signal once its stack is written.
        self._end(0)
        return WorkerLostError(limit.exceeded(), self._stack())

    def _end(self, grace_secs: float) -> int | None:
        """Have the keeper kill the worker unless it ends in time, and return the worker's exit status."""
        status = b""
        if not self._await_keeper(grace_secs) and self._pid is None and self._forked_keeper is not None:
            # It may hang in a library's fork handler, and so never look at the lifeline.
            with suppress(OSError):
                os.kill(self._forked_keeper, signal.SIGKILL)
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)
        if self._await_keeper(_KILL_SECS):
            with suppress(OSError):
                status = self._lifeline.recv(64)
            if self._keeper is not None:
                self._keeper.wait()
        self._relay(flush=True)
        return int(status) if status else None

    def _await_keeper(self, secs: float) -> bool:
        deadline = time.monotonic() + secs
        while (left := deadline - time.monotonic()) > 0:
            if self._lifeline in wait([self._lifeline, self._prints], left):
                return True
            self._relay(flush=False)
        return False

    def _relay(self, *, flush: bool) -> None:
        """Pass on what was printed, in whole lines while more may follow."""
        with suppress(BlockingIOError):
            self._partial_line += self._decode(os.read(self._prints, 1 << 20))
        text = self._partial_line
        end = len(text) if flush or len(text) > _LONGEST_LINE else text.rfind("\n") + 1
        self._partial_line = text[end:]
        if end:
            self._write(text[:end])

    def _stack(self) -> str | None:
        self._dump.seek(0)
        return crashes.user_stack(self._dump.read().decode("ascii", "replace"))
