"""What a session is given by the command that runs it."""

import threading
from dataclasses import dataclass, field

from adaptbench.workers.interrupts import Interrupts
from adaptbench.workers.servers import Servers


@dataclass(frozen=True)
class Control:
    """The command closes `servers`."""

    servers: Servers = field(default_factory=Servers)
    interrupts: Interrupts = field(default_factory=Interrupts)
    stop: threading.Event = field(default_factory=threading.Event)  # It ends the session like an interrupt.
    variables: dict[str, str] = field(default_factory=dict)  # for its workers
