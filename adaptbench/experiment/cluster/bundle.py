"""The user's files, on their way to machines that do not share the submitter's file system.

A node lays them out under a folder of its own at their full paths, so every relative path still holds.
"""

import io
import os
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from adaptbench.errors import UsageError
from adaptbench.experiment.cluster.ignored import stand_ins, unneeded
from adaptbench.record.sources import joined, project_root
from adaptbench.sources.judging.plan import Plan
from adaptbench.sources.request import Request
from adaptbench.suite.discovery import files_in
from adaptbench.workers.jobs import LoadedCode

MOST_BYTES = 128 << 20
# Only code goes unasked: what else lies beside it may be large, or secret.
_CODE = {".py", ".so", ".cu", ".cuh", ".ptx", ".c", ".cc", ".cpp", ".h", ".hpp", ".hxx", ".inc", ".inl"}
_NOT_SOURCE = {"__pycache__", "node_modules", "site-packages"}
_NOT_SOURCE_IF_HOLDS = ("pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class Bundle:
    archive: bytes
    folder: Path  # the current one
    project: Path  # its repository, from which the record names the user's files
    paths: list[Path]  # the benchmarks', with no links in them
    include_dirs: dict[str, str]  # those that were sent, as given and in full

    def unpack(self, root: Path, request: Request) -> tuple[Request, Path]:
        """Returns the request for the copies, and the folder to work in."""
        with zipfile.ZipFile(io.BytesIO(self.archive)) as archive:
            for member in archive.infolist():
                os.chmod(archive.extract(member, root), 0o700)
        folder = Path(f"{root}{self.folder}")
        folder.mkdir(parents=True, exist_ok=True)
        Path(f"{root}{self.project}", ".git").touch()

        def moved(layer: Mapping[str, Any]) -> Mapping[str, Any]:
            copies = {given: f"{root}{full}" for given, full in self.include_dirs.items()}
            folders = tuple(copies.get(given, given) for given in layer.get("include_dir", ()))
            return {**layer, "include_dir": folders} if folders else layer

        paths = [Path(f"{root}{path}") for path in self.paths]
        return replace(request, paths=paths, config=moved(request.config), flags=moved(request.flags)), folder

    def as_at_home(self, code: LoadedCode, root: str) -> LoadedCode:
        """Otherwise each node's build of one file, and its name for code outside the copy, would differ."""

        def renamed(name: str) -> str:
            full = os.path.normpath(f"{root}{self.project}/{name}")
            return name if full.startswith(f"{root}/") else os.path.relpath(full, self.project)

        sources = joined(*({renamed(name): digest} for name, digest in code.sources.items()))
        builds = [
            b | {"flags": b["flags"] and [f.replace(root, "") for f in b["flags"]]} for b in code.builds
        ]
        return LoadedCode(code.packages, builds, sources)


def pack(request: Request) -> Bundle:
    settings, here = request.settings, Path.cwd()
    named = _named(request)
    folders = {path.resolve() for path in request.paths if path.is_dir()} | {file.parent for file in named}
    # The modules and packages in these can be imported too.
    importable = {*map(_above_packages, folders), here} if folders else set()
    files: set[Path] = set()
    for folder in (folder for folder in importable if folder.name not in _NOT_SOURCE):
        files.update(filter(os.path.isfile, folder.glob("[!.]*.py")))
        folders.update(package.parent for package in folder.glob("[!.]*/__init__.py"))
    for folder in folders:
        files.update(file for file in _files_under(folder) if file.suffix in _CODE)
    # A folder of headers that is not here may well be on the workers.
    include_dirs = {given: os.path.abspath(given) for given in settings.include_dir if os.path.isdir(given)}
    files.update(file for folder in include_dirs.values() for file in _files_under(Path(folder)))
    for given in settings.cluster_files:
        if not os.path.exists(given):
            raise UsageError(f"--cluster-files {given}: no such file or folder.")
        path = Path(os.path.abspath(given))
        named.update(_files_under(path) if path.is_dir() else [path])
    left_out, may_import_more = unneeded(files | named, named, settings.nvcc_flags)
    archive = _archive((files | named) - left_out, stand_ins(left_out) if may_import_more else {})
    return Bundle(archive, here, project_root(), [path.resolve() for path in request.paths], include_dirs)


def _named(request: Request) -> set[Path]:
    if request.judged_on:
        judged = Plan(request.paths[0], request.judged_on, request.settings)
        return {
            file.resolve() for file in (*judged.problem.files, *judged.candidates(request.paths[1:]).values())
        }
    return {file.resolve() for path in request.paths for file in files_in(path)}


def _above_packages(folder: Path) -> Path:
    return next((up for up in (folder, *folder.parents) if not os.path.isfile(up / "__init__.py")), folder)


def _files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Links are followed, unless they lead back up."""
    if (real := folder.resolve()) in above or any(real in inner.parents for inner in above):
        return
    try:
        names = sorted(name for name in os.listdir(folder) if name[0] != "." and name not in _NOT_SOURCE)
    except OSError:
        return  # Nothing could be imported from it here either.
    for path in (folder / name for name in names):
        if os.path.isfile(path):
            yield path
        elif os.path.isdir(path) and not any(os.path.exists(path / name) for name in _NOT_SOURCE_IF_HOLDS):
            yield from _files_under(path, above | {real})


def _archive(files: set[Path], texts: Mapping[Path, str]) -> bytes:
    buffer = io.BytesIO()
    try:
        sizes = {file: file.stat().st_size for file in files}
        if (total := sum(sizes.values())) > MOST_BYTES:
            largest = max(sizes, key=sizes.__getitem__)
            raise UsageError(
                f"The {len(files):,} files for the workers take {total >> 20} MiB, past the limit of "
                f"{MOST_BYTES >> 20} MiB; the largest is {largest}. Run from a folder that holds only the "
                "benchmarks, and install large libraries and data on the workers."
            )
        with zipfile.ZipFile(
            buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as to:
            for file in sorted(files):
                to.write(file)
            for file, text in texts.items():
                to.writestr(str(file).lstrip("/"), text)
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename} for the workers: {error.strerror}.") from None
    except UnicodeError:
        raise UsageError(
            f"Cannot send {os.fsencode(file)!r} to the workers: its name is not UTF-8."
        ) from None
    return buffer.getvalue()
