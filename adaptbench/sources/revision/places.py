"""Where the revision's copy lies: one of a few folders in the cache, each used by one diff at a time.

Compilers' caches know a source by its path, so a repository gets the same folder as the last time.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import lock_descriptor

from adaptbench import disk_cache
from adaptbench.sources.scratch import remove

_PLACES = 8  # a diff on each GPU of a node at once, or as many repositories in turn
_MOST_BYTES = 5 << 30  # in all: room for a few large CUDA builds, within a usual quota for a home folder


@contextmanager
def place_for(working: Path, fallback: Path) -> Iterator[Path]:
    """`fallback` serves where the cache cannot be written or locked, or every place is in use."""
    with ExitStack() as held:
        try:
            place = _claim(working, held)
        except OSError:
            place = None
        try:
            yield place or fallback
        finally:
            if place:
                with suppress(OSError):
                    _trim(place)


def _claim(working: Path, held: ExitStack) -> Path | None:
    """The first that this repository has had, or else the one that has been idle the longest."""
    folder, owner = (disk_cache.folder() / "revisions").resolve(), os.fsencode(working)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    places = [folder / str(number) for number in range(_PLACES)]
    owners = {place: _lock_of(place).read_bytes() for place in places if _lock_of(place).exists()}
    for place in sorted(
        places, key=lambda p: (False, 0.0) if owners.get(p) == owner else (True, _used_at(p))
    ):
        if _try_to_lock(place, held):
            _lock_of(place).write_bytes(owner)
            place.mkdir(exist_ok=True)
            return place
    return None


def _trim(own: Path) -> None:
    """Empty the places that do not fit, those used last being the first to stay."""
    (own / "bytes").write_text(str(_bytes_in(own)))
    room = _MOST_BYTES
    for size_file in sorted(own.parent.glob("*/bytes"), key=lambda file: -_used_at(file.parent)):
        with ExitStack() as held, suppress(OSError, ValueError):
            place, size = size_file.parent, int(size_file.read_text())
            if size <= room:
                room -= size
            elif place == own or _try_to_lock(place, held):
                remove(place)


def _lock_of(place: Path) -> Path:
    """It lies beside the place and is never deleted, or two diffs could each lock a file of that name."""
    return place.with_suffix(".lock")


def _try_to_lock(place: Path, held: ExitStack) -> bool:
    return lock_descriptor(held.enter_context(open(_lock_of(place), "a")).fileno(), blocking=False)


def _used_at(place: Path) -> float:
    return _lock_of(place).stat().st_mtime if _lock_of(place).exists() else 0.0


def _bytes_in(folder: Path) -> int:
    return sum(
        os.lstat(os.path.join(parent, n)).st_size for parent, _, names in os.walk(folder) for n in names
    )
