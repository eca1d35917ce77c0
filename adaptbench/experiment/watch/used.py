"""The files that one run uses, and which of them have been saved since.

Workers say what Python opens. Compilers open files unseen, so a source file also counts if a used one has
its name in it. Stamps decide what was saved, so no save is lost between two runs or two notifications.
"""

import os
import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from adaptbench import disk_cache
from adaptbench.errors import UsageError
from adaptbench.record.sources import Sources, digest_of, project_root
from adaptbench.sources.request import Request
from adaptbench.sources.revision import git
from adaptbench.sources.revision.trees import BASE_FOLDER
from adaptbench.suite.discovery import files_in
from adaptbench.workers import reads
from adaptbench.workers.stamps import Stamp, stamp_of

_SOURCE = re.compile(
    r".*\.(py[xi]?|pxd|cuh?|[ch]([ch]|pp|xx)?|in[cl]?|[it]pp|ptx|rs|sh|cmake|mk|toml)|Makefile|CMakeLists\.txt"
)
_BUILD_FILE = re.compile(r".*\.(sh|cmake|mk)|Makefile|CMakeLists\.txt|setup\.py")
_IMPORTED = re.compile(r"^\s*(?:from|import) +(\w+)", re.MULTILINE)
_NAME = re.compile(r"[\w./+-]+")
_NO_FILES = ("/proc/", "/sys/", "/dev/")


