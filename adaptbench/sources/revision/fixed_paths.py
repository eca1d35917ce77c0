"""The working tree's files that the revision's side has reached by a fixed path, where that could matter."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from adaptbench.sources.revision.rehearsal import Rehearsal
from adaptbench.sources.revision.trees import Trees

# Tools keep these for themselves, and find their entries by the contents.
_BOOKKEEPING = re.compile(
    r"(^|/)(\.git|\.env|\.\w*cache\w*|__pycache__|\.triton|\.cupy|[^/]*\.(egg|dist)-info)(/|$)"
)
_LARGEST_SEARCHED_BYTES = 4 << 20  # A larger file is data, or a library that is mostly others' code.


def reached(
    trees: Trees, rehearsal: Rehearsal, loaded: Collection[Path], *, code_changed: bool
) -> Iterator[str]:
    """A file that is only read may be alike in both trees. What is run can lead on to any other."""
    opened = {Path(os.path.realpath(file)) for file in rehearsal.opened}
    run = {*loaded, *(path for text in rehearsal.commands for path in _paths_in(trees, text))}
    for file in sorted(run | opened | _named(trees, run | rehearsal.files)):
        name = trees.name_of(file)
        if name is None or trees.is_shared(file) or not os.path.exists(file):
            continue
        is_cached = is_a_tools_own(trees, name)
        may_differ = file in run or (name not in trees.listed and file.is_file())
        if name in trees.changed or (code_changed and may_differ and (file in loaded or not is_cached)):
            yield name


def is_a_tools_own(trees: Trees, name: str) -> bool:
    file = trees.working / name
    caches = {Path(os.path.realpath(value)) for key, value in os.environ.items() if "CACHE" in key}
    caches -= {trees.working, *trees.working.parents}
    return bool(_BOOKKEEPING.search(name)) or not caches.isdisjoint([file, *file.parents])


def _named(trees: Trees, used: set[Path]) -> set[Path]:
    """Native code opens files unheard. So what the revision's own files spell out counts as read.

    That is a changed file's name beside a path that leads to it, unless the revision's own copy was used.
    """
    unused = [trees.working / name for name in trees.changed if trees.base / name not in used]
    found = set()
    for file in (file for file in used if trees.base in file.parents or file.name.startswith("bench_")):
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= _LARGEST_SEARCHED_BYTES:
                text = os.fsdecode(file.read_bytes())
                for path in set(_paths_in(trees, text)) if trees.working.name in text else ():
                    below = (other for other in unused if path in other.parents)
                    found |= {other for other in below if re.search(f"{re.escape(other.name)}[\"']", text)}
                    found |= {path}.intersection(unused)
    return found


def _paths_in(trees: Trees, text: str) -> Iterator[Path]:
    """Those in the working tree, as a shell would read them."""
    text = os.path.expandvars(text).replace("~/", os.path.expanduser("~/")).replace("\0", " ")
    for _, path in trees.paths.findall(text):
        if trees.name_of(path) is not None:
            yield Path(os.path.realpath(path))
