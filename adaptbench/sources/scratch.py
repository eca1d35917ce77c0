"""The temporary folder of one diff or judge. A later one removes one that a kill has left."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import lock_descriptor

from adaptbench.errors import UsageError

_PREFIX = "adaptbench-scratch-"
_LOCK = "in-use.lock"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Its lock file is held for as long as this process lives, however it ends."""
    try:
        _remove_abandoned()
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        lock = open(folder / "lock", "w")  # noqa: SIM115
    except OSError as error:
        raise UsageError(f"Cannot make a temporary folder: {error}. Set TMPDIR to another place.") from None
    with lock:
        with suppress(OSError):  # Where there are no locks, nobody takes the folder for abandoned.
            lock_descriptor(lock.fileno())
            os.rename(lock.name, folder / _LOCK)
        try:
            yield folder
        finally:
            remove(folder)


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if not folder.is_symlink() and folder.stat().st_uid == os.getuid():
                with open(folder / _LOCK, "r+") as lock:
                    if lock_descriptor(lock.fileno(), blocking=False):
                        remove(folder)


def remove(folder: Path) -> None:
    """The lock file goes last, so that a removal that is cut short is taken up again."""
    for parent, names, _ in os.walk(folder):
        for name in names:
            with suppress(OSError):  # Builds leave read-only folders.
                if not os.path.islink(inner := os.path.join(parent, name)):
                    os.chmod(inner, 0o700)
    for inner_folder in filter(os.path.isdir, folder.glob("*")):  # rmtree would wait for a pipe to open.
        shutil.rmtree(inner_folder, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)
