"""Keeps every Python of one side of a diff to that side's tree, and reports what it loaded.

Python runs this file as it starts, because its folder is first on PYTHONPATH. So it also reaches the
processes that a benchmark or a build starts. Those may be other Pythons, so it imports nothing of ours.
"""

from __future__ import annotations

import atexit
import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

VARIABLE = "ADAPTBENCH_DIFF_SIDE"
OPENED, COMMAND = "o", "c"  # An entry in the log of `watch` starts with one of these.
LOG_VARIABLE = "ADAPTBENCH_DIFF_LOG"
_STARTS = ("subprocess.Popen", "os.exec", "os.posix_spawn")
_HEARD = frozenset({"open", "exec", "os.system", "os.chdir", *_STARTS})

_padding: list[bytes] = []


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def project_path(path: str, working: str, foreign: list[str]) -> str | None:
    """Where `path` lies in the working tree. None if outside it, or in an environment that it holds."""
    real = os.path.realpath(path)
    if not within(real, working) or any(within(real, folder) for folder in foreign):
        return None
    relative = os.path.relpath(real, working)
    return None if {"site-packages", "dist-packages"} & set(relative.split(os.sep)) else relative


def _shift_heap() -> None:
    """Take a few blocks of random sizes, small and large, and keep them.

    Where objects lie moves host code by a percent or so. The sides' paths differ, so without this they would
    differ in the same way in every process, and that would look like a change.
    """
    *small, large = os.urandom(9)
    _padding.extend([bytes(2 * size) for size in small] + [bytes(16 * large)])


def _move_bytecode(folder: str, working: str, foreign: list[str]) -> None:
    """Keep the working tree's in `folder`. Its __pycache__ is not ours to write, and may miss an edit."""
    get_data, set_data = SourceFileLoader.get_data, SourceFileLoader.set_data

    def moved(path: str) -> str:
        """By its suffix, since import hooks such as typeguard's give bytecode names of their own."""
        name = project_path(path, working, foreign) if os.fspath(path).endswith(".pyc") else None
        return os.path.join(folder, name) if name else path

    loader: Any = SourceFileLoader  # the class itself, since spec_from_file_location asks no finder
    loader.get_data = lambda self, path: get_data(self, moved(path))
    loader.set_data = lambda self, path, data, **options: set_data(self, moved(path), data, **options)


