"""Copies of the project that lie outside the repository, where both sides would find the same one."""

import json
import os
import sys
from collections.abc import Collection
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlparse

from adaptbench.sources.revision.trees import Trees

_SOURCE_FOLDERS = (Path("."), Path("src"), Path("python"), Path("lib"))


def top_level_packages(trees: Trees, benchmarks: Collection[Path]) -> dict[str, Path]:
    """The project's packages and modules, by their dotted names, each with the folder that holds it."""
    found = {}
    for name in trees.listed:
        top = Path(name)
        if top.suffix != ".py" or trees.working / name in benchmarks:
            continue
        while top.parent.name and str(top.parent / "__init__.py") in trees.listed:
            top = top.parent
        # Scripts, examples and vendored copies have namesakes, which matter only if the change is in them.
        signs = (top != Path(name), top.parent in _SOURCE_FOLDERS, name in trees.changed)
        if sum(signs) >= 2 and top.stem not in sys.stdlib_module_names:
            found[top.stem] = top.parent
        for folder in set(_SOURCE_FOLDERS).intersection(top.parents[1:]):  # It may be in a namespace package.
            found[".".join(top.relative_to(folder).with_suffix("").parts)] = folder
    return found


def other_checkout(file: Path, trees: Trees) -> Path | None:
    """The clone or linked worktree that holds `file`, if that is its copy of a changed file."""
    for folder in file.parents:
        if str(file).removeprefix(f"{folder}/") in trees.changed and os.path.exists(folder / ".git"):
            return folder
    return None


def installed_files(trees: Trees) -> set[Path]:
    """What pip has installed from a changed folder of the repository, but for an editable install's hook."""
    files: set[Path] = set()
    for distribution in metadata.distributions():
        try:
            url = urlparse(json.loads(distribution.read_text("direct_url.json") or "{}").get("url", ""))
        except ValueError:
            continue
        folder = trees.name_of(unquote(url.path)) if url.scheme == "file" else None
        if folder and any(Path(folder) in Path(name).parents for name in trees.changed):
            own = (file for file in distribution.files or () if "editable" not in file.name)
            files |= {Path(os.path.realpath(str(file.locate()))) for file in own}
    return files


def whole_copy(file: Path) -> Path:
    """The package that holds `file`, or else the file alone."""
    while os.path.isfile(file.parent / "__init__.py") and file != file.parent:
        file = file.parent
    return file
