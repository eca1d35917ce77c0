"""The two things that the history cannot make good: a slip that replaces an input, and two writers."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from adaptbench.errors import UsageError

_CODE = {".py", ".pyi", ".pyx", ".ipynb", ".toml", ".sh", ".cmake", ".ptx", ".so"}
_CODE |= {".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inl"}
_LONGEST_STEM_BYTES = 230  # A file's name has at most 255.
_WAIT_SECS = 0.1  # A command that only asks whether the lock is free holds it for a moment.


def refuse_input(file: Path, inputs: Iterable[str], shown: str) -> None:
    """Code counts as an input: a run may be about to import it. Such a path is a forgotten value of -o."""
    for path in inputs:
        if os.path.exists(path) and os.path.samefile(file, path):
            raise UsageError(f"Writing {shown} would replace the input {path}. Name another file.")
    if file.suffix.lower() in _CODE:
        raise UsageError(f"Writing {shown} would overwrite source code. Name another file.")


def refuse_busy(file: Path) -> None:
    if os.path.exists(_lock_path(file)):
        with locked(file):
            pass


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """The kernel lets go when the process dies, and the next writer then removes the lock's file."""
    from filelock import FileLock, Timeout  # It is slow to import, and most commands need no lock.

    path = _lock_path(file)
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(path, timeout=_WAIT_SECS, thread_local=False))
        except Timeout:
            raise UsageError(f"Another run is writing {file}. Name another file.") from None
        except (OSError, NotImplementedError):
            pass  # Some cluster file systems have no locks.
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


def _lock_path(file: Path) -> Path:
    return file.with_name(f".{os.fsdecode(os.fsencode(file.name)[:_LONGEST_STEM_BYTES])}.adaptbench-lock")
