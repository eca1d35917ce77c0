"""Reading the user's repository. Nothing here writes to its files, its index or its refs."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from adaptbench.errors import UsageError, did_you_mean
from adaptbench.sources.revision import lfs

# A hook gets these, and they would point every git command at the user's repository and index.
LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
# Each of these would write beside the user's index, run the user's hooks, or leave files out.
_CONFIG = (
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "submodule.recurse=false",
    # LFS would download into the user's repository, or be set to leave pointers. lfs.py does its work.
    "filter.lfs.process=",
    "filter.lfs.smudge=",
    "filter.lfs.required=false",
)
_SUBMODULE_MODE = "160000"


class GitError(UsageError):
    """What git said."""


def find_root(folder: Path) -> Path:
    if shutil.which("git") is None:
        raise UsageError("diff needs git, which is not on the PATH.")
    try:
        return Path(_git(folder, "rev-parse", "--show-toplevel")).resolve()
    except GitError as error:
        raise UsageError(
            f"diff must run in a git repository's working tree, and git says of {folder}: {error}\n"
            "To compare two saved runs, use adaptbench compare."
        ) from None


def find_commit(root: Path, ref: str) -> str:
    try:
        # In two steps, since a ref such as :/text takes all that follows it for its own.
        found = _git(root, "rev-parse", "--verify", "--end-of-options", ref)
        return _git(root, "rev-parse", "--verify", f"{found.lstrip('^')}^{{commit}}")
    except GitError:
        names = _git(root, "for-each-ref", "--format=%(refname:short)").split()
    hint = f" Did you mean origin/{ref}?" if f"origin/{ref}" in names else did_you_mean(ref, names)
    if ref and os.path.exists(ref):
        hint = f" The revision comes before the paths: adaptbench diff HEAD {ref}."
    elif ".." in ref:
        hint = " Name one revision: the other side is always the working tree."
    elif not hint and _git(root, "rev-parse", "--is-shallow-repository") == "true":
        hint = " This clone is shallow, so fetch that revision first."
    raise UsageError(f"{ref!r} is not a commit of the repository {root}.{hint}")


def export(root: Path, commit: str, tree: Path) -> list[Path]:
    """Write the commit's files, its submodules' included, to the new folder `tree`. Returns those of LFS."""
    try:
        return list(_export(Path(_git(root, "rev-parse", "--absolute-git-dir")), root, commit, tree))
    except (GitError, OSError) as error:
        raise UsageError(f"Cannot copy the revision to {tree}: {error}") from None


def listed_files(root: Path) -> Iterator[str]:
    """The files that are tracked, or new and not ignored, those of submodules included."""
    listed = _git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in dict.fromkeys(name.rstrip("/") for name in listed.split("\0") if name):
        path = root / name
        if os.path.islink(path) or os.path.isfile(path):
            yield name
        elif os.path.exists(path / ".git"):
            yield from (f"{name}/{inner}" for inner in listed_files(path))


def _export(git_dir: Path, working: Path, commit: str, tree: Path) -> Iterator[Path]:
    """A checkout through an index of our own.

    `git archive` would drop what is marked export-ignore, and `git worktree` would leave its entry behind
    after a kill. The repository's own configuration applies, so its filters run.
    """
    tree.mkdir(parents=True, exist_ok=True)
    _make_repository(git_dir, commit, tree)
    places = {"GIT_DIR": git_dir, "GIT_WORK_TREE": tree, "GIT_INDEX_FILE": tree / ".git" / "index"}
    whole = ("-c", "core.sparseCheckout=false")
    _git(tree, *whole, "read-tree", commit, **places)
    _git(tree, *whole, "checkout-index", "--all", "--force", **places)
    common = tree / _git(tree, "rev-parse", "--git-common-dir", **places)
    store = common / _git(tree, "config", "--default=lfs", "lfs.storage", **places)
    for name in filter(None, _git(tree, "ls-files", "-z", ":(attr:filter=lfs)").split("\0")):
        if not os.path.islink(tree / name):
            lfs.fill_in(tree / name, store)
            yield tree / name
    for line in _git(tree, *whole, "ls-files", "-z", "--stage", **places).split("\0"):
        if line.startswith(_SUBMODULE_MODE):
            details, _, path = line.partition("\t")
            kept = [folder / "modules" / _submodule_name(tree, path) for folder in (git_dir, common)]
            yield from _export_submodule(kept, working / path, details.split()[1], tree / path)


def _submodule_name(tree: Path, path: str) -> str:
    """Git keeps a submodule's repository under its name, wherever it has been moved since."""
    with suppress(GitError):
        for entry in _git(tree, "config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$").split("\0"):
            key, _, value = entry.partition("\n")
            if value == path:
                return key.removeprefix("submodule.").removesuffix(".path")
    return path


def _export_submodule(kept: list[Path], working: Path, commit: str, tree: Path) -> Iterator[Path]:
    git_dirs = list(filter(os.path.isdir, kept))
    if os.path.exists(working / ".git"):
        git_dirs.insert(0, Path(_git(working, "rev-parse", "--absolute-git-dir")))
    elif not git_dirs or (working.is_dir() and not os.listdir(working)):
        return iter(())  # It is not checked out in the working tree either.
    for git_dir in git_dirs:
        try:
            _git(tree, "cat-file", "-e", commit, GIT_DIR=git_dir, GIT_WORK_TREE=tree)
        except GitError:
            continue
        return _export(git_dir, working, commit, tree)
    raise GitError(f"the submodule {working} lacks the commit {commit}. Run git fetch in it.")


def _make_repository(git_dir: Path, commit: str, tree: Path) -> None:
    """Builds ask git for the version. This repository borrows the objects, and has refs of its own."""

    def ask(*words: str) -> str:
        return _git(tree, *words, GIT_DIR=git_dir, GIT_WORK_TREE=tree)

    ours = tree / ".git"
    hashes = ask("rev-parse", "--show-object-format")
    # The tags go into packed-refs, which reftable would not read.
    _git(tree, "init", "--template=", GIT_DEFAULT_HASH=hashes, GIT_DEFAULT_REF_FORMAT="files")
    (ours / "objects/info/alternates").write_bytes(os.fsencode(ask("rev-parse", "--git-path", "objects")))
    if os.path.isfile(shallow := ask("rev-parse", "--git-path", "shallow")):
        shutil.copyfile(shallow, ours / "shallow")
    tags = ask("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    (ours / "packed-refs").write_bytes(os.fsencode(tags and f"{tags}\n"))
    _git(tree, "update-ref", "--no-deref", "HEAD", commit)


def _git(folder: Path, *words: str, **variables: Path | str) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in LOCATION_VARIABLES}
    done = subprocess.run(
        ["git", "--no-optional-locks", *(word for item in _CONFIG for word in ("-c", item)), *words],
        cwd=folder,
        env=environment | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        raise GitError(done.stderr.decode(errors="replace").strip().removeprefix("fatal: "))
    return os.fsdecode(done.stdout).removesuffix("\n")
