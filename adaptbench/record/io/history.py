"""The folder beside an output that keeps what it replaced: .adaptbench/history/KIND/NUMBER/NAME.

Each kind of file has limits of its own, so no series of worse runs or of reports pushes a better run out.
"""

import errno
import os
import shutil
import stat
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(".adaptbench", "history")
RUN_KINDS = ("complete", "with-failures", "incomplete", "no-results")
_OTHER = "other"
_COUNT = ".result-count"  # beside a kept run, so that pruning opens none

# The limits of each kind.
MOST_OF_ONE_NAME = 10  # an afternoon's edits
MOST_FILES = 500  # room for the last run of each shard of a large matrix
MOST_BYTES = 1 << 30  # the largest results file

_LONGEST_STEM_BYTES = 240  # A file's name has at most 255.


class _Copy(NamedTuple):
    slot: Path
    size_bytes: int
    results: int


def journal_path(results: str | os.PathLike[str]) -> Path:
    file = Path(os.path.realpath(results))
    return file.with_name(os.fsdecode(os.fsencode(file.name)[:_LONGEST_STEM_BYTES]) + ".journal")


def check_usable(folder: Path) -> None:
    """Raise OSError if the history of `folder` could take nothing. It makes nothing."""
    history = folder / FOLDER
    for path in (history.parent, history, *(history / kind for kind in (*RUN_KINDS, _OTHER))):
        # Old copies get deleted, which must never happen in a folder that a link leads to.
        if os.path.islink(path) or (os.path.exists(path) and not os.path.isdir(path)):
            raise OSError(errno.ENOTDIR, f"{path.relative_to(folder)} is not a plain folder")
        if os.path.exists(path) and not os.access(path, os.W_OK | os.X_OK):
            raise OSError(errno.EACCES, f"{path.relative_to(folder)} is not writable")


def keep(file: Path) -> Path:
    """Keep `file` and its journal, which stay in place too. Returns the copy; raises OSError."""
    check_usable(file.parent)
    history = file.parent / FOLDER
    kind_name, results = _kind_of(file)
    kind = history / kind_name
    for folder in (history.parent, history, kind):
        with suppress(FileExistsError):
            _make_folder(folder)
    if not os.path.lexists(ignore := history / ".gitignore"):
        ignore.write_text("*\n")
    slot = _new_slot(kind)
    originals = list(filter(os.path.isfile, (file, journal_path(file))))
    try:
        if results:
            (slot / _COUNT).write_text(str(results))
        for original in originals:
            try:
                os.link(original, slot / original.name)
            except OSError:  # as on FAT, for another user's file, or for one mounted into a container
                _copy(original, slot / original.name)
    except BaseException:
        shutil.rmtree(slot, ignore_errors=True)
        raise
    return slot / (originals[0] if originals else file).name


def prune(kept: Path) -> None:
    """Hold the kind of `kept` to its limits. Each name's best copies go last, and `kept` never."""
    by_name: dict[str, list[_Copy]] = {}
    for slot in _slots(kept.parent.parent):
        with suppress(OSError, ValueError):  # Another command may be making or deleting it.
            files = [file for file in slot.iterdir() if file.name != _COUNT]
            name = min((file.name for file in files), key=len, default="")  # not the journal's
            results = int((slot / _COUNT).read_text()) if (slot / _COUNT).exists() else 0
            by_name.setdefault(name, []).append(_Copy(slot, sum(f.lstat().st_size for f in files), results))
    ranked = [pair for copies in by_name.values() for pair in enumerate(_best_first(copies))]
    ranked.sort(key=lambda pair: (pair[0], -int(pair[1].slot.name)))
    total_bytes = 0
    for number, (rank, copy) in enumerate(ranked):
        fits = rank < MOST_OF_ONE_NAME and number < MOST_FILES and total_bytes + copy.size_bytes <= MOST_BYTES
        if fits or copy.slot == kept.parent:
            total_bytes += copy.size_bytes
        else:
            shutil.rmtree(copy.slot, ignore_errors=True)


def _best_first(copies: list[_Copy]) -> list[_Copy]:
    """Filtered or mostly failed runs have fewer results, and must not push out the last whole one."""
    of_each_size = [copy for copy in copies if copy is next(c for c in copies if c.results == copy.results)]
    return list(
        dict.fromkeys([copies[0], max(copies, key=lambda copy: copy.results), *of_each_size, *copies])
    )


def kept_runs(folder: Path) -> list[Path]:
    slots = (slot for kind in RUN_KINDS for slot in _slots(folder / FOLDER / kind))
    return [
        file for slot in slots for file in slot.glob("*") if file.suffix != ".journal" and file.name != _COUNT
    ]


def _kind_of(file: Path) -> tuple[str, int]:
    """Also its number of results."""
    from adaptbench.record.io.peek import outline_of

    if (run := outline_of(file)) is None:
        return _OTHER, 0
    results = len(run.specializations)
    if not run.summary.complete and (results or os.path.isfile(journal_path(file))):
        return "incomplete", results
    return ("no-results" if not results else "with-failures" if run.failures else "complete"), results


def _slots(kind: Path) -> list[Path]:
    """The latest first."""
    numbered = (slot for slot in kind.glob("[0-9]*") if slot.name.isdecimal() and not slot.is_symlink())
    return sorted(numbered, key=lambda slot: -int(slot.name))


def _new_slot(kind: Path) -> Path:
    """Other commands in this folder may be taking numbers too."""
    numbers = count(max((int(slot.name) for slot in _slots(kind)), default=0) + 1)
    while True:
        with suppress(FileExistsError):
            return _make_folder(kind / str(next(numbers)))


def _make_folder(folder: Path) -> Path:
    """With its parent's permissions, so that all who write outputs in a shared folder can keep them."""
    folder.mkdir()
    with suppress(OSError):
        folder.chmod(stat.S_IMODE(folder.parent.stat().st_mode))
    return folder


def _copy(original: Path, copy: Path) -> None:
    copy.touch(0o600)  # A private file's copy is private from its first byte.
    shutil.copyfile(original, copy)
    with suppress(OSError):  # Some file systems have no permissions.
        shutil.copystat(original, copy)
