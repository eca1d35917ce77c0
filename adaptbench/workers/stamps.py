"""Telling whether a file has been saved, without reading it."""

import os
from pathlib import Path

Stamp = tuple[int, int, int] | None  # None if there is no such file


def stamp_of(file: str | Path) -> Stamp:
    """The time of change, which no tool can set back; the size; and the inode, which a rename replaces."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_size, status.st_ino
