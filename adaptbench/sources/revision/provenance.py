"""Whether each side ran its own code, judged by what its workers had loaded, read and started."""

import os
import re
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate
from pathlib import Path

from adaptbench.backends.cuda.compile.parameters import KERNELS
from adaptbench.errors import UsageError
from adaptbench.sources.revision import architectures, fixed_paths, installed, lfs, outside
from adaptbench.sources.revision.environment import ENGINE
from adaptbench.sources.revision.origins import is_compiled
from adaptbench.sources.revision.rehearsal import Rehearsal
from adaptbench.sources.revision.startup import sitecustomize
from adaptbench.sources.revision.trees import BUILD_OR_SHARE, Trees
from adaptbench.text import some

Loaded = Mapping[str, str]  # as Side.loaded gives it

_IN_EVERY_WORKER = "adaptbench.workers.watched"
_MOST_NAMED = 5  # files, which fill about a line
_PROSE = (".md", ".rst")  # No build makes code of these.
_OUTPUTS = (".json", ".jsonl", ".csv", ".html", ".svg", ".png", ".log")  # nor of new ones of these


class Provenance:
    def __init__(self, trees: Trees, benchmarks: Iterable[Path], *, built: bool) -> None:
        self._trees, self._built = trees, built
        self._benchmarks = {file.resolve() for file in benchmarks}
        self._real: dict[str, Path] = {}
        self._packages = installed.top_level_packages(trees, self._benchmarks)
        # The changes that a build or a program could bring in unseen.
        self._changed_code = {
            name
            for name in trees.changed - self._names(self._benchmarks)
            if not name.endswith(_PROSE) and (name in trees.replaced or not name.endswith(_OUTPUTS))
        }
        self._installed_files = installed.installed_files(trees, self._changed_code)
        self._rehearsal = self._new_rehearsal = Rehearsal(set(), set(), [])
        self._verified = (0, 0)
        self._cleared: set[tuple[Path, str]] = set()
        self._began = time.time()

    def verify_rehearsals(self, base: Rehearsal, new: Rehearsal) -> None:
        """Raise before anything is timed, if the revision's side has used what is not its own."""
        self._rehearsal, self._new_rehearsal = base, new
        self._refuse_fixed_paths({})
        self._refuse_unusable(base.files | new.files, base.errors)
        for file in sorted(base.files):
            if not self._trees.is_shared(file) and not _within(file, ENGINE):
                self._refuse_installed_copy(file, "")
        self._refuse_one_build(base.files & new.files)

    def verify(self, base: Loaded, new: Loaded) -> None:
        """Raise if a side ran code of the project that was not its own."""
        if self._verified == (len(base), len(new)):  # They only grow.
            return
        self._refuse_fixed_paths(base)
        # A framework has thousands of files, the same on both sides and in every pass.
        for file, module in (*self._unshared(base).items(), *self._unshared(new).items()):
            if (file, module) not in self._cleared:
                self._refuse_installed_copy(file, module)
                self._cleared.add((file, module))
        self.require_built(new)
        self._refuse_one_build(self._files(base).keys() & self._files(new))
        self._refuse_borrowed_alone(base)
        self._verified = (len(base), len(new))

    def require_built(self, new: Loaded, base_error: str = "") -> None:
        """Without its own build, the base would fail, or fall back to slower code and say nothing."""
        self._refuse_unusable(self._files(new), [base_error])
        # After a build, what the base lacks may be what the change adds.
        if not self._built and (names := self._built_for_new_only(new)):
            raise UsageError(
                f"The benchmarks use {names[0]}, which git ignores, so the revision has none. "
                + BUILD_OR_SHARE.format(self._shown(names[0]))
            )

    def unlike_builds(self, base: Loaded, new: Loaded, arch: str) -> list[str]:
        """The libraries of which a GPU of `arch` runs code for another architecture on each side."""
        trees = self._trees
        libraries = {name for name in self._names(self._files(new)) if is_compiled(trees.working / name)}
        return [
            f"{name}: {difference}"
            for name in sorted(libraries)
            if trees.base / name in self._files(base)
            and (difference := architectures.difference(trees.base / name, trees.working / name, arch))
        ]

    def notes(self, base: Loaded, new: Loaded) -> list[str]:
        """What the reader must know to trust that two different things were compared."""
        trees = self._trees
        in_base = self._used_in_base(base)
        in_new = self._names(self._files(new))
        benchmarks = self._names(self._benchmarks)
        edited = {name for name in in_new & trees.listed if not _is_older(trees.working / name, self._began)}
        notes = []
        if not all(_IN_EVERY_WORKER in loaded.values() for loaded in (base, new)):
            notes.append(
                "A side's workers did not say what they loaded, so it may not have run its own code."
            )
        elif not trees.changed | edited:
            notes.append(
                "The working tree does not differ from the revision, so both sides ran the same code."
            )
        engine = [name for name in trees.changed if ENGINE.name in Path(name).parts[:-1]]
        listed = {
            "adaptbench itself is one version on both sides, so these changes were not compared": engine,
            "Both sides ran the working tree's": trees.borrowed & in_base,
            "Each side ran its own version of": (benchmarks & trees.changed & in_base) - trees.borrowed,
            "The revision's side used its own": [
                f"{old} for {name}" for name, old in trees.origins.items() if name in in_base
            ],
            "Built in the working tree only": self._built_for_new_only(new),
            "Edited while it was being measured": edited,
            "Shared by both sides": [trees.name_of(path) or str(path) for path in trees.shared],
        }
        return notes + [f"{text}: {some(sorted(own), _MOST_NAMED)}." for text, own in listed.items() if own]

    def _built_for_new_only(self, new: Loaded) -> list[str]:
        """Not what a benchmark compiles as it runs, which may have another name in each tree."""
        trees = self._trees
        alone = self._new_rehearsal.files - self._rehearsal.files
        read = self._names(file for file in alone if file.is_file() and not trees.is_shared(file))
        read = {name for name in read if not fixed_paths.is_a_tools_own(trees, name)}
        return [
            name
            for name in sorted((self._names(self._unshared(new)) | read) - trees.listed)
            if not os.path.exists(trees.base / name) and _is_older(trees.working / name, self._began)
        ]

    def _used_in_base(self, base: Loaded) -> set[str]:
        tree = self._trees.base
        used = (file for file in (*self._files(base), *self._rehearsal.files) if _within(file, tree))
        return {str(file.relative_to(tree)) for file in used if file.is_file() and file.suffix != ".pyc"}

    def _refuse_borrowed_alone(self, base: Loaded) -> None:
        trees, used = self._trees, self._used_in_base(base)
        if not used or used - trees.borrowed or _IN_EVERY_WORKER not in base.values() or trees.shared:
            return
        # A build may have made one anew, and a command may name a file from the current folder.
        words = (word for text in self._rehearsal.commands for word in text.split() if word[0] != "/")
        starts_own = any(os.path.isfile(trees.in_base(Path.cwd()) / word) for word in words)
        if not (starts_own or any(map(trees.differs, used)) or self._names(self._rehearsal.files)):
            raise UsageError(
                f"The benchmarks use none of the revision's files, but only the working tree's "
                f"{some(sorted(used), _MOST_NAMED)}, so both sides would run the same code. Name a benchmark "
                "file that the revision has, or one that imports its code."
            )

    def _refuse_one_build(self, on_both_sides: Iterable[Path]) -> None:
        sources = sorted(installed.native_sources(self._changed_code))
        for file in sorted(outside.built_since_the_edit(self._trees, on_both_sides, sources)):
            raise UsageError(
                f"The benchmarks use {file}, which lies outside the repository and is newer than the "
                f"change to {some(sources, 2)}, so both sides may run the same code. Find it from "
                "__file__. " + BUILD_OR_SHARE.format(file)
            )

    def _refuse_unusable(self, used: Collection[Path], errors: Sequence[str]) -> None:
        trees = self._trees
        for name, reason in sorted(trees.unusable.items()):
            named = re.compile(rf"(?<![\w.-]){re.escape(Path(name).name)}(?![\w-]|\.\w)")
            in_base = trees.base / name
            is_used = in_base in used or trees.working / name in used or any(map(named.search, errors))
            is_mended = os.path.exists(in_base) and not lfs.pointed_at(in_base)  # by a build
            if is_used and not is_mended:
                raise UsageError(reason)

    def _refuse_fixed_paths(self, base: Loaded) -> None:
        trees, code_changed = self._trees, bool(self._changed_code)
        own = [  # and not a framework's thousands
            file
            for file in self._files(base)
            if _within(file, trees.working) or _within(file, trees.base) or file.name.startswith("bench_")
        ]
        for name in fixed_paths.reached(trees, self._rehearsal, own, code_changed=code_changed):
            if not any(_within(trees.working / name, ours) for ours in (ENGINE, KERNELS)):
                cure = "Find it from __file__ or the current folder, not by a fixed path."
                if not os.path.exists(trees.base / name):
                    cure += f" The revision has none. {BUILD_OR_SHARE.format(self._shown(name))}"
                what = "the root" if name == "." else name
                raise UsageError(
                    f"The revision's side used {what} of the working tree, so both sides would run the same "
                    f"code. {cure}"
                )

    def _refuse_installed_copy(self, file: Path, module: str) -> None:
        if _within(file, self._trees.base) or self._names([file]):
            return
        packages = accumulate(module.split("."), "{}.{}".format)
        if package := next(filter(self._packages.__contains__, packages), None):
            folder, copy = self._shown(str(self._packages[package])), installed.whole_copy(file)
            raise UsageError(
                f"The benchmarks import {package} from {copy}, a copy outside the repository, so both "
                f"sides would run the same code. Install the project with pip install -e, or set "
                f"PYTHONPATH={folder}. If that copy is meant, add --share {copy}."
            )
        if file not in self._benchmarks and (checkout := installed.other_checkout(file, self._trees)):
            raise UsageError(
                f"The benchmarks load {file} from another checkout, so both sides would run the same code. "
                f"Install the project from this one with pip install -e. If that copy is meant, add "
                f"--share {checkout}."
            )
        if file in self._installed_files:
            raise UsageError(
                f"The benchmarks use {file}, which was installed from this repository, so both sides would "
                f"run the same code. Uninstall it, or install it with pip install -e. "
                + BUILD_OR_SHARE.format(file)
            )

    def _files(self, loaded: Loaded) -> dict[Path, str]:
        self._real |= {file: Path(os.path.realpath(file)) for file in loaded.keys() - self._real.keys()}
        return {self._real[f]: module for f, module in loaded.items() if not _within(self._real[f], ENGINE)}

    def _unshared(self, loaded: Loaded) -> dict[Path, str]:
        return {
            file: module for file, module in self._files(loaded).items() if not self._trees.is_shared(file)
        }

    def _names(self, files: Iterable[Path]) -> set[str]:
        return {
            name
            for file in files
            if _within(file, self._trees.working) and (name := self._trees.name_of(file))
        }

    def _shown(self, name: str) -> str:
        return os.path.relpath(self._trees.working / name)


def _within(file: Path, folder: Path) -> bool:
    """Path.is_relative_to is too slow for the thousands of modules of a framework."""
    return sitecustomize.within(str(file), str(folder))


def _is_older(file: Path, moment: float) -> bool:
    return os.path.exists(file) and file.stat().st_mtime < moment
