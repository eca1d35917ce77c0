"""Git LFS: telling a pointer from a file, and putting the file in its place."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\s.*?^oid sha256:([0-9a-f]{64})\s", re.S | re.M
)
_LONGEST_POINTER_BYTES = 1024  # by its specification


def pointed_at(file: Path) -> str | None:
    """The id of the object, if the file is only a pointer to it."""
    with suppress(OSError), open(file, "rb") as contents:
        found = _POINTER.match(contents.read(_LONGEST_POINTER_BYTES))
        return found[1].decode() if found else None
    return None


def fill_in(file: Path, store: Path) -> None:
    """From the objects that have been fetched. git lfs checkout would also write to the user's repository."""
    if (oid := pointed_at(file)) and (stored := store / "objects" / oid[:2] / oid[2:4] / oid).is_file():
        shutil.copyfile(stored, file)
