"""The two trees: the working tree as it is, and a copy of the revision with what it must borrow."""

import filecmp
import os
import re
import shutil
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from adaptbench import disk_cache
from adaptbench.errors import UsageError
from adaptbench.record.sources import digest_of
from adaptbench.sources.revision import git, lfs, origins
from adaptbench.sources.revision.startup.sitecustomize import project_path, within

# Packaging tools write these when a project is installed, and its __init__.py imports them.
_VERSION_FILES = ("_version.py", "version.py", "__version__.py")
_LONG_AGO_SECS = 1_000_000_000  # 2001, since a wheel cannot hold a time before 1980
_SEPARATORS = r"\s:;,&|'\""

# Hidden, so that a search for benchmarks passes it by when it lies in the working tree.
BASE_FOLDER = ".base"
BUILD_OR_SHARE = (
    "Give --build a command that builds it inside each tree, such as "
    '--build "python setup.py build_ext --inplace". If the change does not affect it, add --share {}.'
)


class Trees:
    """Files are named by their path from the root, which is the same in both."""

    def __init__(self, working: Path, commit: str, scratch: Path, place: Path | None = None) -> None:
        self.working, self.scratch, self.made_at = working, scratch, time.time()
        self.base = (place or scratch) / BASE_FOLDER / (working.name or "root")
        # PyTorch builds an extension in a folder named after it alone, where the sides would collide.
        self.torch_extensions = self.base.with_name(f"{self.base.name}-torch-extensions")
        self.foreign = foreign_folders(working, scratch)
        self.borrowed: set[str] = set()  # the working tree's files that were copied to the base
        self.new_benchmarks: set[str] = set()  # the benchmark files that the revision lacks
        self.origins: dict[str, str] = {}  # for a new file, the revision's that it came from
        self.unusable: dict[str, str] = {}  # files that no benchmark may use, each with the reason
        self.shared: list[Path] = []  # what both sides may use, by its real path
        # An absolute path, by itself, in a list or after a flag such as -I. The root may have spaces in it.
        root = re.escape(str(working))
        self.paths = re.compile(rf"((?:^|[=({_SEPARATORS}])(?:-\w+)?)((?:{root}|/)[^){_SEPARATORS}]*)")

        large = git.export(working, commit, self.base)
        in_base = set(git.listed_files(self.base))
        self.listed = {name for name in git.listed_files(working) if self._is_ours(name)}
        self.changed = {n for n in self.listed | in_base if self.differs(n)}
        self.replaced = self.changed & in_base  # the revision's files that were edited or deleted since
        for file in large:
            self._withhold_pointer(str(file.relative_to(self.base)), commit)
        for name in in_base:
            self._repoint_link(name)
        for package in {Path(name).parent for name in in_base if name.endswith("/__init__.py")}:
            for name in (str(package / file) for file in _VERSION_FILES):
                if name not in self.listed and os.path.isfile(working / name):
                    self._copy(name)

    def name_of(self, path: Path | str) -> str | None:
        """None for a path that is not the working tree's."""
        return project_path(str(path), str(self.working), self.foreign)

    def in_base(self, path: Path | str) -> Path:
        """The base's counterpart of a path in the working tree. Any other path serves both sides."""
        name = self.name_of(path)
        return Path(path).absolute() if name is None else self.base / name

    def is_shared(self, file: Path) -> bool:
        return any(within(str(file), str(path)) for path in self.shared)

    def differs(self, name: str) -> bool:
        ours, theirs = self.working / name, self.base / name
        try:
            if ours.is_symlink() or theirs.is_symlink():
                return os.readlink(ours) != os.readlink(theirs)
            return not filecmp.cmp(ours, theirs, shallow=False)
        except OSError:
            return True

    def borrow_benchmarks(self, files: Iterable[Path], *, replace: bool) -> None:
        """Copy the benchmark files that the revision lacks, or all, with the new files beside them."""
        for name in self.changed - self.listed if replace else ():
            if Path(name).match("bench_*.py") or Path(name).match("bench_*.cu"):  # deleted or renamed since
                self._make_room(self.base / name, replace=True)
        folders = set()
        # A link is needed as well as the file that it leads to.
        for name in filter(
            None, (name for file in files for name in (self.name_of(file), self._place(file)))
        ):
            lacking = not os.path.exists(self.base / name)
            if (lacking or (replace and name in self.changed)) and self._copy(name, replace=True):
                self.new_benchmarks |= {name} if lacking else set()
                self.borrowed.add(name)
                folders.add(Path(name).parent)
        helpers = {name for name in self.changed - self.replaced if self._is_helper(Path(name), folders)}
        new = (helpers - self.borrowed) | (set() if replace else self.new_benchmarks)
        self.origins = origins.find_origins(new, self.replaced, self.base, self.working)
        for name in helpers - self.borrowed:
            if origins.is_compiled(self.working / name):
                self.unusable[name] = (
                    f"The benchmarks use {name}, which is new and compiled, so the revision has none. "
                    + BUILD_OR_SHARE.format(os.path.relpath(self.working / name))
                )
            elif name in self.origins:
                if self._make_room(self.base / name):
                    shutil.copy(self.base / self.origins[name], self.base / name)
            elif self._copy(name):
                self.borrowed.add(name)

    def give_back(self, name: str) -> None:
        self.borrowed.remove(name)
        (self.base / name).unlink()

    def share(self, path: Path) -> None:
        """Let the base use this file, or what is in this folder, where it has none of its own."""
        name = self._place(path)
        if name is None:
            self.shared.append(path.resolve())
        elif self._make_room(link := self.base / name):
            link.symlink_to(path.resolve())
            self.shared.append(path.resolve())
        elif link.is_dir() and not link.is_symlink() and path.is_dir():  # as when git tracks a README in it
            for inner in path.iterdir():
                if inner.name not in (".git", "__pycache__"):
                    self.share(inner)

    def _withhold_pointer(self, name: str, commit: str) -> None:
        """A benchmark would take a pointer's few bytes for the data. Without a file, the base cannot."""
        in_working = lfs.pointed_at(self.working / name)
        if in_working or lfs.pointed_at(self.base / name):
            side, cure = ("working tree", "pull") if in_working else ("revision", f"fetch origin {commit}")
            self.unusable[name] = (
                f"The benchmarks use {name}, which is a Git LFS pointer in the {side}. Run git lfs {cure}."
            )
            if name in self.changed:
                (self.base / name).unlink()

    def _is_helper(self, path: Path, folders: set[Path]) -> bool:
        # All that is new lies below the root, so there only the nearest files count.
        beside = path.parent in folders or not folders.isdisjoint(path.parents[:-1])
        # A new package would hide the module that it has replaced.
        return beside and not any(os.path.exists(self.base / f"{folder}.py") for folder in path.parents[:-1])

    def _place(self, path: Path) -> str | None:
        """As `name_of`, but for a link it is the link's own name."""
        folder, name = os.path.split(os.path.abspath(path))
        return (parent := self.name_of(folder)) and os.path.normpath(os.path.join(parent, name))

    def _is_ours(self, name: str) -> bool:
        return "__pycache__" not in name and self.name_of((self.working / name).parent) is not None

    def _copy(self, name: str, *, replace: bool = False) -> bool:
        if copied := self._make_room(self.base / name, replace=replace):
            shutil.copy(self.working / name, self.base / name, follow_symlinks=False)
            self._repoint_link(name)
            _backdate(self.base / name)
        return copied

    def _make_room(self, path: Path, *, replace: bool = False) -> bool:
        """Whether `path` is free to be written. It never is if a link leads it out of the base."""
        if not path.parent.resolve().is_relative_to(self.base):
            return False
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            return False
        if replace:
            path.unlink(missing_ok=True)
        return not os.path.lexists(path)

    def _repoint_link(self, name: str) -> None:
        """A link must lead to the base's own file if it meant the project's, and else where it always did."""
        link = self.base / name
        if link.is_symlink():
            target = Path(os.path.normpath((self.working / name).parent / os.readlink(link)))
            if self.name_of(target.parent) is not None or target == self.working:
                target = self.in_base(target.parent) / target.name if target != self.working else self.base
            if Path(os.path.normpath(link.parent / os.readlink(link))) != target:
                link.unlink()
                link.symlink_to(target)


def foreign_folders(working: Path, *more: Path) -> list[str]:
    """Those that lie in the working tree, and are no part of the project."""
    folders = map(Path.resolve, [Path(sys.prefix), Path(sys.base_prefix), disk_cache.folder(), *more])
    return [str(folder) for folder in folders if working in folder.parents]


def _backdate(file: Path) -> None:
    """A lent file may have been generated, and a build must not take it for up to date.

    Its time follows its contents, since caches such as Numba's tell versions apart by that.
    """
    if not file.is_symlink():
        secs = _LONG_AGO_SECS + int(digest_of(file) or "0", 16) % (_LONG_AGO_SECS // 10)
        os.utime(file, (secs, secs))


def check_shared(paths: Iterable[Path], working: Path) -> None:
    for path in paths:
        if not os.path.exists(path):
            raise UsageError(f"--share {path}: no such file or folder.")
        if working.is_relative_to(path.resolve()):
            raise UsageError(
                f"--share {path} holds the whole working tree. Name only what the revision lacks."
            )
