"""What an output must not replace. Such a path is a slip, as when the value of -o was forgotten."""

import fcntl
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from adaptbench.errors import UsageError

_LONGEST_STEM_BYTES = 240
_CODE = {".py", ".pyi", ".pyx", ".ipynb", ".toml", ".sh", ".cmake", ".ptx"}
_CODE |= {".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inl"}
_BUILD_FILES = ("Makefile", "CMakeLists.txt")
# None of git's own files ends like this, and a hook may well keep an output among them.
_OUTPUTS = (".json", ".csv", ".md", ".html", ".txt", ".prom", ".gz")
# Our earlier output may since have been packed, or saved as UTF-16 or UTF-32.
_NOT_PLAIN = (b"\x1f\x8b", b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff", b"{\0", b"\0{", b"\0\0\0{")


def loss(file: Path, inputs: Iterable[str]) -> str | None:
    """What writing `file` would do, in words, if it would destroy something other than results."""
    if not file.exists():
        return None
    for path in inputs:
        with suppress(OSError, ValueError):
            if os.path.samefile(file, path):
                return f"replace the input {path}"
    if file.suffix.lower() in _CODE or file.name in _BUILD_FILES:
        return "overwrite source code"
    if ".git" in file.parts and file.suffix not in _OUTPUTS:
        return "overwrite one of git's own files"
    if file.suffix == ".journal":
        return "overwrite the journal of an unfinished run"
    with suppress(OSError), open(file, "rb") as contents:
        head = contents.read(4096)
        # A file that a crash has left full of zeros holds nothing.
        if b"\0" in head and any(head) and not head.startswith(_NOT_PLAIN):
            return "overwrite a binary file"
    return None


def journal_path(results: str | os.PathLike[str]) -> Path:
    file = Path(os.path.realpath(results))
    return file.with_name(os.fsdecode(os.fsencode(file.name)[:_LONGEST_STEM_BYTES]) + ".journal")


def is_being_written(results: Path) -> bool:
    """A run holds a lock on its journal for as long as it lasts."""
    if os.path.isfile(path := journal_path(results)):
        with suppress(OSError), open(path, "rb") as journal:
            try:
                fcntl.flock(journal, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
    return False


def busy(results: Path) -> UsageError:
    return UsageError(f"Another run is writing {results}. Name another file.")