class UsedFiles:
    """Make it before the run. With a build command, any source file of the project may be used.

    `last_saved` led to this run. If the run itself rewrites one as it was, that is no reason to start again.
    """

    def __init__(self, request: Request, log: BinaryIO, last_saved: Iterable[Path], *, builds: bool) -> None:
        self._paths, self._log, self._builds = request.paths, log, builds
        self._digests = {file: digest_of(file) for file in last_saved}
        self._sources, self._is_running = Sources(), True
        self._lock = threading.Lock()  # During the run, another thread asks what was saved.
        self._stamps: dict[Path, Stamp] = {}  # of the used files
        self._saved: set[Path] = set()  # during the run, even if they were put back
        self._made: set[Path] = set()  # by the run, so that only a later change is a save
        self._words: set[str] = set()  # in the used source files
        self._existing: set[Path] = set()  # the source files beside those that are not new
        self._benchmarks = self._benchmark_files()
        self._includes = [Path(folder).resolve() for folder in request.settings.include_dir]
        self._homes = {project_root().resolve(), *(file.parent for file in self._benchmarks)}
        self._listed = _in_repository()
        sources = set(filter(_is_source, self._listed))
        self._at_start = {file: stamp_of(file) for file in {*sources, *self._nearby_sources()}}
        self._by_name: dict[str, list[Path]] = {}
        for file in self._at_start:
            self._by_name.setdefault(file.name, []).append(file)
        named = (path for path in self._paths if not os.path.isdir(path))
        for file in (*self._benchmarks, *named, *(sources if builds else ())):
            self._add(file.absolute(), stamp_of(file))
        self._stamps |= {file: stamp_of(file) for file in _configuration_files()}

    def __len__(self) -> int:
        return sum(stamp is not None for stamp in self._stamps.values())

    def folders(self) -> set[Path]:
        """An editor may replace a file, so it is the folders that must be watched."""
        with self._lock:
            folders = {*(file.parent for file in self._stamps), *self._paths, *self._includes, *self._homes}
        return {folder.absolute() for folder in folders if os.path.isdir(folder)}

    def saved(self) -> list[Path]:
        with self._lock:
            self._read_log()
            changed = {file for file, stamp in self._stamps.items() if stamp_of(file) != stamp}
            self._read_log()  # A worker logs a file before it writes to it.
        if self._is_running:
            self._saved.update(file for file in changed - self._made if not self._is_as_it_was(file))
            return sorted(self._saved)
        wanted = filter(self._was_missed, self._nearby_sources() - self._existing)
        return sorted(changed.union(self._saved, wanted, self._benchmark_files() - self._benchmarks))

    def expect_writes(self, files: Iterable[Path]) -> None:
        """Those of a build, which are no saves."""
        with self._lock:
            self._made.update(files)

    def run_has_ended(self) -> None:
        self._read_log()
        for file in self._stamps:
            stamp = stamp_of(file)
            if file in self._made or self._is_as_it_was(file):
                self._stamps[file] = stamp
        # One that was saved just after the file that imports it may have come too late for this run.
        known, listed = {*self._at_start, *self._stamps, *self._made}, {*self._homes, *self._includes}
        self._existing = {
            file for file in self._nearby_sources() if file in known or file.parent not in listed
        }
        self._is_running = False

    def _read_log(self) -> None:
        for name, use, stamp in reads.entries(self._log):
            if self._is_own(file := Path(os.path.realpath(name))):
                if use == "written" or (use == "new" and file not in self._at_start):
                    self._made.add(file)
                if use != "written":
                    self._add(file, stamp)
                    self._stamps.setdefault(Path(name), self._stamps[file])  # A link may be replaced too.

    def _add(self, file: Path, stamp: Stamp) -> None:
        pending = [(file, stamp)]
        while pending:
            file, stamp = pending.pop()
            if file not in self._stamps:
                self._stamps[file] = self._at_start.get(file, stamp)
                pending += [(named, stamp_of(named)) for named in self._named_in(file)]

    def _named_in(self, file: Path) -> list[Path]:
        if file.suffix == ".py" and self._homes.isdisjoint(file.parents):
            return []  # A framework that was installed with -e would take seconds to search.
        text = ""
        with suppress(OSError):
            is_searched = _BUILD_FILE.fullmatch(file.name) if self._builds else _is_source(file)
            text = file.read_text("latin-1") if is_searched else ""
        self._words.update(re.findall(r"\w+", text))
        names = set(_NAME.findall(text))
        if self._builds:  # Every source counts already, but not a template or a table.
            return list(self._listed.intersection(Path(os.path.normpath(file.parent / n)) for n in names))
        # A Python that the benchmark starts does not say what it imports.
        found = list(filter(os.path.isfile, (file.with_name(f"{n}.py") for n in _IMPORTED.findall(text))))
        for name in filter(_SOURCE.fullmatch, names):
            near = filter(os.path.isfile, (folder / name for folder in (file.parent, *self._includes)))
            found += [path.resolve() for path in near] or self._by_name.get(os.path.basename(name), [])
        return list(filter(self._is_own, found))

    def _is_own(self, file: Path) -> bool:
        name = str(file)
        if self._sources.own_name(name) is None or name.startswith(_NO_FILES) or BASE_FOLDER in file.parts:
            return False
        is_at_home = not self._homes.isdisjoint(file.parents)
        return (is_at_home or _is_source(file)) and disk_cache.folder().resolve() not in file.parents

    def _is_as_it_was(self, file: Path) -> bool:
        return file in self._digests and digest_of(file) == self._digests[file]

    def _was_missed(self, new: Path) -> bool:
        """Whether an import or an #include may have failed for want of this file."""
        return self._builds or (new.parent.name if new.stem == "__init__" else new.stem) in self._words

    def _benchmark_files(self) -> set[Path]:
        found: set[Path] = set()
        for path in self._paths:
            with suppress(UsageError):  # The run says so.
                found.update(file.resolve() for file in files_in(path))
        return found

    def _nearby_sources(self) -> set[Path]:
        """Those in a folder that a used file names too, since that may be a package."""
        found: set[Path] = set()
        folders = list(self.folders())
        while folders:
            with suppress(OSError):
                paths = list(folders.pop().iterdir())
                found.update(filter(_is_source, paths))
                folders += [p for p in paths if p.name in self._words and p.is_dir() and not p.is_symlink()]
        return found


def _is_source(file: Path) -> bool:
    return bool(_SOURCE.fullmatch(file.name)) and not file.name.startswith(".")  # not an editor's copy


def _in_repository() -> set[Path]:
    root = project_root().resolve()
    with suppress(OSError, UsageError):  # There may be none, or no git.
        return {root / name for name in git.listed_files(root)}
    return set()


def _configuration_files() -> list[Path]:
    files = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
    return list(filter(os.path.isfile, files))[:1]
