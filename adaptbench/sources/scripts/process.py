"""One run of a script, from the outside."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from adaptbench.errors import UsageError
from adaptbench.record.context_model import GpuRecord
from adaptbench.record.naming import specialization_name
from adaptbench.settings import Settings
from adaptbench.timers.patching import KNOWN
from adaptbench.workers.interrupts import Interrupted
from adaptbench.workers.jobs import Case, Failed, Measured, OpenSource

# Our folder comes last, so that the script finds what it would in Python.
_BOOTSTRAP = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from adaptbench.sources.scripts.host import main; main(sys.argv[2])"
)
_POLL_SECS = 0.02  # how soon its end is noticed
_GRACE_SECS = 2.0  # to end by itself after Ctrl-C, which reaches it too


@dataclass(frozen=True)
class Order:
    words: Sequence[str]  # the file, and its arguments
    weaker: Mapping[str, Any]  # the layers of settings below and above those that a timer is called with
    stronger: Mapping[str, Any]
    extras: bool = True


@dataclass(frozen=True)
class Script:
    """As a case's source. It opens itself, since only running it finds its cases."""

    path: Path

    def preload(self) -> frozenset[str]:
        return frozenset()

    def open(self) -> OpenSource:
        raise UsageError(f"{self.path} is a script. Run it with adaptbench script.")


@dataclass(frozen=True)
class Timed:
    meta: dict[str, Any]
    spare: dict[str, Any]  # more axes, for calls that those do not tell apart
    settings: Settings
    outcome: Measured | Failed
    visible: list[GpuRecord]

    @property
    def name(self) -> str:
        return specialization_name(self.meta["algo"], {k: v for k, v in self.meta.items() if k != "algo"})

    def case(self, script: Script, index: int) -> Case:
        return Case(script, index, self.name, self.meta, "gpu", self.settings)


@dataclass(frozen=True)
class Place:
    variables: Mapping[str, str] = field(default_factory=dict)
    folder: Path | None = None
    stdout: int | None = None
    stderr: int | None = None


def run_script(order: Order, place: Place, hear: Callable[[Timed], None], stop: threading.Event) -> int:
    """Returns its exit code, as a shell would give it."""
    ours, theirs = Pipe()
    command = [sys.executable, "-P", "-c", _BOOTSTRAP, str(Path(__file__).parents[3]), str(theirs.fileno())]
    with closing(ours), closing(theirs):
        process = subprocess.Popen(
            command,
            cwd=place.folder,
            env=os.environ | dict(place.variables),
            stdout=place.stdout,
            stderr=place.stderr,
            pass_fds=[theirs.fileno()],
        )
        try:
            ours.send(order)
            # Its children may keep the pipe open, so that is no sign of its end.
            while (is_running := process.poll() is None) or ours.poll():
                if stop.is_set():
                    raise Interrupted
                if not is_running:
                    theirs.close()  # It may have died in the middle of a message.
                if ours.poll(_POLL_SECS):
                    hear(ours.recv())
        except (EOFError, ConnectionError):
            process.wait()
        finally:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0 if stop.is_set() else _GRACE_SECS)
            process.kill()
            process.wait()
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def no_timer(file: object) -> UsageError:
    return UsageError(
        f"{file} made no call that we could time, so nothing was recorded. We know {KNOWN}. "
        "If it is a benchmark file of ours, import adaptbench in it, and give it to run or diff."
    )
