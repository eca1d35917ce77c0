"""Waiting for a save, and for the editor to finish it."""

import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from importlib.util import cache_from_source
from pathlib import Path

import watchfiles

from adaptbench.experiment.watch.used import UsedFiles
from adaptbench.workers.stamps import stamp_of

# Editors write a file, or several, in steps that follow one another more closely than this.
_QUIET_MS = 30
# With no notification we look all the same: network file systems send none, and a run uses more as it goes.
_LOOK_EVERY_MS = 500
_MOST_SETTLING_SECS = 1.0  # A file that stays empty or missing for longer is meant to be.


def wait_for_save(used: UsedFiles, until: threading.Event) -> list[Path]:
    """Nothing, if `until` came first."""
    while not (saved := used.saved()) and not until.is_set():
        folders = used.folders()
        with closing(_notifications(folders, until)) as notifications:
            for _ in notifications:
                if used.saved() or used.folders() != folders:
                    break
    return saved


@contextmanager
def stopping_on_save(used: UsedFiles, stop: threading.Event) -> Iterator[None]:
    def look_out() -> None:
        if wait_for_save(used, ended):
            stop.set()

    ended = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        looking = thread.submit(look_out)
        try:
            yield
        finally:
            ended.set()
    looking.result()


def settled(used: UsedFiles) -> list[Path]:
    """The saved files, once they have stopped changing."""
    deadline, earlier = time.monotonic() + _MOST_SETTLING_SECS, None
    while True:
        stamps = {file: stamp_of(file) for file in used.saved()}
        if (stamps == earlier and all(s and s[1] for s in stamps.values())) or time.monotonic() > deadline:
            return list(stamps)
        earlier = stamps
        time.sleep(_QUIET_MS / 1000)


def drop_bytecode(saved: list[Path]) -> None:
    """Python would take it for current after an edit of the same length within the same second."""
    for file in (file for file in saved if file.suffix == ".py"):
        with suppress(OSError):
            Path(cache_from_source(file)).unlink()


def _notifications(folders: set[Path], until: threading.Event) -> Generator[object, None, None]:
    with suppress(OSError, RuntimeError):  # A folder has gone, or the user may have no more watches.
        yield from watchfiles.watch(
            *folders,
            watch_filter=None,
            recursive=False,
            step=_QUIET_MS,
            debounce=_LOOK_EVERY_MS,
            rust_timeout=_LOOK_EVERY_MS,
            yield_on_timeout=True,
            stop_event=until,
        )
    while not until.wait(_LOOK_EVERY_MS / 1000):
        yield None
