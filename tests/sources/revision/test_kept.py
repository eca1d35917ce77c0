"""The revision's build is kept between diffs, for as long as it is what a fresh one would be."""

import os
from contextlib import ExitStack, closing

import pytest

from adaptbench.errors import UsageError
from adaptbench.sources.revision import places
from adaptbench.sources.revision.kept import KeptBuild
from adaptbench.sources.revision.places import place_for
from adaptbench.sources.revision.side import Side
from adaptbench.sources.revision.trees import Trees

BUILD = 'test -f made || { cp mylib.py made; echo built >> "$LOG"; }'


@pytest.fixture(autouse=True)
def _own_cache(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("ADAPTBENCH_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("LOG", repo.env["LOG"])


def built(repo, command=BUILD):
    scratch = repo.temporary / os.urandom(4).hex()
    scratch.mkdir()
    with place_for(repo.folder, scratch) as place, closing(KeptBuild(place)) as kept:
        trees = Trees(repo.folder, repo.git("rev-parse", "HEAD"), scratch, place)
        trees.borrow_benchmarks(repo.folder.glob("bench_*.py"), replace=False)
        side = Side("the base", trees.base, trees)
        kept.build(trees, command, lambda: side.build(command, [], print))
    return trees


def test_an_unchanged_base_is_not_built_again_and_loses_what_its_benchmarks_left(repo, monkeypatch):
    repo.write("bench_new.py")
    trees = built(repo)
    trees.give_back("bench_new.py")
    (trees.base / "data").symlink_to(repo.folder / "benchmarks")
    left = [trees.base / "tuned" / "best.json", trees.torch_extensions / "ops" / "lock"]
    for file in (*left, extension := trees.torch_extensions / "ops" / "ops.so"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    repo.write("mylib.py", "SECS = 2e-3")
    monkeypatch.setenv("SSH_TTY", "another")

    assert built(repo).base == trees.base and len(repo.log()) == 1
    assert extension.exists() and (trees.base / "bench_new.py").exists()
    assert not any(map(os.path.lexists, [*left, trees.base / "data"]))
    assert (repo.folder / "benchmarks" / "bench_it.py").exists()


@pytest.mark.parametrize(
    "change",
    [
        lambda repo, patch, base: repo.git("commit", "--allow-empty", "--message=Later"),
        lambda repo, patch, base: repo.git("tag", "v2"),
        lambda repo, patch, base: repo.write("bench_new.py"),
        lambda repo, patch, base: patch.setenv("CUDAARCHS", "80"),
        lambda repo, patch, base: (repo.outside / "torch-3.dist-info").mkdir(),
        lambda repo, patch, base: (base / "made").write_text("spoiled by a benchmark"),
    ],
    ids=["commit", "tag", "lent file", "variable", "package", "product"],
)
def test_whatever_could_change_the_build_starts_it_afresh(repo, monkeypatch, change):
    monkeypatch.syspath_prepend(repo.outside)
    change(repo, monkeypatch, built(repo).base)
    assert (built(repo).base / "made").read_text() == "SECS = 1e-3" and len(repo.log()) == 2


def test_what_a_failed_build_left_is_not_kept(repo):
    command = f'test -f "$LOG" || {{ echo half > made; exit 1; }}; {BUILD}'
    with pytest.raises(UsageError):
        built(repo, command)
    (repo.outside / "log").touch()
    assert (built(repo, command).base / "made").read_text() == "SECS = 1e-3"


def test_a_command_that_works_only_once_gets_a_fresh_copy(repo):
    built(repo, "mkdir build")
    assert (built(repo, "mkdir build").base / "build").is_dir()


def test_diffs_at_once_get_places_of_their_own_and_then_the_fallback(repo, monkeypatch):
    with ExitStack() as diffs:
        taken = [diffs.enter_context(place_for(repo.folder, repo.temporary)) for _ in range(9)]
    assert len(set(taken)) == 9 and taken[-1] == repo.temporary
    monkeypatch.setenv("ADAPTBENCH_CACHE_DIR", str(repo.folder / "mylib.py"))
    assert (built(repo).base / "made").exists()


def test_the_oldest_places_that_are_not_in_use_make_room(repo, monkeypatch):
    monkeypatch.setattr(places, "_MOST_BYTES", 2500)

    def filled(name, size, age_secs):
        with place_for(repo.outside / name, repo.temporary) as place:
            (place / "file").write_bytes(bytes(size))
        os.utime(place.with_suffix(".lock"), (1e9 - age_secs,) * 2)
        return place

    found = [filled("a", 1000, 3), filled("b", 1000, 2), filled("c", 1000, 1), filled("huge", 3000, 0)]
    assert [place.exists() for place in found] == [False, True, True, False]
    with place_for(repo.outside / "b", repo.temporary) as in_use:
        filled("d", 2000, 0)
        assert in_use == found[1] and (in_use / "file").exists() and not found[2].exists()
