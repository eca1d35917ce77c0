"""Fork servers that several workers share: the two sides of a diff, and the runs of a watch."""

import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass

from adaptbench.errors import UsageError
from adaptbench.notes import relay
from adaptbench.workers import messages as m
from adaptbench.workers.limits import Limit
from adaptbench.workers.prints import Prints
from adaptbench.workers.process import Server, WorkerLostError
from adaptbench.workers.stamps import Stamp, stamp_of

Modules = frozenset[str]

_MOST_SERVERS = 16  # one for each side or GPU and set of frameworks; each can hold half a gigabyte


class _SharedServer:
    def __init__(self, modules: Modules, variables: Mapping[str, str]) -> None:
        self._prints, self._lock = Prints(relay), threading.Lock()
        self._server = Server(self._prints, threading.Event(), variables, None)
        self._server.begin(m.Share(modules))
        self._is_importing, self._can_fork, self._began_ns = True, False, time.time_ns()
        self._own_files: dict[str, Stamp] = {}

    def ready(self, limit: Limit, stop: threading.Event) -> Server | None:
        """A stop ends the wait, and leaves the import going."""
        with self._lock:
            if self._is_importing:
                try:
                    answer = self._server.finish(m.Shared, limit, stop=stop)
                    self._own_files = {file: stamp_of(file) for file in answer.own_files}
                    self._can_fork = answer.obstacle is None
                except WorkerLostError:  # The user's file will meet the same end, at its own line.
                    pass
                self._is_importing = False
                if not self._can_fork:
                    self._server.close()
            return self._server if self._can_fork else None

    def is_stale(self) -> bool:
        """It has died, or holds a framework that the user has edited since."""
        edited = any(
            stamp is None or stamp[0] > self._began_ns or stamp_of(file) != stamp
            for file, stamp in self._own_files.items()
        )
        return self._can_fork and (edited or not self._server.is_usable)

    def close(self) -> None:
        with closing(self._prints):
            self._server.close()


class Servers:
    """Close it after the workers that have used it."""

    def __init__(self) -> None:
        self._servers: dict[object, _SharedServer] = {}  # the one that was used last comes last
        self._lock = threading.Lock()

    def start(self, modules: Modules, variables: Mapping[str, str]) -> _SharedServer:
        """Have one import these, unless one has. It does not wait."""
        key = (modules, frozenset(variables.items()))
        with self._lock:
            known = self._servers.pop(key, None)
            try:
                self._servers[key] = known or _SharedServer(modules, variables)
            except OSError as error:
                raise UsageError(f"Cannot start a worker process: {error}.") from None
            return self._servers[key]

    def tidy(self) -> None:
        """Call it while no worker uses any."""
        oldest = list(self._servers)[:-_MOST_SERVERS]
        for key in [key for key, server in self._servers.items() if key in oldest or server.is_stale()]:
            self._servers.pop(key).close()

    def close(self) -> None:
        with ExitStack() as each:
            while self._servers:
                each.callback(self._servers.popitem()[1].close)


@dataclass(frozen=True)
class Sharing:
    """How one worker uses them."""

    servers: Servers
    variables: Mapping[str, str]  # that the server starts with
    place: m.Place | None = None  # which its forks then enter
