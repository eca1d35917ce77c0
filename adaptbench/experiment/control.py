"""What a session is given by the command that runs it."""

import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from adaptbench.workers.interrupts import Interrupted, Interrupts
from adaptbench.workers.servers import Servers

if TYPE_CHECKING:
    from adaptbench.experiment.watch.used import UsedFiles


@dataclass(frozen=True)
class Control:
    """The command closes `servers`."""

    servers: Servers = field(default_factory=Servers)
    interrupts: Interrupts = field(default_factory=Interrupts)
    stop: threading.Event = field(default_factory=threading.Event)  # It ends the session like an interrupt.
    variables: dict[str, str] = field(default_factory=dict)  # for its workers
    watched: "UsedFiles | None" = None  # under --watch

    def require_current(self) -> None:
        """Under --watch, raise Interrupted after a signal, or if a file has changed under the session."""
        if self.watched is not None and (self.interrupts.happened or self.watched.saved()):
            raise Interrupted
