"""Which of the revision's files declared the benchmarks of a file that is new by its name only."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from adaptbench.errors import UsageError
from adaptbench.settings import Settings
from adaptbench.sources.file import BenchmarkFile
from adaptbench.sources.inventory import Importer
from adaptbench.sources.revision.origins import lost_lines
from adaptbench.sources.revision.trees import Trees

_DECLARES = re.compile(rb"\b(adaptbench|ab)\.benchmark\b|@benchmark\b|\bADAPTBENCH\w*\(")
# An import takes seconds, so a file is asked only if it has lost a line that could be part of a declaration.
_OF_A_DECLARATION = re.compile(rb"^def |benchmark|ADAPTBENCH")

Asker = tuple[Importer, Settings]


def find_formers(trees: Trees, base: Asker, new: Asker) -> dict[str, list[str]]:
    """For each new benchmark file that holds the revision's code, the files that had its benchmarks."""
    files = sorted(trees.new_benchmarks & trees.borrowed)
    earlier = [name for name in sorted(trees.replaced) if files and _may_have_lost_one(trees, name)]
    then, now = _declared_in(trees.base, *base), _declared_in(trees.working, *new)

    def is_former(old: str, name: str) -> bool:
        if old == trees.origins.get(name):  # Its benchmarks may have been renamed too.
            return then(old) != set()  # If it cannot be imported, the base's load will say why.
        common = (then(old) or set()) & (now(name) or set())
        return bool(common) and not common <= (now(old) or set())

    formers = {name: [old for old in earlier if is_former(old, name)] for name in files}
    return {name: found for name, found in formers.items() if found or name in trees.origins}


def _may_have_lost_one(trees: Trees, name: str) -> bool:
    file = trees.base / name
    if file.suffix not in (".py", ".cu") or not file.is_file():
        return False
    declares = file.name.startswith("bench_") or _DECLARES.search(file.read_bytes())
    return bool(declares) and any(map(_OF_A_DECLARATION.search, lost_lines(file, trees.working / name)))


def _declared_in(tree: Path, worker: Importer, settings: Settings) -> Callable[[str], set[str] | None]:
    @cache
    def names(name: str) -> set[str] | None:
        file = (tree / name).resolve()
        try:
            found = worker.describe(BenchmarkFile(file, file, settings), settings).declared
        except UsageError:
            return None
        return {benchmark.name for benchmark in found}

    return lambda name: names(name) if (tree / name).exists() else set()
