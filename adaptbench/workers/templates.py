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
from adaptbench.workers.servers import Modules, Sharing

_MOST_TEMPLATES = 32  # Each holds a file's imports, and two descriptors here.


@dataclass
class _Template:
    process: Fork
    can_fork: bool = False
    devices: set[str] = field(default_factory=set)  # for which it has imported our engine


class Templates:
    """All its processes have these variables and this folder."""

    def __init__(
        self,
        prints: Prints,
        stop: threading.Event,
        variables: Mapping[str, str],
        cwd: Path | None,
        sharing: Sharing | None,
    ) -> None:
        self._sharing, self._stop = sharing, stop
        self._fork = partial(Fork, prints, stop)
        self._new_server = partial(Server, prints, stop, variables, cwd)
        self._servers: dict[Modules, Server] = {}  # its own, by what they have imported
        self._templates: dict[Source, _Template] = {}
        self._latest_servers: dict[Source, Process] = {}  # that each source's latest process stemmed from
        self._never_forked: set[Source] = set()
        self._never_preloaded: set[Modules] = set()  # A server that had imported them could not be forked.
        self._never_shared: set[Modules] = set()

    def open(self, source: Source, limit: Limit) -> m.Opened:
        """Make a new template for the source."""
        self._close([source, *self._unforkable(), *list(self._templates)[_MOST_TEMPLATES:]])
        try:
            template = self._new_template(source, limit)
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
            return self._fork(template.process) if template.can_fork else self._templates.pop(source).process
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
            if own := [modules for modules, other in self._servers.items() if other is server]:
                self._servers.pop(own[0]).close()
            else:
                self._never_shared.add(self._modules_for(source))

    def close(self) -> None:
        with ExitStack() as each:  # It goes backwards, and so ends the templates first.
            for process in (*self._servers.values(), *(t.process for t in self._templates.values())):
                each.callback(process.close)

    def _new_template(self, source: Source, limit: Limit) -> _Template:
        modules, sharing = self._modules_for(source), self._sharing
        if sharing is None or modules in self._never_shared:
            self._templates[source] = _Template(self._fork(self._server_for(source, limit)))
            return self._templates[source]
        server = sharing.servers.start(modules, sharing.variables).ready(limit, self._stop)
        if server is None and modules:
            self._never_preloaded.add(modules)
            return self._new_template(source, limit)
        if server is not None and server.is_usable:
            template = self._templates[source] = _Template(self._fork(server))
            with suppress(RefusedError):
                template.process.ask(m.Enter(sharing.place), m.Done, limit)
                return template
            self._close([source])
        self._never_shared.add(modules)
        return self._new_template(source, limit)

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
