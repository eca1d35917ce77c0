"""Paths without the user's name, and back. Records get shared, and `~` and `$USER` say as much."""

import getpass
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

# Where a path may begin: not inside a word or another path, but after nvcc's -I and -L.
_START = r"(?:(?<![\w.~/$>-])|(?<=-[IL])|(?<=file://))"
_PART = r"""[^\s/"',:;()<>\[\]]"""
_PATH = re.compile(rf"{_START}(?:~|\.\.)?(?:/{_PART}+)+")
_ANY_HOME = re.compile(r"^((?:\.\./)*\.\.)?/(home|Users)/(?!\$USER)([^/]+)")
_FRAME = re.compile(r'^( *(?:\| +)?File ")([^"]+)(?=", line )', re.MULTILINE)
# The accounts of containers and CI name nobody, and are also the names of ordinary folders.
_NOBODY = {
    "root",
    "user",
    "admin",
    "runner",
    "ubuntu",
    "app",
    "test",
    "build",
    "ci",
    "dev",
    "home",
    "tmp",
    "",
}


def without_user(text: str, other_user: Callable[[str], str] = lambda name: "$USER") -> str:
    """`other_user` gives what stands for the name in somebody else's home folder."""
    if not _PATH.search(text):
        return text
    home, name = _patterns(os.path.expanduser("~"), _names())

    def in_path(path: re.Match[str]) -> str:
        own = name.sub("$USER", path[0])
        return _ANY_HOME.sub(lambda found: f"{found[1] or ''}/{found[2]}/{other_user(found[3])}", own)

    return _PATH.sub(in_path, home.sub("~", text))


def on_this_machine(path: str, folder: str | os.PathLike[str] = ".") -> str:
    """The file that a recorded path stands for, if there is one. A relative path is from `folder`."""
    for name in (*_names(), "$USER"):
        if os.path.exists(os.path.join(folder, local := os.path.expanduser(path).replace("$USER", name))):
            return local
    return path


def with_local_frames(traceback: str) -> str:
    """For a terminal, where an editor should be able to open each file."""
    return _FRAME.sub(lambda frame: frame[1] + on_this_machine(frame[2]), traceback)


def _names() -> tuple[str, ...]:
    names = {os.path.basename(os.path.expanduser("~"))}
    with suppress(KeyError, OSError):  # A container's user may have no name.
        names.add(getpass.getuser())
    return tuple(sorted(names - _NOBODY))


@lru_cache(maxsize=1)
def _patterns(home: str, names: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The home folder, and the name as a folder or as the end of one, such as torchinductor_NAME."""

    def any_of(texts: set[str]) -> str:
        return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"

    homes = {home, os.path.realpath(home)} - {"/", "/tmp"} if os.path.isabs(home) else set()
    return (
        re.compile(rf"{_START}(?:{any_of(homes)})(?![\w-]|\.\w)"),
        re.compile(rf"(?<=[/_-])(?:{any_of(set(names))})(?=/|\.?$)"),
    )
