"""One worker process, from the supervisor's side."""

import codecs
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
from typing import TypeVar, cast

import msgspec
import psutil

from adaptbench.engine.progress import Listener, ignore
from adaptbench.errors import UsageError
from adaptbench.spawn import spawn
from adaptbench.workers import crashes, descendants
from adaptbench.workers import messages as m
from adaptbench.workers.interrupts import Interrupted
from adaptbench.workers.jobs import Job, Outcome
from adaptbench.workers.limits import FORKED_START_LIMIT, Limit

T = TypeVar("T")

_POLL_SECS = 0.1  # how soon a stop is noticed, or a death whose channel another process holds open
_DUMP_SECS = 10.0  # A loaded machine may hold a worker up for seconds while it writes out its stack.
_HUNG_UP_SECS = 1.0  # for a worker whose channel has closed
_EXIT_SECS = 3.0  # for exit handlers; a thread that a benchmark left running would wait for ever
_KILL_SECS = 30.0  # the driver may take a while to free a large or busy context
_LONGEST_LINE = 1 << 16  # that is held back for its end


class WorkerLostError(Exception):
    """The process died, or was killed for taking too long."""

    def __init__(self, cause: str, traceback: str | None) -> None:
        super().__init__(cause)
        self.traceback = traceback

    def as_refusal(self, failure: str) -> UsageError:
        return UsageError(f"{failure} {self}\n{self.traceback or ''}".strip())


class RefusedError(UsageError):
    """The process could not obey an order, and says why."""


