"""Copies of the project that lie outside the repository, where both sides would find the same one."""

import json
import os
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlparse

from adaptbench.sources.revision.origins import NATIVE, is_compiled
from adaptbench.sources.revision.trees import Trees

_SOURCE_FOLDERS = (Path("."), Path("src"), Path("python"), Path("lib"))
_NOT_BUILT = ("docs/", "doc/", "tests/", "test/", ".git")
_NOT_INSTALLED = (*_NOT_BUILT, "examples/", "scripts/")
_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# One pattern for the three, since a setup.py cannot be asked without running it.
_DECLARED_NAME = re.compile(
    r"""(?:^\[(?:project|metadata|tool\.poetry)\]\s*$(?s:.*?)^|\bsetup\(\s*)name\s*=\s*["']?([\w.-]+)""",
    re.MULTILINE,
)


def top_level_packages(trees: Trees, benchmarks: Collection[Path]) -> dict[str, Path]:
    """The project's packages and modules, by their dotted names, each with the folder that holds it."""
    found = {}
    for name in trees.listed:
        top = Path(name)
        if top.suffix != ".py" or name.startswith(_NOT_BUILT) or trees.working / name in benchmarks:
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
    text = str(file)
    for slash in reversed([found.start() for found in re.finditer("/", text)]):
        if text[slash + 1 :] in trees.changed and os.path.exists(f"{text[:slash]}/.git"):
            return Path(text[:slash] or "/")
    return None


def installed_files(trees: Trees, changed: Collection[str]) -> set[Path]:
    """What was installed from a folder of the repository that has changed: directly, or by way of a wheel."""
    folders = {
        folder
        for name in changed
        for folder in Path(name).parents
        if not str(Path(name).relative_to(folder)).startswith(_NOT_INSTALLED)
    }
    if native_sources(changed):  # A setup.py in python/ may build ../csrc.
        folders |= {Path(name).parent for name in trees.listed if Path(name).name in _BUILD_FILES}
    ours = {name for folder in folders for name in _distributions_of(trees.working / folder)}
    files: set[Path] = set()
    for distribution in metadata.distributions() if folders else ():
        with suppress(ValueError):
            url = urlparse(json.loads(distribution.read_text("direct_url.json") or "{}").get("url", ""))
            origin = trees.name_of(unquote(url.path)) if url.scheme == "file" else None
            if (origin and Path(origin) in folders) or (ours and _plain(distribution.name or "") in ours):
                located = (Path(os.path.realpath(str(file.locate()))) for file in distribution.files or ())
                files |= set(filter(_holds_code, located))
    return files


def native_sources(names: Collection[str]) -> list[str]:
    return [name for name in names if NATIVE.search(name) and not name.startswith(_NOT_BUILT)]


def _distributions_of(folder: Path) -> set[str]:
    """The names that a project here is installed under: as it declares, or as its builds have left them."""
    names = []
    for file in filter(os.path.isfile, (folder / name for name in _BUILD_FILES)):
        names += _DECLARED_NAME.findall(file.read_text("latin-1"))[:1]
        names += [wheel.name.partition("-")[0] for wheel in folder.glob("dist/*.whl")]
        names += [info.stem for source in _SOURCE_FOLDERS for info in (folder / source).glob("*.egg-info")]
    return set(map(_plain, names))


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _holds_code(file: Path) -> bool:
    """Not the metadata, an editable install's hook, or a script that only imports the project."""
    if "editable" in file.name or file.suffix == ".pth" or file.parent.suffix in (".dist-info", ".egg-info"):
        return False
    return file.parent.name != "bin" or is_compiled(file)


def whole_copy(file: Path) -> Path:
    """The package that holds `file`, or else the file alone."""
    while os.path.isfile(file.parent / "__init__.py") and file != file.parent:
        file = file.parent
    return file
