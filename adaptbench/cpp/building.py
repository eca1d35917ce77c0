"""Several files built side by side, with a word on how it goes."""

import shlex
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path

from adaptbench.backends.cuda.compile.forks import cores
from adaptbench.backends.cuda.compile.queue import defer
from adaptbench.cpp import gpus, heartbeat, nvcc
from adaptbench.cpp.build import Build, Built, remove_orphans
from adaptbench.errors import UsageError
from adaptbench.text import plain

_WAKE_SECS = 0.25
_REMINDER_SECS = 15.0


def split_flags(texts: Sequence[str]) -> list[str]:
    """Each text may hold several flags, quoted as for a shell."""
    try:
        return [word for text in texts for word in shlex.split(text)]
    except ValueError as error:
        raise UsageError(f"nvcc's flags cannot be split into words ({error}): {' '.join(texts)}") from None


def build_all(sources: Sequence[Path], flags: Sequence[str], *, functions: bool = False) -> list[Built]:
    """`sources` are absolute. The first error stops the other builds."""
    if not sources:
        return []
    compiler, capabilities = nvcc.find(), gpus.capabilities()
    builds = [Build(source, compiler, flags, capabilities, functions=functions) for source in sources]
    done = {build: built for build in builds if (built := build.cached())}
    if stale := [build for build in builds if build not in done]:
        defer({repr(build.key): partial(build.run, threading.Event()) for build in stale})
        _say(f"Building {_names(stale)} with nvcc {compiler.version} ...")
        remove_orphans()
        try:
            done |= _side_by_side(stale)
        except OSError as error:
            raise UsageError(f"Cannot build {_names(stale)}: {error}.") from None
    return [done[build] for build in builds]


def _side_by_side(builds: list[Build]) -> dict[Build, Built]:
    stop, done = threading.Event(), {}
    started = spoke = time.monotonic()
    with ThreadPoolExecutor(cores()) as threads:
        running = {threads.submit(build.run, stop): build for build in builds}
        try:
            while running:
                for future in wait(running, _WAKE_SECS, FIRST_COMPLETED).done:
                    built = done[running.pop(future)] = future.result()
                    spoke = time.monotonic()
                    _say(*built.log.splitlines(), f"Built {built.source.name} after {spoke - started:.1f} s.")
                if running and time.monotonic() - spoke > _REMINDER_SECS:
                    spoke = time.monotonic()
                    _say(f"Still building {_names(list(running.values()))} after {spoke - started:.0f} s ...")
                heartbeat.beat()
        finally:
            stop.set()
            threads.shutdown(cancel_futures=True)
    return done


def _names(builds: list[Build], most: int = 4) -> str:
    more = f" and {len(builds) - most} more" if len(builds) > most else ""
    return ", ".join(build.source.name for build in builds[:most]) + more


def _say(*lines: str) -> None:
    with suppress(OSError, ValueError):
        print(*map(plain, lines), sep="\n", file=sys.stderr, flush=True)
