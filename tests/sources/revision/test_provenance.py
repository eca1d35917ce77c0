"""The refusals and notes that follow from what each side says that it has loaded."""

import json
import os
import shutil

import pytest

from adaptbench.errors import UsageError
from adaptbench.sources.revision.provenance import Provenance
from adaptbench.sources.revision.rehearsal import Rehearsal
from adaptbench.sources.revision.trees import Trees
from adaptbench.workers import watched


def provenance_of(repo, *, built=False, shared=()):
    shutil.rmtree(repo.temporary)
    repo.temporary.mkdir()
    trees = Trees(repo.folder, repo.git("rev-parse", "HEAD"), repo.temporary)
    for path in shared:
        trees.share(path)
    return Provenance(trees, [repo.folder / "benchmarks" / "bench_it.py"], built=built), trees


def loaded(file, module="mylib"):
    return {watched.__file__: watched.__name__, str(file): module}


def refusal(repo, file, module):
    """When both sides have loaded this file."""
    with pytest.raises(UsageError) as refused:
        provenance_of(repo)[0].verify(loaded(file, module), loaded(file, module))
    return str(refused.value)


def test_a_copy_of_a_namespace_package_is_refused(repo):
    repo.write("src/acme/kernels/__init__.py")
    repo.commit()
    shutil.copytree(repo.folder / "src" / "acme", repo.outside / "acme")
    error = refusal(repo, repo.outside / "acme/kernels/__init__.py", "acme.kernels")
    assert "import acme.kernels from" in error and "PYTHONPATH=src" in error


def test_a_copy_in_an_environment_inside_the_repository_is_refused(repo):
    repo.write(".gitignore", ".venv")
    repo.write("mylib.py", "SECS = 2e-3")
    repo.write(copy := ".venv/lib/site-packages/mylib.py")
    assert "import mylib from" in refusal(repo, repo.folder / copy, "mylib")


def test_another_checkout_is_refused_whatever_its_layout(repo):
    repo.write("code/py/core.py", "SECS = 1e-3")
    repo.commit()
    repo.git("worktree", "add", "../linked")
    repo.write("code/py/core.py", "SECS = 2e-3")
    theirs = repo.folder.parent / "linked/code/py/core.py"
    assert "core.py from another checkout" in refusal(repo, theirs, "core")


def test_a_file_that_was_installed_from_the_repository_is_refused_unless_it_is_shared(repo, monkeypatch):
    (built := repo.outside / "built.py").touch()
    (info := repo.outside / "mylib-1.dist-info").mkdir()
    (info / "RECORD").write_text("built.py,,\n")
    (info / "direct_url.json").write_text(json.dumps({"url": repo.folder.as_uri()}))
    monkeypatch.syspath_prepend(repo.outside)
    repo.write("mylib.py", "import built")
    assert "installed from this repository" in refusal(repo, built, "built")
    provenance, _ = provenance_of(repo, shared=[built])
    both = [loaded(built, "built")] * 2
    provenance.verify(*both)
    assert f"Shared by both sides: {built}." in provenance.notes(*both)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", "[tool.other]\nname = 'x'\n[project]\nversion = '1'\nname = 'My.Lib'"),
        ("setup.py", "setup(\n    name='my-lib', ext_modules=[Extension(name='built')])"),
        ("dist/my_lib-1-cp311-linux.whl", ""),
    ],
)
def test_what_came_from_the_projects_own_wheel_is_refused_if_code_has_changed(repo, monkeypatch, name, text):
    for package in ("my_lib", "vendored"):
        (repo.outside / f"{package}.so").touch()
        (info := repo.outside / f"{package}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {package}")
        (info / "RECORD").write_text(f"{package}.so,,\n")
        wheel = repo.folder / "wheels" / f"{package}-1.whl"
        (info / "direct_url.json").write_text(json.dumps({"url": wheel.as_uri()}))
    monkeypatch.syspath_prepend(repo.outside)
    repo.write("setup.cfg")
    repo.write(name, text)
    repo.commit()
    ours, theirs = ([loaded(repo.outside / f"{package}.so", "")] * 2 for package in ("my_lib", "vendored"))
    repo.write("README.md")
    for unused in ("tests/test_it.py", "scripts/plot.py", "results.json"):
        repo.write(unused)
    provenance_of(repo)[0].verify(*ours)
    repo.write("csrc/kernel.c")
    provenance_of(repo)[0].verify(*theirs)
    assert "installed from this repository" in refusal(repo, repo.outside / "my_lib.so", "")


