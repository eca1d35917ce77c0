"""The users' own code that a run has loaded, by digests, so that two versions are never mixed in silence."""

import hashlib
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from adaptbench import disk_cache
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.warning import ResultWarning

# By each file's path from the project's root. None stands for more than one version.
Digests = Mapping[str, str | None]

_PACKAGE = Path(__file__).resolve().parents[1]
_SYSTEM = ("/usr/include", "/usr/lib", "/usr/lib64", "/usr/local/cuda", "/lib", "/lib64")
_INSTALLED = {"site-packages", "dist-packages"}
# What frameworks generate lies in these, or in hidden folders. PyTorch builds users' extensions there too.
_GENERATED = re.compile(r"(^|/)(\.[^./]|torchinductor_)")
_MOST_NAMED = 3

_compiled: set[str] = set()


def note_compiled(files: Iterable[str | Path]) -> None:
    """Say that a compiler has read these."""
    _compiled.update(map(os.path.abspath, files))


class Sources:
    """This process's. Make it before users' code can change the current folder."""

    def __init__(self) -> None:
        self._root = project_root()
        self._digests: dict[str, str | None] = {}
        self._seen = set(_modules())  # such as the program's own script
        self._names: dict[str, str | None] = {}
        self._local_installs = _local_installs()
        ours = (str(_PACKAGE), str(disk_cache.folder()), sysconfig.get_path("stdlib"))
        prefixes = (
            f"{prefix}/{part}" for prefix in {sys.prefix, sys.base_prefix} for part in ("lib", "include")
        )
        self._foreign = [f"{os.path.realpath(folder)}/" for folder in (*_SYSTEM, *ours, *prefixes)]
        _compiled.clear()

    def loaded(self) -> dict[str, str | None]:
        """A module is read once, as it is imported once. A compiler may have read its files again."""
        compiled = [_compiled.pop() for _ in range(len(_compiled))]
        for header in (Path(file) for file in compiled if file.endswith("/include/cuda_runtime.h")):
            if (toolkit := f"{header.resolve().parents[1]}/") not in self._foreign:
                self._foreign.append(toolkit)
        new = {*_modules(), *self._libraries()} - self._seen
        self._seen |= new
        for file in (*new, *compiled):
            if file not in self._names:
                self._names[file] = self._own_name(os.path.realpath(file))
            if (name := self._names[file]) and (digest := digest_of(file)):
                self._digests = joined(self._digests, {name: digest})
        return self._digests

    def _own_name(self, file: str) -> str | None:
        if _INSTALLED.intersection(file.split("/")) or file.startswith(tuple(self._foreign)):
            return os.path.relpath(file, self._root) if file in self._local_installs else None
        name = os.path.relpath(file, self._root)
        return None if _GENERATED.search(name) and "/torch_extensions/" not in file else name

    def _libraries(self) -> list[str]:
        """Those in the project, which ctypes may have loaded."""
        with suppress(OSError):
            mapped = re.findall(rb" r-xp [^/\n]+(/.*\.so[.\d]*)\n", Path("/proc/self/maps").read_bytes())
            files = map(os.fsdecode, mapped)
            return [f for f in files if f.startswith(f"{self._root}/") or "/torch_extensions/" in f]
        return []


def project_root() -> Path:
    """The current folder's repository, else the folder itself. So names hold from one clone to the next."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if os.path.exists(folder / ".git")), here)


def digest_of(file: str | Path) -> str | None:
    if os.path.isfile(file):
        with suppress(OSError), open(file, "rb") as contents:
            return hashlib.file_digest(contents, "sha256").hexdigest()[:16]
    return None


def joined(*parts: Digests) -> dict[str, str | None]:
    whole: dict[str, str | None] = {}
    for part in parts:
        for name, digest in part.items():
            whole[name] = digest if whole.get(name, digest) == digest else None
    return whole


def add_sources(context: ContextRecord, digests: Digests) -> None:
    environment = context["environment"]
    if not digests.items() <= (known := environment.get("sources", {})).items():
        environment["sources"] = dict(sorted(joined(known, digests).items()))


def changed(recorded: Digests, loaded: Digests) -> list[str]:
    """The recorded files that are no longer as they were. `loaded` lacks those that are imported late."""
    root, names = project_root(), []
    newcomers = {Path(name).name for name, digest in loaded.items() if digest not in recorded.values()}
    for name, digest in recorded.items():
        if digest is None:
            unlike = False  # The run is marked as mixed already.
        elif name in loaded:
            unlike = loaded[name] != digest
        elif digest in loaded.values():
            unlike = False  # It has moved, or the current folder has.
        elif now := digest_of(root / name):
            unlike = now != digest or Path(name).name in newcomers  # Another copy may have taken its place.
        else:
            unlike = bool(newcomers)
        if unlike:
            names.append(name)
    return names


def mixed_code(context: ContextRecord, label: str) -> list[ResultWarning]:
    names = [name for name, digest in context["environment"].get("sources", {}).items() if digest is None]
    message = (
        f"{label} holds figures from more than one version of {listed(names)}, so they may not be of the "
        "same code. For one version, measure them all again."
    )
    return [ResultWarning("mixed_code", message)] if names else []


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _modules() -> list[str]:
    files = []
    for module in list(sys.modules.values()):
        try:  # Not getattr, which would wake a lazy module.
            file = object.__getattribute__(module, "__dict__").get("__file__")
        except (AttributeError, TypeError):
            continue
        if isinstance(file, str) and file.startswith("/"):
            files.append(file)
    return files


def _local_installs() -> set[str]:
    """What `pip install .` has copied from a folder is the user's own too, unless it is adaptbench."""
    files = set()
    for folder in (folder for folder in map(Path, sys.path) if folder.name in _INSTALLED):
        for origin in folder.glob("*.dist-info/direct_url.json"):
            with suppress(OSError, ValueError):
                # Conda's packages name the folder that they were built in, which is not here.
                url = re.search(r'"file://([^"]+)"', origin.read_text())
                if (
                    url
                    and os.path.isdir(unquote(url[1]))
                    and not origin.parent.name.startswith("adaptbench-")
                ):
                    rows = origin.with_name("RECORD").read_text().splitlines()
                    files |= {os.path.realpath(folder / row.rsplit(",", 2)[0]) for row in rows}
    return files
