"""One process of ours, from the supervisor's side: giving it orders, and finding out how it died."""

import os
import signal
import socket
import subprocess
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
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
from adaptbench.workers.prints import Prints

T = TypeVar("T")

_POLL_SECS = 0.1  # how soon a stop is noticed, or a death whose channel another process holds open
_EXIT_POLL_SECS = 0.002  # Every run ends by waiting for a server's exit, which takes about as long.
_DUMP_SECS = 10.0  # A loaded machine may hold a worker up for seconds while it writes out its stack.
_HUNG_UP_SECS = 1.0  # for a worker whose channel has closed
_EXIT_SECS = 3.0  # for exit handlers; a thread that a benchmark left running would wait for ever
_KILL_SECS = 30.0  # the driver may take a while to free a large or busy context


class WorkerLostError(Exception):
    """The process died, or was killed for taking too long."""

    def __init__(self, cause: str, traceback: str | None) -> None:
        super().__init__(cause)
        self.traceback = traceback

    def as_refusal(self, failure: str) -> UsageError:
        return UsageError(f"{failure} {self}\n{self.traceback or ''}".strip())


class RefusedError(UsageError):
    """The process could not obey an order, and says why."""


class Process(ABC):
    """A `Server` or a `Fork`. Setting `stop` ends a wait for an answer at once."""

    def __init__(self, prints: Prints, stop: threading.Event) -> None:
        self._prints, self._stop = prints, stop
        self._is_closed = self._owes_answer = False
        self._turn = threading.RLock()  # A shared server gets orders from several threads.
        self._channel, self._their_channel = Pipe()
        self._dump = tempfile.TemporaryFile()  # noqa: SIM115  # It writes its stack here as it dies.
        self._their_descriptors = self._their_channel.fileno(), self._dump.fileno()

    @property
    def is_usable(self) -> bool:
        with self._turn:
            return not (self._is_closed or self._owes_answer)

    def tell(self, order: m.Order, descriptors: Sequence[int] = ()) -> None:
        with suppress(OSError):  # A death is seen, with its cause, when an answer is due.
            self._channel.send(order)
            if descriptors:
                with socket.socket(fileno=os.dup(self._channel.fileno())) as channel:
                    socket.send_fds(channel, [b"."], descriptors)

    def ask(
        self,
        order: m.Order,
        expected: type[T],
        limit: Limit,
        listener: Listener = ignore,
        descriptors: Sequence[int] = (),
    ) -> T:
        """After WorkerLostError, the process is closed."""
        with self._turn:
            self.begin(order, descriptors)
            # It is after a stop that children are reaped, and a parent that was cut short would be lost.
            stop = None if isinstance(order, m.Fork | m.Reap) else self._stop
            return self.finish(expected, limit, listener, stop)

    def begin(self, order: m.Order, descriptors: Sequence[int] = ()) -> None:
        """The first half of `ask`."""
        self._owes_answer = True
        self.tell(order, descriptors)

    def finish(
        self,
        expected: type[T],
        limit: Limit,
        listener: Listener = ignore,
        stop: threading.Event | None = None,
    ) -> T:
        answer = self._answer(limit, listener, stop)
        self._owes_answer = False
        self._prints.relay(flush=True)
        if isinstance(answer, m.Refused):
            raise RefusedError(answer.error)
        assert isinstance(answer, expected)
        return answer

    def measure(self, job: Job, limit: Limit, listener: Listener) -> Outcome:
        return self.ask(job, cast("type[Outcome]", Outcome), limit, listener)

    def hang_up(self) -> None:
        """Let it begin to exit, which takes a CUDA context a while. `close` waits for that."""
        self._channel.close()

    def close(self) -> None:
        """Let an idle process exit by itself, and kill any other. Its descendants go with it."""
        self._end(0 if self._owes_answer else _EXIT_SECS)
        self._dump.close()

    @abstractmethod
    def _has_ended(self) -> bool: ...

    @abstractmethod
    def _signal(self, number: int) -> None: ...

    @abstractmethod
    def _reap(self, grace_secs: float) -> int | None:
        """Kill it unless it ends within that time. Returns its exit status, if that is known."""

    def _answer(self, limit: Limit, listener: Listener, stop: threading.Event | None) -> m.Answer:
        deadline = time.monotonic() + limit.secs
        while not (stop and stop.is_set()):
            ready = wait([self._channel, self._prints.ours], _POLL_SECS)
            self._prints.relay(flush=not ready)
            if self._channel in ready:
                if not isinstance(answer := self._receive(), m.Working):
                    return answer
                if answer.progress is not None:
                    listener(answer.progress)
                if answer.progress is None or limit.renewed:  # A compiler takes as long as it takes.
                    deadline = time.monotonic() + limit.secs
            # What has arrived is read first: it may be the supervisor that was held up, as by Ctrl-Z.
            elif self._has_ended() and not self._channel.poll():
                raise self._died()
            if time.monotonic() > deadline and not self._channel.poll():
                raise self._timed_out(limit)
        raise Interrupted

    def _receive(self) -> m.Answer:
        try:
            return m.decode(self._channel.recv_bytes())
        except (EOFError, OSError, msgspec.DecodeError):
            raise self._died() from None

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

    def _end(self, grace_secs: float) -> int | None:
        if self._is_closed:
            return None
        self._is_closed = True
        self.hang_up()
        status = self._reap(grace_secs)
        self._prints.relay(flush=True)
        return status