class Prints:
    """The pipe that all of one worker's processes print to."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write, self._partial_line = write, ""
        self._decode = codecs.getincrementaldecoder("utf-8")("backslashreplace").decode
        self.ours, self.theirs = os.pipe()
        os.set_blocking(self.ours, False)
        self._files = ExitStack()  # so that closing twice is harmless
        for descriptor in (self.ours, self.theirs):
            self._files.callback(os.close, descriptor)

    def relay(self, *, flush: bool) -> None:
        """Pass on what was printed, in whole lines while more may follow."""
        with suppress(BlockingIOError):
            self._partial_line += self._decode(os.read(self.ours, 1 << 20))
        text = self._partial_line
        end = len(text) if flush or len(text) > _LONGEST_LINE else text.rfind("\n") + 1
        self._partial_line = text[end:]
        if end:
            self._write(text[:end])

    def close(self) -> None:
        self._files.close()


class Process:
    """Make one by `spawn` or `fork`. Setting `stop` ends a wait for an answer at once."""

    def __init__(self, prints: Prints, stop: threading.Event, parent: "Process | None" = None) -> None:
        self.is_closed = False
        self._prints, self._stop, self._parent = prints, stop, parent
        self.server: Process = parent.server if parent else self  # the new Python that it stems from
        self._pid = 0
        self._busy = False
        self._keeper: subprocess.Popen[bytes] | None = None
        self._channel, self._their_channel = Pipe()
        self._dump = tempfile.TemporaryFile()  # noqa: SIM115

    @classmethod
    def spawn(
        cls, prints: Prints, stop: threading.Event, variables: Mapping[str, str], cwd: Path | None
    ) -> "Process":
        """A new Python."""
        process = cls(prints, stop)
        with process._their_channel:
            process._keeper = spawn(
                "adaptbench.workers.serve",
                *process._descriptors(),
                pass_fds=process._descriptors(),
                stdin=subprocess.DEVNULL,
                stdout=prints.theirs,
                stderr=prints.theirs,
                cwd=cwd,
                env={**os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace", **variables},
            )
        process._pid = process._keeper.pid  # It ends when its server does.
        return process

    def fork(self) -> "Process":
        child = Process(self._prints, self._stop, parent=self)
        with child._their_channel:
            self._busy = True
            self.tell(m.Fork(), child._descriptors())
            child._pid = self._answer(m.Forked, FORKED_START_LIMIT).pid
        return child

    def measure(self, job: Job, limit: Limit, listener: Listener) -> Outcome:
        return self.ask(job, cast("type[Outcome]", Outcome), limit, listener)

    @property
    def is_usable(self) -> bool:
        return not (self.is_closed or self._busy) and (self._parent is None or self._parent.is_usable)

    def tell(self, order: m.Order, descriptors: Sequence[int] = ()) -> None:
        with suppress(OSError):  # A death is seen, with its cause, when an answer is due.
            self._channel.send(order)
            if descriptors:
                with socket.socket(fileno=os.dup(self._channel.fileno())) as channel:
                    socket.send_fds(channel, [b"."], descriptors)

    def ask(self, order: m.Order, expected: type[T], limit: Limit, listener: Listener = ignore) -> T:
        """After WorkerLostError, the process is closed."""
        self._busy = True  # even if the order is cut short
        self.tell(order)
        return self._answer(expected, limit, listener)

    def hang_up(self) -> None:
        """Let it begin to exit, which takes a CUDA context a while. `close` waits for that."""
        self._channel.close()

    def close(self) -> None:
        """Let an idle process exit by itself, and kill any other. Its descendants go with it."""
        self._end(0 if self._busy else _EXIT_SECS)
        self._dump.close()

    def _descriptors(self) -> tuple[int, int]:
        return self._their_channel.fileno(), self._dump.fileno()

    def _answer(
        self, expected: type[T], limit: Limit, listener: Listener = ignore, *, stops: bool = True
    ) -> T:
        self._busy, deadline = True, time.monotonic() + limit.secs
        while not (stops and self._stop.is_set()):
            ready = wait([self._channel, self._prints.ours], _POLL_SECS)
            self._prints.relay(flush=not ready)
            if self._channel in ready:
                try:
                    answer = m.decode(self._channel.recv_bytes())
                except (EOFError, OSError, msgspec.DecodeError):
                    raise self._died() from None
                if not isinstance(answer, m.Working):
                    self._busy = False
                    self._prints.relay(flush=True)
                    if isinstance(answer, m.Refused):
                        raise RefusedError(answer.error)
                    assert isinstance(answer, expected)
                    return answer
                if answer.progress is not None:
                    listener(answer.progress)
                if answer.progress is None or limit.renewed:  # A compiler takes as long as it takes.
                    deadline = time.monotonic() + limit.secs
            # What has arrived is read first: it may be the supervisor that was held up, as by Ctrl-Z.
            elif self._parent and descendants.has_ended(self._pid) and not self._channel.poll():
                raise self._died()
            if time.monotonic() > deadline and not self._channel.poll():
                raise self._timed_out(limit)
        raise Interrupted

    def _died(self) -> WorkerLostError:
        return self._lost(f"The worker process {crashes.describe_exit(self._end(_HUNG_UP_SECS))}.")

    def _timed_out(self, limit: Limit) -> WorkerLostError:
        self._signal(crashes.DUMP_SIGNAL)  # It dies of that once its stack is written.
        self._end(_DUMP_SECS)
        return self._lost(limit.exceeded())

    def _lost(self, cause: str) -> WorkerLostError:
        with self._dump:
            self._dump.seek(0)
            return WorkerLostError(cause, crashes.user_stack(self._dump.read().decode("ascii", "replace")))

    def _signal(self, number: int) -> None:
        with suppress(psutil.Error):
            for process in (
                psutil.Process(self._pid).children() if self._keeper else [psutil.Process(self._pid)]
            ):
                process.send_signal(number)

    def _end(self, grace_secs: float) -> int | None:
        """Returns its exit status, if that is known."""
        if self.is_closed:
            return None
        self.is_closed = True
        self.hang_up()
        try:
            if self._parent is not None:
                return self._parent._reap(self._pid, grace_secs)
            self._end_server(grace_secs)
            return None
        finally:
            self._prints.relay(flush=True)

    def _reap(self, child: int, grace_secs: float) -> int | None:
        if not (self.is_closed or self._busy):
            with suppress(WorkerLostError):
                self.tell(m.Reap(child, grace_secs))
                return self._answer(m.Reaped, Limit(grace_secs + _KILL_SECS), stops=False).status
        self.close()  # It cannot be asked, so its own parent ends them both.
        return None

    def _end_server(self, grace_secs: float) -> None:
        assert self._keeper is not None
        for secs in (grace_secs, _KILL_SECS):
            deadline = time.monotonic() + secs
            while self._keeper.poll() is None and time.monotonic() < deadline:
                wait([self._prints.ours], _POLL_SECS / 50)
                self._prints.relay(flush=False)
            if self._keeper.poll() is None:
                self._signal(signal.SIGKILL)