class Redirector:
    """The first finder. It asks the others, and moves what they find in the working tree to `tree`."""

    def __init__(self, tree: str, working: str, foreign: list[str], engine: str) -> None:
        self._tree, self._working, self._foreign, self._engine = tree, working, foreign, engine
        self._moved_entries: dict[str, str] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        _shift_heap()
        # The worker must be the version that the supervisor speaks to, whatever the trees hold.
        if name == "adaptbench":
            return PathFinder.find_spec(name, [self._engine])
        if name.startswith("adaptbench."):
            return None
        if self._tree == self._working:
            return None
        sys.path[:] = map(self._moved_entry, sys.path)  # each time, since any code may add to it
        finders = (f for f in list(sys.meta_path) if f is not self and hasattr(f, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        return spec and self._redirected(spec)

    def _counterpart(self, path: str) -> str | None:
        if within(path, self._tree):
            return None  # It may be a link of --share, which leads back to the working tree.
        relative = project_path(path, self._working, self._foreign)
        return relative and os.path.normpath(os.path.join(self._tree, relative))

    def _moved_entry(self, entry: str) -> str:
        if not isinstance(entry, str) or not os.path.isabs(entry):
            return entry
        if entry not in self._moved_entries:
            moved = self._counterpart(entry)
            self._moved_entries[entry] = moved if moved and os.path.exists(moved) else entry
        return self._moved_entries[entry]

    def _redirected(self, spec: ModuleSpec) -> ModuleSpec | None:
        """An editable install's finder, or its tree of links, knows the working tree by its full path."""
        folders = list(spec.submodule_search_locations or ())
        if not (spec.has_location and spec.origin):  # a namespace package, or a built-in module
            if any(map(self._counterpart, folders)):
                spec.submodule_search_locations = list(map(self._moved_entry, folders))
            return spec
        file = self._counterpart(spec.origin)
        if file is None:
            return spec
        if os.path.isfile(file):
            moved = spec_from_file_location(spec.name, file)
            if moved and moved.submodule_search_locations:
                moved.submodule_search_locations += [f for f in folders if not self._counterpart(f)]
            return moved
        # A module may have become a package since the revision, or the project may have moved into src/.
        places = [os.path.dirname(os.path.dirname(file) if folders else file)]
        if "." not in spec.name:
            places += [self._tree, os.path.join(self._tree, "src")]
        if found := PathFinder.find_spec(spec.name, places):
            return found
        raise ModuleNotFoundError(f"No module named {spec.name!r} in the revision", name=spec.name)


def watch(log: str) -> None:
    """From now on, this process and the Pythons that it starts add to `log` what they read and start."""
    os.environ[LOG_VARIABLE] = log
    known = {OPENED + log}

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _HEARD:
            with suppress(Exception):  # The call itself will refuse such arguments.
                if event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
                    known.add(OPENED + _in_full(arguments[0]))  # What it reads there later is its own.
                elif entries := set(_entries(event, arguments)) - known:
                    known.update(entries)
                    with open(log, "ab") as file:
                        file.write(os.fsencode("".join(f"{entry}\0" for entry in entries)))

    sys.addaudithook(hear)


def _entries(event: str, arguments: tuple[Any, ...]) -> Iterator[str]:
    if event in ("open", "exec"):  # Code that comes from cached bytecode does not open its source.
        yield OPENED + _in_full(arguments[0] if event == "open" else arguments[0].co_filename)
    elif event in _STARTS:
        from shutil import which

        program, words, *folder, variables = arguments
        words = [words] if isinstance(words, (str, bytes, os.PathLike)) else words
        found = which(program)
        for text in (found and _in_full(found), *words, *folder, *_added(variables or {})):
            if text:
                yield COMMAND + os.fsdecode(text)
    else:
        yield COMMAND + os.fsdecode(arguments[0])


def _added(variables: dict[Any, Any]) -> Iterator[str]:
    """The entries that a child gets beyond ours. PyTorch gives its compilers all of sys.path."""
    for name, value in variables.items():
        ours = os.environ.get(os.fsdecode(name), "").split(os.pathsep) + sys.path
        theirs = os.fsdecode(value).split(os.pathsep)
        if os.path.dirname(__file__) not in theirs:  # or its imports are redirected
            yield from (entry for entry in theirs if entry not in ours)


def _in_full(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))


def _report(folder: str) -> None:
    """What was loaded in fact, by whatever means: each module's file, and the shared libraries."""
    files = {}
    for name, module in list(sys.modules.items()):
        with suppress(Exception):  # Not getattr, which would wake a lazy module.
            file = object.__getattribute__(module, "__dict__")["__file__"]
            if os.path.isabs(file):
                files[os.fsdecode(file)] = name
    # A .cu file's library lies in the cache, so its sources stand for it.
    files |= dict.fromkeys(getattr(sys.modules.get("adaptbench.cpp.library"), "SOURCES", ()), "")
    with suppress(OSError), open("/proc/self/maps", "rb") as maps:
        for line in maps:
            fields = os.fsdecode(line).rstrip("\n").split(None, 5)
            if "x" in fields[1] and fields[-1].startswith("/"):
                files.setdefault(fields[-1].removesuffix(" (deleted)"), "")
    with suppress(OSError):
        path = os.path.join(folder, os.urandom(8).hex())
        with open(path, "w") as report:
            json.dump(files, report)
        os.rename(path, path + ".json")


def _report_at_exit(folder: str) -> None:
    """A forked process ends by os._exit, which runs no exit handlers."""
    real_exit = os._exit

    def report_and_exit(status: int) -> None:
        try:
            _report(folder)
        finally:
            real_exit(status)

    os._exit = report_and_exit  # type: ignore[assignment]
    atexit.register(_report, folder)


def _run_hidden_namesake() -> None:
    """The environment may have a sitecustomize of its own."""
    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != here])
    if spec and spec.loader:
        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


def join_side() -> None:
    """A fork of a shared server calls it a second time, with its own side's variables."""
    side = json.loads(os.environ[VARIABLE])
    if reports := side.pop("reports"):
        _report_at_exit(reports)
    _move_bytecode(side.pop("bytecode"), side["working"], side["foreign"])
    sys.meta_path.insert(0, Redirector(**side))
    if LOG_VARIABLE in os.environ:
        watch(os.environ[LOG_VARIABLE])


if __name__ == "sitecustomize":
    if VARIABLE in os.environ:
        join_side()
    _run_hidden_namesake()
