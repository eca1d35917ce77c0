"""Compiled files outside both trees that may hold the working tree's code, which both sides would run."""

import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from adaptbench import disk_cache
from adaptbench.sources.revision.origins import is_compiled
from adaptbench.sources.revision.startup.sitecustomize import within
from adaptbench.sources.revision.trees import Trees

# A compiler's cache names an entry after its contents, and installed packages say where they came from.
_KNOWN_OTHERWISE = re.compile(r"(?=[a-zA-Z]*\d)[a-zA-Z\d]{20}|/(site|dist)-packages/|\.pyc$")


def built_since_the_edit(trees: Trees, used: Iterable[Path], sources: Collection[str]) -> Iterator[Path]:
    """What was built from a source is newer than it. So may an environment be, without that cause."""
    edits = [(trees.working / name).stat().st_mtime for name in sources if (trees.working / name).exists()]
    ours = [str(folder) for folder in (trees.base.parent, trees.scratch, disk_cache.folder().resolve())]
    environments = list(map(os.path.realpath, (sys.prefix, sys.base_prefix)))
    for file in used if edits else ():
        if _KNOWN_OTHERWISE.search(str(file)) or any(within(str(file), folder) for folder in ours):
            continue
        since = trees.made_at if any(within(str(file), folder) for folder in environments) else min(edits)
        with suppress(OSError):
            is_new = file.is_file() and file.stat().st_mtime >= since
            if is_new and trees.name_of(file) is None and not trees.is_shared(file) and is_compiled(file):
                yield file
