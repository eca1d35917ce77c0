"""Where fresh processes come from.

A fork server holds frameworks only. For each source, a child of it opens that source and nothing else, and is
the template that measuring processes are forked from. So an import is paid for once, no file inherits what
another has set, and an edit in the middle of a run does not reach the forks.
"""

import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from adaptbench.errors import UsageError
from adaptbench.workers import messages as m
from adaptbench.workers.jobs import Source
from adaptbench.workers.limits import Limit
from adaptbench.workers.process import Prints, Process, WorkerLostError

_MOST_TEMPLATES = 32  # Each holds a file's imports, and two descriptors here.


class Templates:
    """All its processes have these variables and this folder."""

    def __init__(
        self, prints: Prints, stop: threading.Event, variables: Mapping[str, str], cwd: Path | None
    ) -> None:
        self._spawn = partial(Process.spawn, prints, stop, variables, cwd)
        self._servers: dict[frozenset[str], Process] = {}  # by what they have imported
        self._opened: dict[Source, Process] = {}
        self._single: Source | None = None  # the one of those that cannot be forked, and so measures itself
        self._has_engine: set[tuple[Process, bool]] = set()  # and whether for a GPU
        self._distrusted: set[frozenset[str] | Source] = set()

    def open(self, source: Source, limit: Limit) -> m.Opened:
        is_distrusted = source in self._distrusted
        # What cannot be forked may have a thread or a context, which would disturb the others.
        self._close([source, self._single, *list(self._opened)[_MOST_TEMPLATES:]])
        try:
            server = self._server(frozenset() if is_distrusted else source.preload(), limit)
            process = self._opened[source] = server.fork()
            self._single = source  # until it is known to be fit for more
            opened = process.ask(m.Open(source), m.Opened, limit)
        except WorkerLostError as lost:
            raise lost.as_refusal("Cannot import the benchmarks.") from None
        self._single = source if opened.obstacle or is_distrusted else None
        return opened

    def start(self, source: Source, limit: Limit, *, for_gpu: bool) -> Process:
        """A process that has opened the source. The caller closes it."""
        if source not in self._opened or not self._opened[source].is_usable:
            self.open(source, limit)
        if source != self._single:
            self._close([self._single])
            try:
                if self._load_engine(self._opened[source], limit, for_gpu):
                    return self._opened[source].fork()
            except WorkerLostError:
                self.distrust(source)
                self.open(source, limit)
        self._single = None
        return self._opened.pop(source)

    def has_template(self, source: Source) -> bool:
        return source in self._opened and source != self._single

    def distrust(self, source: Source) -> None:
        """From now on, each process for this source does all its imports itself."""
        self._distrusted.add(source)
        self._close([source])

    def end_python(self, server: Process) -> None:
        """What is started next from the same frameworks gets a new Python."""
        self._close([source for source, process in self._opened.items() if process.server is server])
        server.close()

    def close(self) -> None:
        with ExitStack() as each:  # It goes backwards, and so ends the templates first.
            for process in (*self._servers.values(), *self._opened.values()):
                each.callback(process.close)

    def _load_engine(self, template: Process, limit: Limit, for_gpu: bool) -> bool:
        """Whether it can still be forked after that."""
        if (template, for_gpu) not in self._has_engine:
            if template.ask(m.Preload(frozenset(), for_gpu), m.Done, limit).obstacle:
                return False
            self._has_engine.add((template, for_gpu))
        return True

    def _server(self, modules: frozenset[str], limit: Limit) -> Process:
        modules = frozenset() if modules in self._distrusted else modules
        if (server := self._servers.get(modules)) and server.is_usable:
            return server
        try:
            server = self._servers[modules] = self._spawn()
        except OSError as error:
            raise UsageError(f"Cannot start a worker process: {error}.") from None
        with suppress(WorkerLostError):  # The user's file will meet the same end, at its own line.
            if not modules or not server.ask(m.Preload(modules), m.Done, limit).obstacle:
                return server
        self._distrusted.add(modules)
        server.close()
        return self._server(modules, limit)

    def _close(self, sources: list[Source | None]) -> None:
        for source in sources:
            if source is not None and source in self._opened:
                self._opened.pop(source).close()
