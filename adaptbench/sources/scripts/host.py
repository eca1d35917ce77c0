"""The script's process, from the inside."""

import os
import sys
from importlib.machinery import SourceFileLoader
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any

from adaptbench.record.context_model import GpuRecord
from adaptbench.record.sources import Sources
from adaptbench.settings import Settings
from adaptbench.sources.scripts.axes import meta_of_call
from adaptbench.sources.scripts.process import Order, Timed
from adaptbench.suite.tracebacks import without_our_frames
from adaptbench.timers.patching import Patch
from adaptbench.workers import descendants, gpus, reads
from adaptbench.workers.failures import failure_from
from adaptbench.workers.jobs import Measured
from adaptbench.workers.watched import WatchedWorker


class _Reporter:
    def __init__(self, connection: Connection, script: str) -> None:
        self._connection, self._script, self._pid = connection, script, os.getpid()
        self._worker, self._sources, self._has_kept = WatchedWorker(), Sources(), False
        self._visible: list[GpuRecord] = []

    def keep(self, fn: object, found: Any, settings: Settings) -> None:
        if os.getpid() != self._pid:
            return
        meta, spare = meta_of_call(fn, self._script, self._sources)
        outcome = (
            failure_from(found)
            if isinstance(found, Exception)
            else Measured(found["time_secs"]["median"], found)
        )
        outcome.process, outcome.code = self._pid, self._worker.loaded_code(repeated=self._has_kept)
        self._has_kept = True
        self._visible = self._visible or (gpus.survey([]) if isinstance(outcome, Measured) else [])
        self._connection.send(Timed(meta, spare, settings, outcome, self._visible))


def main(channel: str) -> None:
    descendants.die_with_parent()
    os.set_inheritable(int(channel), False)
    connection = Connection(int(channel))
    order: Order = connection.recv()
    file = os.path.abspath(order.words[0])
    Patch(
        keep=_Reporter(connection, file).keep,
        weaker=order.weaker,
        stronger=order.stronger,
        extras=order.extras,
    )
    reads.record()
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__, module.__loader__ = file, SourceFileLoader("__main__", file)
    sys.argv[:] = order.words
    sys.path[:0] = [os.path.dirname(os.path.realpath(file))] * (not os.environ.get("PYTHONSAFEPATH"))
    try:
        with open(file, "rb") as source:
            text = source.read()
        exec(compile(text, file, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        error.__traceback__ = without_our_frames(error.__traceback__)
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
