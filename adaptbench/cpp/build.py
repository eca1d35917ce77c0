"""One source file into a shared library, by way of the cache."""

import atexit
import hashlib
import json
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache as remembered
from pathlib import Path

from filelock import lock_descriptor

from adaptbench import disk_cache
from adaptbench.backends.cuda.compile import cache
from adaptbench.cpp import exports
from adaptbench.cpp.nvcc import (
    INCLUDE_DIR,
    INSTALL,
    POLL_SECS,
    SOURCE,
    Cancelled,
    Nvcc,
    for_preprocessing,
    values_of,
)
from adaptbench.errors import CompileError

_KIND = "builds"
_RECIPE = 1  # Raise it when the same inputs would be built another way.
_LONGEST_LOG = 60  # lines; the first error is the one to read, and templates make hundreds more
_KEPT = ("lock", "source")


@dataclass(frozen=True)
class Built:
    source: Path
    library: Path
    nvcc_version: str
    flags: list[str]
    files: list[str]  # all that it was made from
    functions: list[str]  # the extern "C" ones, if they were asked for
    log: str = ""  # the compiler's warnings, if it ran


class Build:
    """With `functions`, the file's extern "C" functions can be called from Python."""

    def __init__(
        self, source: Path, nvcc: Nvcc, given: Sequence[str], capabilities: list[int], *, functions: bool
    ) -> None:
        self.source, self._nvcc, self._given = source, nvcc, list(given)
        self._capabilities, self._functions = capabilities, functions
        self._folders = [source.parent, *(Path(folder).absolute() for folder in values_of("-I", given))]
        # Flags can name files from the current folder.
        here = os.getcwd() if any(not re.match(r"-(D|O|I/|std)", word) for word in given) else None
        self.key = (
            _RECIPE,
            INCLUDE_DIR,
            source,
            nvcc.identity(),
            self._given,
            here,
            capabilities,
            functions,
        )

    def cached(self) -> Built | None:
        entry = cache.read(_KIND, self.key, self._folders)
        if entry is None:
            return None
        library, *files = entry.files
        flags, functions = json.loads(entry.value)
        return Built(self.source, Path(library), self._nvcc.version, flags, files, functions)

    def run(self, stop: threading.Event) -> Built:
        """Of several processes that want it at once, one builds and the others wait."""
        with self._own_folder(stop) as folder:
            if built := self.cached():
                return built
            # What a killed build left, and the library that is out of date.
            _remove([path for path in folder.iterdir() if path.name not in _KEPT])
            with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
                return self._compile(folder, Path(scratch), stop)

    def _compile(self, folder: Path, scratch: Path, stop: threading.Event) -> Built:
        started, flags = time.time_ns(), self._nvcc.flags(self._given, self._capabilities)
        output, rules = scratch / "library.so", scratch / "rules"
        unit, functions = self.source, {}
        _check_paths(self.source, [*values_of("-I", flags), str(INCLUDE_DIR), str(folder)])

        def run(*arguments: str) -> tuple[str, str]:
            succeeded, out, log = self._nvcc.run([f"-I{INCLUDE_DIR}", *arguments], scratch, stop)
            if not succeeded:
                raise CompileError(_explain(self.source, log))
            return out, log

        if self._functions:
            functions = exports.find(run("-E", str(unit), *for_preprocessing(flags))[0])
            unit = scratch / "unit.cu"
            unit.write_bytes(os.fsencode(exports.wrapper(self.source, functions)))
        # The source comes first, since the linker takes from a library only what is already wanted.
        shared = self._nvcc.library_flags(self._given)
        linked, log = run(
            str(unit), *flags, *shared, "-MD", "-MF", str(rules), "-Xlinker=--trace", "-o", str(output)
        )
        if not output.exists() or not rules.exists():
            raise CompileError(f"nvcc made no library of {self.source}. Check the flags: {' '.join(flags)}")

        read = [
            str(self.source),
            *_prerequisites(os.fsdecode(rules.read_bytes())),
            *_archives(linked),
            *flags,
        ]
        # With more sources among the flags, the rules are only the last one's.
        for earlier in [str(unit), *filter(SOURCE.fullmatch, flags)][:-1]:
            read += _prerequisites(run("-M", earlier, *for_preprocessing(flags))[0])
        files = [os.path.abspath(file) for file in read if os.path.isfile(file)]
        files = [file for file in dict.fromkeys(files) if not file.startswith(str(scratch))]
        # Named by its contents, because a process that has loaded a path never reads it again.
        library = folder / f"{self.source.stem}-{hashlib.sha256(output.read_bytes()).hexdigest()[:16]}.so"
        output.replace(library)
        if not cache.changed_since(started, files):
            entry = cache.Entry(json.dumps([flags, list(functions)]).encode(), [str(library), *files])
            cache.write(_KIND, self.key, entry, self._folders)
        return Built(self.source, library, self._nvcc.version, flags, files, list(functions), _shortened(log))

    @contextmanager
    def _own_folder(self, stop: threading.Event) -> Iterator[Path]:
        name = hashlib.sha256(repr(self.key).encode()).hexdigest()[:32]
        try:
            folder = _prepared(disk_cache.folder().absolute() / "libraries" / name, self.source)
        except OSError:
            folder = _prepared(_folder_for_this_process() / name, self.source)
        with open(folder / "lock", "a") as lock:
            while not _try_to_lock(lock.fileno()):
                if stop.wait(POLL_SECS):
                    raise Cancelled
            yield folder


