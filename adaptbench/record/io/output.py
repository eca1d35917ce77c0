"""Where a command's output goes: a file replaced in one step, or a stream that is never replaced."""

import errno
import os
import re
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from adaptbench.errors import UsageError
from adaptbench.record.io import guard

if TYPE_CHECKING:
    from adaptbench.record.run import RunView

_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?:self|\d+))/fd/(\d+)")
_STANDARD = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}
_MOST_LINKS = 40
_OTHER_PACKINGS = (".bz2", ".xz", ".zst", ".zip", ".tar", ".tgz", ".tar.gz")


class Output:
    """One destination, checked when it is made and untouched until `write`.

    `file` is the regular file behind any symlinks. It is None for a stream (`-`, a pipe, a device, an open
    descriptor), which should be written only once. A path that ends in .gz gets gzip.
    """

    def __init__(self, path: str | os.PathLike[str], *, inputs: Iterable[str] = ()) -> None:
        self.path = os.fspath(path)
        self.file: Path | None = None
        self.is_stdout = False
        self._descriptor: int | None = None
        try:
            self._check()
        except (OSError, ValueError) as error:
            raise self._refusal(error) from None
        if self.file and (lost := guard.loss(self.file, inputs)):
            raise self._slip(lost)
        if self.file and guard.is_being_written(self.file):
            raise guard.busy(self.file)

    def holds_results(self) -> bool:
        if self.file is None or not self.file.exists():
            return False
        from adaptbench.record.io.load import holds_results

        return holds_results(self.file)

    def spare_results(self) -> None:
        """Call it for any output but a run's own record."""
        if self.holds_results():
            raise self._slip("replace what looks like a results file")

    def save(self, run: "RunView", indent: int) -> bool:
        """Write a whole run, unless it is empty and would replace results. Says whether it did."""
        from adaptbench.record.entry import is_empty
        from adaptbench.record.io.document import encode

        if is_empty(run.record) and self.holds_results():
            return False
        self.write(encode(run.record, indent))
        return True

    @property
    def left_alone(self) -> str:
        """What to say when there was nothing to save."""
        return f"Nothing was measured, so {self.path} is left as it was."

    def write(self, data: bytes | Iterable[bytes]) -> None:
        """Write all of `data`. If that fails, a regular file stays as it was."""
        chunks = (data,) if isinstance(data, bytes) else data
        if self.path.lower().endswith(".gz"):
            chunks = _gzipped(chunks)
        try:
            if self.file is not None:
                _replace(self.file, chunks)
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
        self._absolute = os.path.join(os.getcwd(), self.path)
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

    def _slip(self, loss: str) -> UsageError:
        return UsageError(f"Writing {self.path} would {loss}. Name another file.")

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


def _replace(file: Path, chunks: Iterable[bytes]) -> None:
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
        try:
            os.replace(temporary, file)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            file.write_bytes(temporary.read_bytes())  # A file mounted into a container cannot be replaced.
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
