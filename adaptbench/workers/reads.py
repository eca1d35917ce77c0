"""Under --watch, workers list the files that Python imports or opens, in a log that outlasts their crash.

An audit hook would hear of more, but slows such calls as id() in the code that is timed.
"""

import builtins
import io
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Any, BinaryIO, Literal

from adaptbench.workers.stamps import Stamp, stamp_of

VARIABLE = "ADAPTBENCH_WATCH_LOG"
# A file is `new` if it has changed since the worker began, so that a program of the worker may have made it.
Use = Literal["read", "new", "written"]


def record() -> None:
    """For this process and its forks, if a log was asked for."""
    if path := os.environ.pop(VARIABLE, None):
        log, path_stats = _Log(path), SourceFileLoader.path_stats
        builtins.open = io.open = _Noting(io.open, log)
        io.open_code = _Noting(io.open_code, log)  # for runpy

        def noting_source(loader: SourceFileLoader, path: str) -> Any:
            log.add(path, "r")  # Every import asks this, even one that goes on to cached bytecode.
            return path_stats(loader, path)

        SourceFileLoader.path_stats = noting_source  # type: ignore[method-assign, assignment]


def entries(log: BinaryIO) -> Iterator[tuple[str, Use, Stamp]]:
    """Those that were added since the last call, each with the stamp that the file had when it was opened."""
    while (line := log.readline()).endswith(b"\n"):
        file, use, stamp = json.loads(line)
        yield file, use, stamp and tuple(stamp)
    log.seek(-len(line), os.SEEK_CUR)


class _Log:
    def __init__(self, path: str) -> None:
        self._path, self._began_ns = path, time.time_ns()
        self._known: set[tuple[object, str]] = set()

    def add(self, file: Any, mode: str) -> None:
        with suppress(OSError, TypeError, ValueError):  # The call itself will refuse such arguments.
            if (file, mode) in self._known:
                return
            self._known.add((file, mode))
            file = os.path.abspath(os.fsdecode(file))
            stamp = stamp_of(file)
            is_new = stamp is not None and stamp[0] > self._began_ns
            use: Use = "written" if set(mode) & set("wax+") else "new" if is_new else "read"
            log = os.open(self._path, os.O_WRONLY | os.O_APPEND)  # An open file would prevent forking.
            try:
                os.write(log, f"{json.dumps([file, use, stamp])}\n".encode())
            finally:
                os.close(log)


class _Noting:
    """No function, which a class that keeps `open` as an attribute would turn into a method."""

    def __init__(self, real: Callable[..., Any], log: _Log) -> None:
        self.__wrapped__, self._log = real, log

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(("file", "mode"), args, strict=False)) | kwargs
        self._log.add(given.get("file"), given.get("mode", "r"))
        return self.__wrapped__(*args, **kwargs)