def remove_orphans() -> None:
    """Delete the libraries whose sources have gone."""
    with suppress(OSError):
        for folder in (disk_cache.folder() / "libraries").iterdir():
            if os.path.islink(folder / "source") and not os.path.exists(folder / "source"):
                with suppress(OSError), open(folder / "lock", "a") as lock:
                    if _try_to_lock(lock.fileno()):
                        _remove([folder])


def _prepared(folder: Path, source: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "lock").touch()
    with suppress(OSError):
        (folder / "source").symlink_to(source)
    return folder


@remembered
def _folder_for_this_process() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="adaptbench-"))
    atexit.register(_remove, [folder])
    return folder


def _try_to_lock(descriptor: int) -> bool:
    try:
        return lock_descriptor(descriptor, blocking=False)
    except OSError:  # a file system without locks
        return True


def _remove(paths: Sequence[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _check_paths(source: Path, folders: Sequence[str]) -> None:
    """nvcc puts paths between double quotes for a shell, and splits a folder's name at its commas."""
    for path in filter(os.path.exists, [str(source), *folders]):
        if found := re.search(r'["`\\\n]|\$(?!/)' + ("|," if path in folders else ""), path):
            raise CompileError(f"nvcc cannot work with the {found[0]!r} in {path}. Use a path without it.")


def _prerequisites(rule: str) -> list[str]:
    """From a rule for make, which nvcc writes with one file a line."""
    lines = rule.partition(" : ")[2].splitlines()
    return [line.removesuffix("\\").strip().replace("\\ ", " ") for line in lines]


def _archives(trace: str) -> list[str]:
    """What the linker copied from. Shared libraries are read when they are loaded."""
    return re.findall(r"^\(?(.+?\.[ao])(?:[()].*)?$", trace, re.MULTILINE)


def _explain(source: Path, log: str) -> str:
    hint = ""
    if re.search(r"(gcc|g\+\+): (No such file|(command )?not found)|cannot execute .cc1plus", log):
        hint = "\nnvcc needs a host compiler. Install g++, as with apt install g++."
    elif re.search(
        r"fatal error: (cub|thrust|cuda/std|nv)/.*No such file|toolkit headers are incompatible", log
    ):
        hint = f"\nFor an nvcc with CUB, Thrust and headers that match it, run {INSTALL}."
    elif re.search(r"fatal error: .*No such file", log):
        hint = "\nName its folder with --include-dir, or with -I among the options of cuda.build."
    return f"{source.name} did not compile:\n{_shortened(log)}{hint}"


def _shortened(log: str) -> str:
    """From a little before the first error, which warnings could otherwise push out."""
    lines = log.strip().splitlines()
    first = next((at for at, line in enumerate(lines) if re.search(r"\berror\b ?:", line)), 0)
    shown = lines[first if first > _LONGEST_LOG // 2 else 0 :][:_LONGEST_LOG]
    more = [f"... and {len(lines) - len(shown):,} more lines"] if len(shown) < len(lines) else []
    return "\n".join(shown + more)
