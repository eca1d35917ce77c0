"""Importing a benchmark file as Python would run it, with the modules beside it importable."""

import hashlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Mapping
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType

_PACKAGE = Path(__file__).resolve().parents[1]


class Importer:
    """Imports files from several folders, each of which may have its own helpers.py or bench_copy.py.

    sys.modules holds one module a name, so namesakes are swapped in and out as folders take turns.
    """

    def __init__(self) -> None:
        self._current: Path | None = None
        self._shelved: dict[Path, dict[str, ModuleType]] = {}
        self._shadowing: set[Path] = set()  # folders that stay last on sys.path

    def load(self, file: Path) -> ModuleType:
        """Run `file`, an absolute path, unless another benchmark file has already imported it."""
        root, name = _place(file)
        if _PACKAGE in file.parents:  # the built-in suite
            return importlib.import_module(name)
        if self._is_taken(name.partition(".")[0], root):
            # A file called triton.py or copy.py must not stand in for the real module.
            name = f"{file.stem.replace('.', '_')}_{hashlib.sha256(os.fsencode(file)).hexdigest()[:8]}"
            self._shadowing.add(root)
        # The current folder too, so that `adaptbench` finds what `python -m adaptbench` does.
        sys.path += [
            folder
            for folder in dict.fromkeys([str(root), str(file.parent), os.getcwd()])
            if folder not in sys.path
        ]
        self.enter(file)
        if "." in name:
            importlib.import_module(name.rpartition(".")[0])

        module = sys.modules.get(name)
        if module is None or _file_of(module) != file:
            module = run_file(name, file)
        return module

    def enter(self, file: Path) -> None:
        """Put the modules beside `file` first."""
        root = _place(file)[0]
        if root == self._current or _PACKAGE in file.parents:
            return
        self._current = root
        self._shelved.setdefault(root, {})
        rest = [entry for entry in sys.path if entry != str(root)]
        if root in self._shadowing:  # behind what is installed, but ahead of the other benchmarks' folders
            rivals = {os.getcwd(), *map(str, self._shelved)}
            sys.path[:] = sorted([str(root), *rest], key=rivals.__contains__)
        else:
            sys.path[:] = [str(root), *rest]

        namesakes = {}
        for entry in os.listdir(root):
            name = entry.partition(".")[0]
            home = _root_of(sys.modules.get(name))
            if home != root and home in self._shelved and PathFinder.find_spec(name, [str(root)]):
                namesakes[name] = home
        for name in list(sys.modules) if namesakes else ():
            if home := namesakes.get(name.partition(".")[0]):
                self._shelved[home][name] = sys.modules.pop(name)
        sys.modules.update(self._shelved[root])
        self._shelved[root].clear()

    def _is_taken(self, name: str, root: Path) -> bool:
        """Whether `name` is a module from outside the benchmarks' folders."""
        if not name.isidentifier():
            return False
        ours = {root, Path.cwd(), *self._shelved}
        if name in sys.modules:
            return _root_of(sys.modules[name]) not in ours
        spec = PathFinder.find_spec(name, [entry for entry in sys.path if Path(entry).resolve() not in ours])
        return name in sys.builtin_module_names or (spec is not None and spec.origin is not None)


def _place(file: Path) -> tuple[Path, str]:
    """The folder that `file` is imported from, which is above its packages, and its module's name."""
    root, parts = file.parent, [file.stem.replace(".", "_")]
    while root.name.isidentifier() and os.path.isfile(root / "__init__.py"):
        parts.insert(0, root.name)
        root = root.parent
    return root, ".".join(parts)


def _file_of(module: ModuleType | None) -> Path | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return Path(file).resolve() if isinstance(file, str) else None


def _root_of(module: ModuleType | None) -> Path | None:
    """The folder that a top-level module or package was found in."""
    folders = list(getattr(module, "__dict__", {}).get("__path__", ()))
    place = Path(folders[0]).resolve() if folders else _file_of(module)
    return place.parent if place else None


def run_file(name: str, file: Path, names: Mapping[str, object] | None = None) -> ModuleType:
    """As a module that starts with `names`."""
    spec = importlib.util.spec_from_file_location(name, file, loader=SourceFileLoader(name, str(file)))
    assert spec is not None
    # pickle, dataclasses, inspect and Triton all look the module up by name while it runs.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    vars(module).update(names or {})
    try:
        # From the source: cached bytecode misses an edit of the same length within the same second.
        exec(compile(file.read_bytes(), str(file), "exec", dont_inherit=True), vars(module))
    except BaseException:
        sys.modules.pop(name, None)
        raise
    return module
