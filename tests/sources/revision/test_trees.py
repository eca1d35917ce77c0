import os
import subprocess
import tempfile

import pytest

from adaptbench.errors import UsageError
from adaptbench.sources.revision import git
from adaptbench.sources.revision.trees import Trees
from adaptbench.sources.scratch import scratch_folder
from tests.support.repositories import Repository


def trees_of(repo, ref="HEAD"):
    before = repo.snapshot()
    trees = Trees(repo.folder, git.find_commit(repo.folder, ref), repo.temporary)
    assert repo.snapshot() == before
    return trees


def test_the_copy_is_a_whole_checkout(repo, monkeypatch):
    repo.git("config", "filter.big.smudge", "tr a-z A-Z")  # as LFS turns a pointer into its file
    repo.git("config", "filter.big.clean", "tr A-Z a-z")
    repo.git("config", "core.splitIndex", "true")
    repo.write(".gitattributes", "benchmarks export-ignore\n*.bin filter=big")
    repo.write("weights.bin", "LARGE")
    repo.write("sparse/ünï\ncode.txt", "x")
    repo.write("run.sh")
    (repo.folder / "run.sh").chmod(0o755)
    repo.commit()
    repo.git("tag", "-a", "v1.2", "-m", "A release")
    repo.git("sparse-checkout", "set", "benchmarks")
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.folder / ".git" / "index"))  # as in a hook
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", "reftable")  # which git heeds from 2.45 on
    trees = trees_of(repo, "v1.2")
    monkeypatch.delenv("GIT_INDEX_FILE")
    assert (trees.base / "benchmarks" / "bench_it.py").exists() and os.access(trees.base / "run.sh", os.X_OK)
    assert (trees.base / "weights.bin").read_text() == "LARGE"
    assert trees.changed == {"sparse/ünï\ncode.txt"}
    assert subprocess.check_output(["git", "describe"], cwd=trees.base) == b"v1.2\n"


def test_changes_are_edits_deletions_and_new_files_that_are_not_ignored(repo):
    repo.write(".gitignore", "*.log")
    repo.write("gone.py")
    repo.commit()
    (repo.folder / "gone.py").unlink()
    for name in ("mylib.py", "new/file.py", "out.log"):
        repo.write(name, "SECS = 2e-3")
    assert trees_of(repo).changed == {"gone.py", "mylib.py", "new/file.py"}


def test_a_linked_worktree_and_a_shallow_clone(repo):
    repo.write("mylib.py", "SECS = 2")
    repo.commit()
    repo.git("worktree", "add", "../linked")
    repo.git("clone", "--depth=1", repo.folder.as_uri(), "../shallow")
    for name in ("linked", "shallow"):
        root = git.find_root(repo.folder.parent / name / "benchmarks")
        assert not Trees(root, git.find_commit(root, "HEAD"), repo.temporary).changed
    with pytest.raises(UsageError, match="shallow, so fetch"):
        git.find_commit(root, "HEAD~1")


def test_a_submodule_is_at_the_revisions_commit(repo, tmp_path):
    library = Repository(tmp_path, "library")
    library.write("k.cu", "old")
    library.commit()
    repo.git("submodule", "add", "--name", "other", str(library.folder), "third/library")
    repo.commit()
    repo.write("third/library/k.cu", "new")
    repo.git("-C", "third/library", "commit", "--all", "--message=Later")
    trees = trees_of(repo)
    assert (trees.base / "third/library/k.cu").read_text() == "old"
    assert trees.changed == {"third/library/k.cu"}

    repo.git("update-index", "--cacheinfo", f"160000,{'1' * 40},third/library")
    repo.git("commit", "--message=A commit that was never fetched")
    with pytest.raises(UsageError, match="Run git fetch in it"):
        Trees(repo.folder, git.find_commit(repo.folder, "HEAD"), repo.outside)


@pytest.mark.parametrize("change", [("mv", "third/library", "moved"), ("rm", "third/library")])
def test_a_submodule_is_found_by_its_name_once_it_has_left_its_path(repo, tmp_path, change):
    library = Repository(tmp_path, "library")
    library.write("k.cu", "old")
    library.commit()
    repo.git("submodule", "add", "--name", "an.other name", str(library.folder), "third/library")
    repo.commit()
    repo.git(*change)
    assert (trees_of(repo).base / "third/library/k.cu").read_text() == "old"
    repo.write("third/library/k.cu", "vendored")
    again = Trees(repo.folder, git.find_commit(repo.folder, "HEAD"), repo.outside)
    assert (again.base / "third/library/k.cu").read_text() == "old"


def test_links_lead_to_the_bases_own_files_or_where_they_always_did(repo):
    targets = {"near": "mylib.py", "full": repo.folder / "mylib.py", "far": "../outside", "root": repo.folder}
    for name, target in targets.items():
        (repo.folder / name).symlink_to(target)
    repo.commit()
    trees = trees_of(repo)
    own = trees.base / "mylib.py"
    assert [(trees.base / name).resolve() for name in targets] == [own, own, repo.outside, trees.base]
    assert not trees.changed


def test_nothing_is_copied_through_a_link_out_of_the_base(repo):
    (repo.folder / "more").symlink_to(repo.outside)
    repo.commit()
    (repo.folder / "more").unlink()
    repo.write("more/bench_new.py")
    trees_of(repo).borrow_benchmarks([repo.folder / "more" / "bench_new.py"], replace=True)
    assert not list(repo.outside.iterdir())


def test_a_shared_folder_lends_only_what_the_revision_lacks(repo):
    repo.write(".gitignore", "*.bin")
    repo.write("data/sets/README", "old")
    repo.commit()
    for name in ("data/sets/README", "data/sets/large.bin"):
        repo.write(name, "new")
    trees = trees_of(repo)
    trees.share(repo.folder / "data")
    assert [(trees.base / "data/sets" / name).read_text() for name in ("README", "large.bin")] == [
        "old",
        "new",
    ]
    assert trees.shared == [repo.folder / "data/sets/large.bin"]


def test_a_folder_in_use_is_left_alone_and_a_read_only_one_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (other := tmp_path / "adaptbench-scratch-notes").mkdir()
    with scratch_folder() as first:
        (first / "cache" / "inner").mkdir(parents=True)
        (first / "cache").chmod(0o500)
        with scratch_folder():
            assert (first / "cache" / "inner").exists()
    assert list(tmp_path.iterdir()) == [other]
