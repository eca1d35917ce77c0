"""What passes between the supervisor and a process of ours.

Orders are pickled, so that any source can travel. Answers are typed JSON, which cannot make the supervisor
import users' code.
"""

from typing import Any, Protocol

import msgspec
from msgspec import Struct

from adaptbench.engine.progress import Progress
from adaptbench.record.io.encode import writable
from adaptbench.settings import Settings
from adaptbench.suite.selection import Declared
from adaptbench.workers.jobs import Job, LoadedCode, Outcome, Source


class Place(Protocol):
    """What sets one worker's processes apart from the shared server that they stem from."""

    def enter(self, own_files: list[str]) -> None:
        """Raise UsageError if a Python that had started here would not have loaded what this one has."""


class Preload(Struct):
    """Import these, and then what every worker needs, so that the forks find them loaded."""

    modules: frozenset[str]
    for_gpu: bool = False


class Share(Struct):
    """Import these as a server for several workers."""

    modules: frozenset[str]


class Enter(Struct):
    """The first order to a fork of such a server."""

    place: Place | None


class Open(Struct):
    source: Source


class Fork(Struct):
    """As descriptors follow the child's channel, its file for a stack, and any other pipe for its prints."""


class Reap(Struct):
    """End a child, once it has had this long to end by itself, and all that it started."""

    pid: int
    grace_secs: float


class StartDriver(Struct):
    """It has no answer, since the process does this while another measures."""


class Prepare(Struct):
    device: str


class Survey(Struct):
    """List the GPUs, and check that they can serve these settings."""

    settings: list[Settings]


class Compile(Struct):
    secs: float
    settings: Settings


Order = Preload | Share | Enter | Open | Fork | Reap | StartDriver | Prepare | Survey | Compile | Job


class _Answer(Struct, tag=True):
    pass


class Done(_Answer):
    obstacle: str | None = None  # after `Preload`: what stands in the way of forking


class Shared(_Answer):
    own_files: list[str]  # such as those of a framework that was installed with -e
    obstacle: str | None


class Opened(_Answer):
    declared: list[Declared]
    code: LoadedCode
    obstacle: str | None = None


class Forked(_Answer):
    pid: int


class Reaped(_Answer):
    status: int | None


class Gpus(_Answer):
    gpus: list[Any]  # GpuRecords


class Refused(_Answer):
    error: str


class Working(_Answer):
    """No answer yet. With no progress, it says that a compiler is at work."""

    progress: Progress | None = None


Answer = Done | Shared | Opened | Forked | Reaped | Gpus | Refused | Working | Outcome

decode = msgspec.json.Decoder(Answer).decode


def encode(answer: Answer) -> bytes:
    try:
        return msgspec.json.encode(answer, enc_hook=writable)
    except UnicodeError:  # Users' text may hold lone surrogates.
        return msgspec.json.encode(writable(msgspec.to_builtins(answer, enc_hook=writable)))
