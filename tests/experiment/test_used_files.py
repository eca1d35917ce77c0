"""Which saves --watch answers."""

import subprocess
from contextlib import contextmanager

import pytest

from adaptbench.experiment.watch.used import UsedFiles
from adaptbench.sources.request import Request
from adaptbench.workers import reads

FILES = {
    "bench_it.py": 'import helper, missing\nload(["ext.cu"])',
    "ext.cu": '#include "deep/inner.cuh"\n#include <elsewhere.h>',
    "deep/inner.cuh": "",
    "include/elsewhere.h": "",
    "pyproject.toml": "",
    **dict.fromkeys(["helper.py", "data.npy", "made.cu", "unused.py", "unused.cuh", "README.md"], ""),
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    monkeypatch.chdir(folder)
    return folder


@contextmanager
def running(folder, last_saved=(), builds=False):
    """A run whose worker has read two files, and has written and read a third."""
    with open(folder.parent / "log", "w+b") as log:
        used = UsedFiles(Request([folder], {}, {}, {}, []), log, last_saved, builds=builds)
        worker = reads._Log(log.name)
        for name, mode in (("helper.py", "r"), ("data.npy", "rb"), ("made.cu", "w"), ("made.cu", "r")):
            worker.add(name, mode)
        yield used


def saved_after_editing(used, folder, *names):
    for name in names:
        with open(folder / name, "a") as file:
            file.write("\n")
    return {str(file.relative_to(folder)) for file in used.saved()}


def test_what_is_read_or_named_counts_and_what_the_run_makes_only_after_it(folder):
    with running(folder) as used:
        ignored = {"made.cu", "unused.py", "unused.cuh", "README.md"}
        assert saved_after_editing(used, folder, *FILES) == FILES.keys() - ignored
    with running(folder) as used:
        assert not saved_after_editing(used, folder, "made.cu")
        used.run_has_ended()
        assert not used.saved()
        new = ["bench_new.py", "missing.py", "scratch.py", ".#bench_it.py", "helper.py~"]
        assert saved_after_editing(used, folder, "made.cu", *new) == {"made.cu", "bench_new.py", "missing.py"}


def test_a_module_that_came_too_late_for_its_import_counts_once_the_run_has_ended(folder):
    with running(folder) as used:
        (folder / "missing.py").touch()
        used.run_has_ended()
        assert used.saved() == [folder / "missing.py"]


def test_a_build_may_use_any_source_but_does_not_start_itself_for_ever(folder):
    with running(folder, builds=True) as used:
        assert saved_after_editing(used, folder, "unused.cuh", "README.md") == {"unused.cuh"}
    with running(folder, [folder / "unused.cuh"], builds=True) as used:
        (folder / "again").write_text("\n")
        (folder / "again").replace(folder / "unused.cuh")
        assert not used.saved()
        used.run_has_ended()
        assert not used.saved()
        (folder / "again").write_text("\n")
        (folder / "again").replace(folder / "unused.cuh")
        assert used.saved() == [folder / "unused.cuh"]


def test_a_new_package_and_a_module_of_a_child_python_count(folder):
    (folder / "ext.cu").write_text("// run by child.py")
    (folder / "child.py").write_text("import unused")
    with running(folder) as used:
        used.run_has_ended()
        (folder / "missing").mkdir()
        names = {"missing/__init__.py", "unused.py"}
        assert saved_after_editing(used, folder, *names) == names


def test_a_builds_template_counts_but_not_what_it_writes_or_git_ignores(folder):
    for name, text in {"Makefile": "made.h: table.txt", "table.txt": "", ".gitignore": "version.h"}.items():
        (folder / name).write_text(text)
    (folder / "version.h").touch()
    with running(folder, builds=True) as used:
        used.expect_writes([folder / "unused.cuh"])
        assert saved_after_editing(used, folder, "table.txt", "version.h", "unused.cuh") == {"table.txt"}