class Server(Process):
    """A new Python. It is the child of a keeper, which is ours and ends when the server has."""

    def __init__(
        self, prints: Prints, stop: threading.Event, variables: Mapping[str, str], cwd: Path | None
    ) -> None:
        super().__init__(prints, stop)
        with self._their_channel:
            self._keeper = spawn(
                "adaptbench.workers.serve",
                *self._their_descriptors,
                pass_fds=self._their_descriptors,
                stdin=subprocess.DEVNULL,
                stdout=prints.theirs,
                stderr=prints.theirs,
                cwd=cwd,
                env={**os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace", **variables},
            )

    def _has_ended(self) -> bool:
        return self._keeper.poll() is not None

    def _signal(self, number: int) -> None:
        with suppress(psutil.Error):
            for server in psutil.Process(self._keeper.pid).children():
                server.send_signal(number)

    def _reap(self, grace_secs: float) -> None:
        if not self._ends_within(grace_secs):
            self._signal(signal.SIGKILL)
            self._ends_within(_KILL_SECS)

    def _ends_within(self, secs: float) -> bool:
        deadline = time.monotonic() + secs
        while not self._has_ended() and time.monotonic() < deadline:
            wait([self._prints.ours], _EXIT_POLL_SECS)
            self._prints.relay(flush=False)  # A full pipe would hold its exit handlers up.
        return self._has_ended()


class Fork(Process):
    """A copy of `parent`, and that one's child."""

    def __init__(self, prints: Prints, stop: threading.Event, parent: Process) -> None:
        super().__init__(prints, stop)
        self.parent = parent
        with self._their_channel:
            descriptors = [*self._their_descriptors, *([] if prints is parent._prints else [prints.theirs])]
            self._pid = parent.ask(m.Fork(), m.Forked, FORKED_START_LIMIT, ignore, descriptors).pid

    @property
    def is_usable(self) -> bool:
        return super().is_usable and self.parent.is_usable

    def _has_ended(self) -> bool:
        return descendants.has_ended(self._pid)

    def _signal(self, number: int) -> None:
        with suppress(OSError):
            os.kill(self._pid, number)

    def _reap(self, grace_secs: float) -> int | None:
        if self.parent.is_usable:
            order, limit = m.Reap(self._pid, grace_secs), Limit(grace_secs + _KILL_SECS)
            with suppress(WorkerLostError):
                return self.parent.ask(order, m.Reaped, limit).status
        self.parent.close()  # It cannot be asked, so its own parent ends them both.
        return None
