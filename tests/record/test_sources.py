"""Which files count as the user's own code, and when they have changed."""

import os
import sys
from types import ModuleType

import pytest

from adaptbench.record import sources
from adaptbench.record.sources import Sources, changed, digest_of, note_compiled


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Files of a repository, whose folder `sub` is the current one. They were written long ago."""
    for name in (".git", "sub"):
        (tmp_path / "repo" / name).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "repo/sub")

    def write(name, text=None):
        file = tmp_path / "repo" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text or name)
        os.utime(file, (0, 0))
        return file

    return write


@pytest.fixture
def load(write, monkeypatch):
    def load(*names):
        for name in names:
            monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
            module.__file__ = str(write(name))

    return load


def test_own_code_is_what_is_neither_installed_nor_generated(write, load, tmp_path, monkeypatch):
    site = "env/target"
    write(f"{site}/mine-1.dist-info/direct_url.json", f'{{"url": "{tmp_path.as_uri()}"}}')
    write(f"{site}/mine-1.dist-info/RECORD", "mine/ops.py,sha256=x,1\n")
    monkeypatch.syspath_prepend(tmp_path / "repo" / site)
    own = ["../beside/lib.py", "../.cache/torch_extensions/op/op.so", f"{site}/mine/ops.py", "sub/bench.py"]
    watch = Sources()
    load(
        *own,
        f"{site}/theirs.py",
        "env/site-packages/theirs.py",
        "../.triton/cache/launcher.so",
        "../torchinductor_me/abc.py",
    )
    note_compiled(map(write, ["k.cuh", "../cuda/include/cuda_runtime.h", "../cuda/include/cub/cub.cuh"]))
    note_compiled([sources.__file__, os.__file__, "/usr/include/stdio.h"])
    assert sorted(watch.loaded()) == sorted([*own, "k.cuh"])


def test_a_benchmark_may_lie_in_a_hidden_folder(write, load, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / ".mine")
    watch = Sources()
    load(".ci/bench.py", "../.mine/bench.py", "../.other/made.py", ".triton/a/made.so", ".jit_cache/made.py")
    note_compiled([write(".ci/bench.cu")])
    assert sorted(watch.loaded()) == ["../.mine/bench.py", ".ci/bench.cu", ".ci/bench.py"]


def test_a_file_that_is_compiled_again_may_have_changed_but_a_module_has_not(write, load):
    watch = Sources()
    load("a.py")
    note_compiled([write("k.cu")])
    first = watch.loaded()
    write("a.py", "edited")
    note_compiled([write("k.cu", "edited")])
    assert watch.loaded() == {"a.py": first["a.py"], "k.cu": None} and all(first.values())


def test_what_a_benchmark_has_just_generated_does_not_count(write):
    watch = Sources()
    for tile in (64, 128):
        (file := write("generated.cu", f"tile {tile}")).touch()
        note_compiled([file])
        assert watch.loaded(ran_secs=30) == {}


def test_changes_to_files_that_are_not_loaded_now(write):
    recorded = {name: digest_of(write(name)) for name in ("v1/bench.py", "late.py")}
    same = {"v1/bench.py": recorded["v1/bench.py"]}
    assert changed(recorded, same | {"bench_new.py": "new"}) == []
    assert changed(recorded, {"moved/bench.py": recorded["v1/bench.py"]}) == []
    assert changed(recorded, {"v2/bench.py": "new"}) == ["v1/bench.py"]
    write("late.py", "edited")
    assert changed(recorded, same) == ["late.py"]
    write("late.py").unlink()
    assert (changed(recorded, same), changed(recorded, same | {"renamed.py": "new"})) == ([], ["late.py"])


def test_an_edit_to_a_late_import_is_seen_though_another_file_holds_what_it_held(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "late.py").write_text("")
    empty = sources.digest_of("late.py")
    (tmp_path / "late.py").write_text("x = 1")

    assert sources.changed({"late.py": empty, "__init__.py": empty}, {"__init__.py": empty}) == ["late.py"]
