"""Keeps a device to one run at a time, among all the Dask workers of a host."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import lock_descriptor

from adaptbench.errors import UsageError
from adaptbench.workers.interrupts import Interrupted

_POLL_SECS = 0.05


def gpu_lock_file(uuid: str) -> Path:
    """Not under TMPDIR, which batch systems set for each job."""
    return Path(os.environ.get("ADAPTBENCH_LOCK_DIR") or "/tmp", f"adaptbench-{uuid}.lock")


@contextmanager
def locked(file: Path, stop: threading.Event, on_wait: Callable[[], None]) -> Iterator[None]:
    """The kernel lets go when the process dies, so no lock is ever stale."""
    descriptor = _open(file)
    try:
        if not lock_descriptor(descriptor, blocking=False):
            on_wait()
            while not lock_descriptor(descriptor, blocking=False):
                if stop.wait(_POLL_SECS):
                    raise Interrupted
        yield
    finally:
        os.close(descriptor)


def _open(file: Path) -> int:
    """It may be another user's: FileLock must write to it, and in /tmp Linux refuses O_CREAT on those."""
    try:
        with suppress(FileExistsError):
            descriptor = os.open(file, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
            os.fchmod(descriptor, 0o444)
            return descriptor
        return os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        raise UsageError(
            f"Cannot open the lock {file}: {error.strerror}. Set ADAPTBENCH_LOCK_DIR to a local folder."
        ) from None
