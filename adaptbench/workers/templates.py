"""Where fresh processes come from.

A fork server holds frameworks only. For each source, a child of it opens that source and nothing else, and is
the template that measuring processes are forked from. So an import is paid for once, no file inherits what
another has set, and an edit in the middle of a run does not reach the forks.

A template that cannot be forked is handed out to measure, and the next process opens the source again.
"""

import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from adaptbench.errors import UsageError
from adaptbench.workers import messages as m
from adaptbench.workers.jobs import Source
from adaptbench.workers.limits import Limit
from adaptbench.workers.prints import Prints
from adaptbench.workers.process import Fork, Process, RefusedError, Server, WorkerLostError

_MOST_TEMPLATES = 32  # Each holds a file's imports, and two descriptors here.

Modules = frozenset[str]


@dataclass
class _Template:
    process: Fork
    can_fork: bool = False
    devices: set[str] = field(default_factory=set)  # for which it has imported our engine


class Templates:
    """All its processes have these variables and this folder."""

    def __init__(
        self, prints: Prints, stop: threading.Event, variables: Mapping[str, str], cwd: Path | None
    ) -> None:
        self._new_server = partial(Server, prints, stop, variables, cwd)
        self._servers: dict[Modules, Server] = {}  # by what they have imported
        self._templates: dict[Source, _Template] = {}
        self._latest_servers: dict[Source, Process] = {}  # that each source's latest process stemmed from
        self._never_forked: set[Source] = set()
        self._never_preloaded: set[Modules] = set()  # A server that had imported them could not be forked.

    def open(self, source: Source, limit: Limit) -> m.Opened:
        """Make a new template for the source."""
        self._close([source, *self._unforkable(), *list(self._templates)[_MOST_TEMPLATES:]])
        try:
            template = self._templates[source] = _Template(Fork(self._server_for(source, limit)))
            opened = template.process.ask(m.Open(source), m.Opened, limit)
        except OSError as error:
            raise UsageError(f"Cannot start a worker process: {error}.") from None
        except WorkerLostError as lost:
            raise lost.as_refusal("Cannot import the benchmarks.") from None
        except RefusedError as error:  # It ends the run, unlike a process's refusal of a device.
            raise UsageError(str(error)) from None
        template.can_fork = opened.obstacle is None and source not in self._never_forked
        return opened

    def start(self, source: Source, device: str, limit: Limit) -> Process:
        """A process that has opened the source. The caller closes it."""
        self._close(other for other in self._unforkable() if other != source)
        if source not in self._templates or not self._templates[source].process.is_usable:
            self.open(source, limit)
        template = self._templates[source]
        self._latest_servers[source] = template.process.parent
        try:
            if template.can_fork and device not in template.devices:
                template.devices.add(device)
                order = m.Preload(frozenset(), for_gpu=device == "gpu")
                template.can_fork = template.process.ask(order, m.Done, limit).obstacle is None
            return Fork(template.process) if template.can_fork else self._templates.pop(source).process
        except (OSError, RefusedError, WorkerLostError):
            self.stop_forking(source)
            return self.start(source, device, limit)

    def can_fork(self, source: Source) -> bool:
        return source in self._templates and self._templates[source].can_fork

    def stop_forking(self, source: Source) -> None:
        """From now on, each process for this source does all its imports itself."""
        self._never_forked.add(source)
        self._close([source])

    def end_python(self, source: Source) -> None:
        """The next process for this source stems from another Python than its last."""
        if server := self._latest_servers.pop(source, None):  # Another source may have had it ended already.
            self._close([other for other, each in self._templates.items() if each.process.parent is server])
            self._servers = {
                modules: other for modules, other in self._servers.items() if other is not server
            }
            server.close()

    def close(self) -> None:
        with ExitStack() as each:  # It goes backwards, and so ends the templates first.
            for process in (*self._servers.values(), *(t.process for t in self._templates.values())):
                each.callback(process.close)

    def _server_for(self, source: Source, limit: Limit) -> Server:
        modules = self._modules_for(source)
        if (server := self._servers.get(modules)) and server.is_usable:
            return server
        server = self._servers[modules] = self._new_server()
        with suppress(WorkerLostError):  # The user's file will meet the same end, at its own line.
            if not modules or server.ask(m.Preload(modules), m.Done, limit).obstacle is None:
                return server
        self._never_preloaded.add(modules)
        server.close()
        return self._server_for(source, limit)

    def _modules_for(self, source: Source) -> Modules:
        modules = source.preload()
        return frozenset() if source in self._never_forked or modules in self._never_preloaded else modules

    def _unforkable(self) -> list[Source]:
        """They may have a thread or a context, so they are closed before another process is at work."""
        return [source for source, template in self._templates.items() if not template.can_fork]

    def _close(self, sources: Iterable[Source]) -> None:
        for source in sources:
            if template := self._templates.pop(source, None):
                template.process.close()
