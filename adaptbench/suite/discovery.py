"""From folders to benchmark files, and from a file to its benchmarks."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from traceback import extract_tb
from types import ModuleType

from adaptbench.errors import NoGpuError, UsageError, did_you_mean
from adaptbench.settings import Settings
from adaptbench.suite.benchmark import Benchmark
from adaptbench.suite.importing import Importer
from adaptbench.suite.registry import declared_in
from adaptbench.suite.tracebacks import user_traceback

_SUFFIXES = (".py", ".cu", ".so")
_NOT_SOURCE = {"__pycache__", "node_modules", "site-packages"}
_importer = Importer()  # one for the process, as sys.modules is


def benchmarks_in(
    file: Path, shown: Path, settings: Settings, built_with: Sequence[Path] = ()
) -> list[Benchmark]:
    """Load a file, given in full and as the user wrote it. Other C++ files may be built beside it."""
    if shown.suffix == ".py":
        return [replace(b, enter=partial(_importer.enter, file)) for b in declared_in(_load(file, shown))]
    from adaptbench.suite.compiled import load

    return [replace(b, home=str(file)) for b in load(file, shown, settings, built_with)]


def files_in(path: Path) -> list[Path]:
    if os.path.isdir(path):
        if files := list(_walk(path)):
            return files
        raise UsageError(
            f"The folder {path} has no bench_*.py files, and no bench_*.cu that uses adaptbench.hpp. "
            "Name other files one by one."
        )
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        others = path.parent.glob("*") if os.path.isdir(path.parent) else ()
        near = [str(other) for other in others if other.suffix in _SUFFIXES]
        raise UsageError(f"{path}: no such file or folder.{did_you_mean(str(path), near)}") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if path.suffix not in _SUFFIXES or not path.is_file():
        hint = " To see saved results, use adaptbench show." if path.suffix == ".json" else ""
        raise UsageError(f"{path} is not a Python file, a .cu file or a .so library.{hint}")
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
            file = Path(parent, name)
            if file.match("bench_*.py") or (file.match("bench_*.cu") and _may_declare(file, set())):
                yield from files_in(file)


def _may_declare(file: Path, seen: set[Path]) -> bool:
    """A bench_*.cu can also be another tool's, or hold the kernels of the bench_*.py beside it."""
    seen.add(file.resolve())
    try:
        text = file.read_text("latin-1")
    except OSError:
        return True  # so that it is reported
    named = (file.parent / name for name in re.findall(r'#\s*include\s*"([^"\n\0]+)"', text))
    beside = filter(os.path.isfile, named)
    return bool(re.search(r"adaptbench(\.hpp|::)|ADAPTBENCH", text)) or any(
        _may_declare(header, seen) for header in beside if header.resolve() not in seen
    )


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
