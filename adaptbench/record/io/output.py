"""Where a command's output goes: a stream, or a file that is replaced in one step, once it has been kept."""

import errno
import os
import re
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from adaptbench.errors import UsageError
from adaptbench.notes import note
from adaptbench.record.io import guard, history

_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?:self|\d+))/fd/(\d+)")
_STANDARD = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}
_MOST_LINKS = 40
_OTHER_PACKINGS = (".bz2", ".xz", ".zst", ".zip", ".tar", ".tgz", ".tar.gz")


class Output:
    """One destination, checked when it is made and untouched until `write`.

    `file` is the regular file behind any symlinks. It is None for a stream (`-`, a pipe, a device, an open
    descriptor), which should be written only once. A path that ends in .gz gets gzip.

    The first write keeps the earlier file in the history, and says where. At a path that the user has not
    `named`, only a file of ours is replaced.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, inputs: Iterable[str] = (), named: bool = True
    ) -> None:
        self.path = os.fspath(path)
        self.file: Path | None = None
        self.is_stdout = False
        self._descriptor: int | None = None
        self._is_locked = False
        self._is_own = False  # whether the file holds this output already
        self._written: tuple[int, int] | None = None
        try:
            self._check()
            if self.file is not None:
                self._check_earlier(self.file, inputs, named)
        except UsageError:
            raise
        except (OSError, ValueError) as error:
            raise self._refusal(error) from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """For a run, which writes many times. Meanwhile, any other Output for this file is refused."""
        with guard.locked(self.file) if self.file else nullcontext():
            self._is_locked = True
            try:
                yield
            finally:
                self._is_locked = False

    def resume(self) -> None:
        """Say that what will be written goes on from the file, which so needs no keeping."""
        self._is_own = True

    def write(self, data: bytes | Iterable[bytes]) -> None:
        """Write all of `data`. If that fails, a regular file stays as it was."""
        chunks = (data,) if isinstance(data, bytes) else data
        if self.path.lower().endswith(".gz"):
            chunks = _gzipped(chunks)
        try:
            if self.file is not None:
                self._replace(self.file, chunks)
            else:
                self._stream(chunks)
        except BrokenPipeError:
            pass  # The reader has had enough, as `head` does.
        except OSError as error:
            raise self._refusal(error) from None

    def _check(self) -> None:
        if self.path == "-" and sys.stdout is not sys.__stdout__:
            self.is_stdout = True  # A caller has replaced sys.stdout, and expects the output there.
            return
        if (descriptor := _descriptor(self.path)) is not None:
            # A copy, so that the output still arrives once users' prints have been sent elsewhere.
            self._descriptor = os.dup(descriptor)
            os.write(self._descriptor, b"")
            self.is_stdout = descriptor == 1
            return
        if self.path.lower().endswith(_OTHER_PACKINGS):
            raise ValueError("an output can be plain, or packed by gzip with a name that ends in .gz")
        self._here = os.getcwd()
        self._absolute = os.path.join(self._here, self.path)
        try:
            mode = os.stat(self._absolute).st_mode
        except FileNotFoundError:
            mode = stat.S_IFREG
        else:
            if not os.access(self._absolute, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if stat.S_ISDIR(mode) or self.path.endswith("/"):
            raise ValueError("it is a folder")
        if stat.S_ISSOCK(mode):
            raise ValueError("it is a socket")
        if stat.S_ISREG(mode):
            self.file = Path(os.path.realpath(self._absolute))
            if not self.file.parent.is_dir():
                raise ValueError(f"the folder {self.file.parent} does not exist")
            probe = _temporary_name(self.file)
            os.close(os.open(probe, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
            probe.unlink()

    def _check_earlier(self, file: Path, inputs: Iterable[str], named: bool) -> None:
        guard.refuse_busy(file)
        if file.exists():
            guard.refuse_input(file, inputs, self.path)
        if not _holds_something(file):
            return
        if not named:
            from adaptbench.record.io.peek import is_ours

            if not is_ours(file):
                raise UsageError(
                    f"{self.path} is the default output, but adaptbench did not write the file that is "
                    "there. Move it away, or name the output."
                )
        with self._keeping(file):
            history.check_usable(file.parent)

    def _replace(self, file: Path, chunks: Iterable[bytes]) -> None:
        kept, journal = None, history.journal_path(file)
        with written_beside(file, chunks) as temporary:
            if not self._is_locked:
                guard.refuse_busy(file)  # A run may have begun since this output was checked.
                self._is_own &= self._written in (None, _identity(file))  # or ended, between two saves
            if not self._is_own and (_holds_something(file) or _holds_something(journal)):
                with self._keeping(file):
                    kept = history.keep(file)
                note(f"The earlier {self.path} is kept as {self._shown(kept)}.")
            try:
                os.replace(temporary, file)
            except OSError as error:
                if error.errno != errno.EBUSY:
                    raise
                file.write_bytes(temporary.read_bytes())  # One mounted into a container cannot be replaced.
            self._is_own, self._written = True, _identity(file)
        if kept is not None:
            with suppress(OSError):
                journal.unlink()
            history.prune(kept)

    @contextmanager
    def _keeping(self, file: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(
                f"Cannot keep the earlier {self.path} in {self._shown(file.parent / history.FOLDER)}: "
                f"{error.strerror or error}. It is left as it was. Mend that, or name another file."
            ) from None

    def _shown(self, path: Path) -> Path:
        return path.relative_to(self._here) if path.is_relative_to(self._here) else path

    def _stream(self, chunks: Iterable[bytes]) -> None:
        if self.is_stdout:
            sys.stdout.flush()
        if self._descriptor is not None:
            with open(self._descriptor, "wb", closefd=False) as stream:
                stream.writelines(chunks)
        elif self.is_stdout:
            sys.stdout.buffer.writelines(chunks)
            sys.stdout.buffer.flush()
        else:
            with open(self._absolute, "wb") as stream:
                stream.writelines(chunks)

    def _refusal(self, error: Exception) -> UsageError:
        where = "standard output" if self.path == "-" else self.path
        return UsageError(f"Cannot write {where}: {getattr(error, 'strerror', None) or error}.")

    def __del__(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                os.close(self._descriptor)


def _gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)
    yield from map(packer.compress, chunks)
    yield packer.flush()


def _descriptor(path: str) -> int | None:
    """The open descriptor that a path names. Its file, if it has one, belongs to whoever opened it."""
    for _ in range(_MOST_LINKS):
        if path in _STANDARD:
            return _STANDARD[path]
        if match := _DESCRIPTOR.fullmatch(path):
            return int(match[1])
        if not os.path.islink(path):
            break
        path = os.path.abspath(os.path.join(os.path.dirname(path), os.readlink(path)))
    return None


def _temporary_name(file: Path) -> Path:
    return file.with_name(f".adaptbench-{os.urandom(6).hex()}.tmp")


def _identity(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_ino, file.stat().st_mtime_ns) if file.exists() else None


def _holds_something(file: Path) -> bool:
    return file.is_file() and file.stat().st_size > 0


@contextmanager
def written_beside(file: Path, chunks: Iterable[bytes]) -> Iterator[Path]:
    temporary = _temporary_name(file)
    try:
        unnamed = _open_unnamed(file.parent)
        with unnamed or open(temporary, "xb") as stream:
            stream.writelines(chunks)
            stream.flush()
            _copy_permissions(file, stream.fileno())
            os.fsync(stream.fileno())  # Network file systems report a full disk only here.
            if unnamed:
                _give_name(unnamed, temporary)
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)


def _open_unnamed(folder: Path) -> BinaryIO | None:
    """A file with no name yet, so that a kill while it is being written leaves nothing behind."""
    if not hasattr(os, "O_TMPFILE") or not os.path.isdir("/proc/self/fd"):
        return None
    try:
        return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    except OSError:
        return None


def _give_name(unnamed: BinaryIO, name: Path) -> None:
    try:
        # Python asks the kernel to follow the link in /proc only when it is given some dir_fd.
        os.link(f"/proc/self/fd/{unnamed.fileno()}", name, src_dir_fd=unnamed.fileno())
    except OSError:  # Some sandboxes have unnamed files but cannot link them.
        unnamed.seek(0)
        with open(name, "xb") as named:
            named.write(unnamed.read())
            os.fchmod(named.fileno(), stat.S_IMODE(os.fstat(unnamed.fileno()).st_mode))


def _copy_permissions(file: Path, descriptor: int) -> None:
    with suppress(OSError):
        earlier = file.stat()
        os.fchmod(descriptor, stat.S_IMODE(earlier.st_mode))
        os.fchown(descriptor, earlier.st_uid, earlier.st_gid)