def test_a_library_that_the_revision_loads_from_the_working_tree_is_refused_even_in_a_cache(repo):
    repo.write(".gitignore", ".cache")
    repo.write(".cache/k.so")
    assert "used .cache/k.so of the working tree" in refusal(repo, repo.folder / ".cache/k.so", "")


def test_a_silent_fallback_for_a_missing_build_is_refused(repo):
    repo.write(".gitignore", "build")
    repo.write("build/k.py")
    provenance, trees = provenance_of(repo)
    with pytest.raises(UsageError, match=r"build/k.py, which git ignores"):
        provenance.verify(loaded(trees.base / "mylib.py"), loaded(repo.folder / "build/k.py", "build.k"))


def test_it_says_when_nothing_has_changed(repo):
    def notes():
        provenance, trees = provenance_of(repo)
        return provenance.notes(loaded(trees.base / "mylib.py"), loaded(repo.folder / "mylib.py"))

    assert "does not differ from the revision" in notes()[0]
    repo.write("unused.py")
    assert notes() == []


def test_a_wheel_from_another_folder_than_the_changed_source_is_refused(repo, monkeypatch):
    (built := repo.outside / "built.so").touch()
    (info := repo.outside / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine")
    (info / "RECORD").write_text("built.so,,\n")
    monkeypatch.syspath_prepend(repo.outside)
    repo.write("python/setup.py", "setup(name='mine')")
    repo.commit()
    repo.write("csrc/kernel.cu")
    assert "installed from this repository" in refusal(repo, built, "")


def test_a_test_folder_may_have_a_dependencys_name(repo):
    repo.write("tests/numpy/__init__.py")
    provenance, _ = provenance_of(repo)
    provenance.verify(*(both := [loaded(repo.outside / "numpy/__init__.py", "numpy")] * 2))
    assert provenance.notes(*both) == []


@pytest.mark.parametrize(
    ("name", "age_secs", "is_refused"),
    [("k.so", 0, True), ("k.so", 60, False), ("3f2a9c01d4e5b6a7c8d9e0f1/k.so", 0, False)],
)
def test_a_library_outside_is_refused_if_it_may_be_of_the_edit(repo, name, age_secs, is_refused):
    repo.write("k.c")
    (library := repo.outside / name).parent.mkdir(exist_ok=True)
    library.write_bytes(b"\x7fELF")
    os.utime(library, (library.stat().st_mtime - age_secs,) * 2)
    if is_refused:
        assert "newer than the change to k.c" in refusal(repo, library, "")
    provenance, _ = provenance_of(repo, shared=[library] * is_refused)
    provenance.verify(*[loaded(library, "")] * 2)


def test_an_ignored_file_that_only_the_working_tree_reads_is_refused(repo):
    repo.write(".gitignore", "tuned.json\n.cache")
    repo.write("tuned.json")
    repo.write(".cache/entry")
    provenance, _ = provenance_of(repo)
    read = {str(repo.folder / name) for name in ("tuned.json", ".cache/entry")}
    provenance.verify_rehearsals(Rehearsal(set(), set(), []), Rehearsal(read, set(), []))
    with pytest.raises(UsageError, match=r"use tuned.json, which git ignores"):
        provenance.require_built({})
