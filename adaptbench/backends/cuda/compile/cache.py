"""What a compiler made, kept for as long as the files that it read have the same contents."""

import hashlib
import json
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from adaptbench import disk_cache

# Some file systems keep times in steps of two seconds, so a file this young can change and keep its times.
_SETTLED_NS = 2_500_000_000

Stamp = list[int] | None


@dataclass(frozen=True)
class Entry:
    value: bytes
    files: list[str]


def read(kind: str, key: object, folders: Sequence[Path] = ()) -> Entry | None:
    """None unless all is as `write` found it. A new header in `folders` could hide one of the files."""
    stored = disk_cache.read(kind, key)
    if stored is None:
        return None
    head, _, value = stored.partition(b"\n")
    known, namesakes = json.loads(head)
    try:
        now = {file: _describe(file, *described) for file, described in known.items()}
    except OSError:
        return None
    if any(now[file][1] != known[file][1] for file in known) or _namesakes(known, folders) != namesakes:
        return None
    if now != known:  # Files were touched or have settled, and need not be read next time.
        disk_cache.write(kind, key, json.dumps([now, namesakes]).encode() + b"\n" + value)
    return Entry(value, list(known))


def write(kind: str, key: object, entry: Entry, folders: Sequence[Path] = ()) -> None:
    with suppress(OSError):
        known = {file: _describe(file) for file in entry.files}
        head = json.dumps([known, _namesakes(known, folders)]).encode()
        disk_cache.write(kind, key, head + b"\n" + entry.value)


def changed_since(started_ns: int, files: Iterable[str]) -> bool:
    """Whether a file was edited while the compiler ran, so that its contents may not be what was compiled."""
    try:
        return any(started_ns < os.stat(file).st_ctime_ns <= time.time_ns() for file in files)
    except OSError:
        return True


def _describe(file: str, known: Stamp = None, digest: str = "") -> list[Stamp | str]:
    """A file's stamp and digest. Tools restore the time of modification, but none can set that of change."""
    status = os.stat(file)
    stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    if stamp == known:
        return [stamp, digest]
    settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
    with open(file, "rb") as contents:
        return [stamp if settled else None, hashlib.file_digest(contents, "sha256").hexdigest()]


def _namesakes(files: Iterable[str], folders: Sequence[Path]) -> list[str]:
    """The files in `folders` that an #include of one of `files` could find."""
    found = set()
    paths = [file.split(os.sep) for file in files]
    for folder in folders:
        with suppress(OSError):
            names = set(os.listdir(folder))
            ends = {os.sep.join(path[at:]) for path in paths for at, name in enumerate(path) if name in names}
            found |= {file for end in ends if os.path.isfile(file := os.path.join(folder, end))}
    return sorted(found)
