"""From files and folders to the benchmarks in them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from traceback import extract_tb
from types import ModuleType

from adaptbench.errors import NoGpuError, UsageError, did_you_mean
from adaptbench.suite.benchmark import Benchmark
from adaptbench.suite.importing import Importer
from adaptbench.suite.registry import declared_in
from adaptbench.suite.tracebacks import user_traceback

_NOT_SOURCE = {"__pycache__", "node_modules", "site-packages"}
_importer = Importer()  # one for the process, as sys.modules is


def discover(paths: Sequence[Path]) -> list[Benchmark]:
    """Import the files, and the folders' bench_*.py at any depth. Return their benchmarks in order."""
    # Every path is checked before any is imported, and imported code may change the current folder.
    files = [{file.resolve(): file for file in _files(Path(path))} for path in paths]
    found: dict[Benchmark, Path] = {}
    modules: dict[Path, ModuleType] = {}
    for path, group in zip(paths, files, strict=True):
        for file, shown in group.items():
            if file not in modules:
                modules[file] = _load(file, shown)
                for benchmark in declared_in(modules[file]):
                    found.setdefault(benchmark, file)
        if not any(declared_in(modules[file]) for file in group):
            raise UsageError(f"{path} has no benchmarks. Declare one with @adaptbench.benchmark.")

    by_name: dict[str, Benchmark] = {}
    for benchmark in found:
        first = by_name.setdefault(benchmark.name, benchmark)
        if first is not benchmark:
            raise UsageError(
                f"Duplicate name: two benchmarks are called {benchmark.name}, at {first.location} and "
                f"{benchmark.location}. Rename one, or give it name=."
            )
    return [replace(benchmark, enter=partial(_importer.enter, file)) for benchmark, file in found.items()]


def _files(path: Path) -> list[Path]:
    if os.path.isdir(path):
        if files := list(_walk(path)):
            return files
        raise UsageError(f"The folder {path} has no bench_*.py files. Name other files one by one.")
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        near = [str(other) for other in path.parent.glob("*.py")] if os.path.isdir(path.parent) else []
        raise UsageError(f"{path}: no such file or folder.{did_you_mean(str(path), near)}") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if path.suffix != ".py" or not path.is_file():
        hint = " To see saved results, use adaptbench show." if path.suffix == ".json" else ""
        raise UsageError(f"{path} is not a Python file.{hint}")
    return [path]


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and name not in _NOT_SOURCE
            and not os.path.exists(os.path.join(parent, name, "pyvenv.cfg"))
        )
        for name in sorted(names):
            if name.startswith("bench_") and name.endswith(".py"):
                yield from _files(Path(parent, name))


def _load(file: Path, shown: Path) -> ModuleType:
    try:
        return _importer.load(file)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == str(file)]
        where = f"{shown}:{lines[-1]}" if lines else str(shown)
        if isinstance(error, UsageError):
            raise UsageError(f"{where}: {error}") from None
        if isinstance(error, NoGpuError):
            raise NoGpuError(f"{where}: {error}") from None
        if isinstance(error, SystemExit):
            raise UsageError(
                f"{where}: the file exits while it is imported (status {error.code!r}). "
                'Put script code under if __name__ == "__main__".'
            ) from None
        cause = user_traceback(error) or f"{type(error).__name__}: {error}"
        raise UsageError(f"Cannot import {shown}:\n{cause}") from None
