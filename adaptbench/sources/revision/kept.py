"""The revision's tree as its last build left it, which takes the place of a fresh copy of the same files.

The build then runs again, and finds its work done. So it still sees a change in what lies outside the tree.
"""

import hashlib
import json
import os
import re
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from adaptbench.cpp import gpus
from adaptbench.errors import UsageError
from adaptbench.sources.revision.trees import BASE_FOLDER, Trees
from adaptbench.sources.scratch import remove

_STATE = ".state.json"  # It is there only while the tree is as a finished build left it, or has more.
# Any other variable may have steered the build, and CMake would remember its first value.
_OF_THE_TERMINAL = re.compile(
    r"_|OLDPWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOW(ID)?|STY|COLORTERM|TERM(_.*)?|(SSH|TMUX|VSCODE|XDG_SESSION)(_.*)?"
)
_TOOLS = ("cc", "c++", "gcc", "g++", "clang", "nvcc", "cmake", "rustc")


class KeptBuild:
    """Make it before the revision is copied to `place`, and close it at the end."""

    def __init__(self, place: Path) -> None:
        self._now, self._aside = place / BASE_FOLDER, place / ".aside"
        if (self._now / _STATE).exists():
            remove(self._aside)
            self._now.rename(self._aside)
        remove(self._now)

    def build(self, trees: Trees, command: str | None, run: Callable[[], None]) -> set[str]:
        """Call `run` in the kept tree if that was made from the same, and else in the fresh copy.

        Returns the files that this build or an earlier one has made, and those that this one has rewritten.
        """
        key, fresh = _key(trees.base, command), _stamps(trees.base)
        if is_kept := self._tidy(trees, key):
            self._swap()
        before = _stamps(trees.base) if is_kept else fresh
        try:
            run()
        except UsageError:
            if not is_kept:
                raise
            self._swap()  # A command such as mkdir build works only once.
            before = fresh
            run()
        remove(self._aside)
        after = _stamps(trees.base)
        (self._now / _STATE).write_text(json.dumps([key, after]))
        return {name for name, stamp in after.items() if name not in fresh or stamp != before.get(name)}

    def close(self) -> None:
        if not (self._now / _STATE).exists():
            remove(self._now)

    def _tidy(self, trees: Trees, key: str) -> bool:
        """Whether the tree that was set aside can serve. If so, it loses what the benchmarks have added."""
        tree = self._aside / trees.base.name
        with suppress(OSError, ValueError):
            kept_key, stamps = json.loads((self._aside / _STATE).read_text())
            (self._aside / _STATE).unlink()
            if kept_key != key:
                return False
            for name in stamps.keys() & trees.new_benchmarks:  # It may have been given back since.
                shutil.copy2(trees.base / name, tree / name, follow_symlinks=False)
            found = _stamps(tree)
            for name in sorted(found.keys() - stamps.keys(), reverse=True):
                remove(tree / name) if found[name] is None else (tree / name).unlink()
            # PyTorch would wait for ever for the lock of a process that was killed.
            for lock in (self._aside / trees.torch_extensions.name).glob("*/lock"):
                lock.unlink()
            return bool(stamps.items() <= found.items())
        return False

    def _swap(self) -> None:
        remove(passing := self._now.with_name(".passing"))
        self._now.rename(passing)
        self._aside.rename(self._now)
        passing.rename(self._aside)


def _key(tree: Path, command: str | None) -> str:
    """All that a build may depend on without tracking it."""
    variables = sorted(item for item in os.environ.items() if not _OF_THE_TERMINAL.fullmatch(item[0]))
    tools = [(file, os.stat(file).st_ctime_ns) for file in filter(None, map(shutil.which, _TOOLS))]
    packages = sorted(str(info) for entry in sys.path for info in Path(entry).glob("*.dist-info"))
    setting = (command, os.getcwd(), variables, tools, sys.executable, sys.version, packages, gpus.machine())
    digest = hashlib.sha256(ascii(setting).encode())
    # A build may ask git for the version.
    for name in (".git/HEAD", ".git/packed-refs", *sorted(_names(tree))):
        file, mode = tree / name, os.lstat(tree / name).st_mode
        digest.update(ascii((name, mode, file.is_symlink() and os.readlink(file))).encode())
        if stat.S_ISREG(mode):
            with open(file, "rb") as contents:
                digest.update(hashlib.file_digest(contents, "sha256").digest())
    return digest.hexdigest()


def _stamps(tree: Path) -> dict[str, str | None]:
    """Each file's size and time. A folder has none."""
    found = {name: os.lstat(tree / name) for name in _names(tree)}
    return {n: None if stat.S_ISDIR(s.st_mode) else f"{s.st_size} {s.st_mtime_ns}" for n, s in found.items()}


def _names(tree: Path) -> Iterator[str]:
    """Not what is in __pycache__: Python and Numba check that against the source themselves."""
    for parent, folders, files in os.walk(tree):
        folders[:] = set(folders) - {".git", "__pycache__"}
        yield from (os.path.relpath(os.path.join(parent, name), tree) for name in folders + files)
