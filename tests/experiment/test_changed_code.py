"""Two versions of the user's code never share a run in silence."""

import shutil
import subprocess

import pytest
from typer.testing import CliRunner

import adaptbench as ab
from adaptbench.cli.app import app
from adaptbench.cpp import nvcc
from tests.support.records import validate

SWEEP = """
    import helper

    @host(axes={"n": [1, 2]}, launches=4)
    def sweep(state, n):
        if n == 2 and not os.path.exists("go"):
            raise RuntimeError("not yet")
        import late
        state.run(nothing)
"""
CPP = """
#include <adaptbench.hpp>
#include "size.cuh"
void fill(adaptbench::State& state) { volatile int sink; state.run([&] { sink = size; }); }
ADAPTBENCH(fill).device("cpu");
"""


@pytest.fixture
def begun(project):
    project.write(SWEEP)
    for name in ("helper.py", "late.py", "unused.py"):
        (project.folder / name).write_text(f"NAME = {name!r}\n")
    project.run("bench_it.py", expect=1)
    project.leave_unfinished()
    (project.folder / "go").touch()
    return project


def test_resume_refuses_an_edit_to_any_file_that_was_used(begun):
    validate(begun.record())
    assert list(begun.record()["context"]["environment"]["sources"]) == [
        "bench_it.py",
        "helper.py",
        "late.py",
    ]
    for name in ("bench_it.py", "helper.py", "late.py"):
        file, saved = begun.folder / name, begun.record()
        text = file.read_text()
        file.write_text(f"{text}\nEDITED = True\n")
        assert f"{name} changed since" in begun.run("bench_it.py", "--resume", expect=2).stderr
        assert begun.record() == saved
        file.write_text(text)
    (begun.folder / "unused.py").write_text("EDITED = True")
    begun.run("bench_it.py", "--resume")
    resumed = ab.load(begun.folder / "results.json")
    assert len(resumed) == 2 and resumed.warnings == []


def test_a_run_that_is_mixed_on_purpose_says_so_for_good(begun):
    (begun.folder / "late.py").write_text("EDITED = True")
    begun.env["ADAPTBENCH_RESUME_CHANGED_CODE"] = "1"
    assert "more than one version of late.py" in begun.run("bench_it.py", "--resume").stdout
    with pytest.warns(UserWarning, match="more than one version of late.py"):
        assert len(ab.load(begun.folder / "results.json")) == 2


def test_an_edit_between_rounds_is_noticed(project):
    project.write("""
        @host(launches=4)
        def edits(state):
            with open(__file__, "a") as file:
                file.write("# more\\n")
            state.run(nothing)
    """)
    done = project.run(".", "--repeat", "2", "--strict", expect=1)
    assert "more than one version of bench_it.py" in done.stdout


@pytest.mark.parametrize(("second", "mixed"), [("nothing", False), ("list", True)])
def test_shards_that_ran_copies_in_other_folders_are_compared(project, monkeypatch, second, mixed):
    for number, call in enumerate(("nothing", second), 1):
        source = f"@host(axes={{'n': [1, 2]}}, launches=2)\ndef it(state, n): state.run({call})"
        project.write(source, f"job{number}/bench_it.py")
        project.run(f"job{number}", "--shard", f"{number}/2", "--json-out", f"{number}.json")
    monkeypatch.chdir(project.folder)

    merged = CliRunner().invoke(app, "merge 1.json 2.json -o m.json")

    assert (merged.exit_code, "different code in job2/bench_it.py" in merged.stderr) == (0, mixed)
    assert ("more than one version" in CliRunner().invoke(app, "show m.json").output) == mixed


@pytest.mark.skipif(not shutil.which("gcc"), reason="It needs a C compiler.")
def test_resume_refuses_a_rebuilt_library(project):
    def build(number):
        command = ["gcc", "-shared", "-xc", "-", "-o", project.folder / "libmine.so"]
        subprocess.run(command, input=f"int f() {{ return {number}; }}", text=True, check=True)

    project.write("@host(launches=4)\ndef call(state): state.run(ctypes.CDLL('./libmine.so').f)")
    build(1)
    project.run(".")
    project.leave_unfinished()
    build(2)
    assert "libmine.so changed since" in project.run(".", "--resume", expect=2).stderr


def test_resume_refuses_an_edited_header(project):
    try:
        nvcc.find()
    except ab.UsageError as error:
        pytest.skip(str(error))
    (project.folder / "bench_fill.cu").write_text(CPP)
    (project.folder / "size.cuh").write_text("constexpr int size = 1;")
    project.run(".", "--launches", "4")
    project.leave_unfinished()
    assert list(project.record()["context"]["environment"]["sources"]) == ["bench_fill.cu", "size.cuh"]
    (project.folder / "size.cuh").write_text("constexpr int size = 2;")
    assert "size.cuh changed since" in project.run(".", "--launches", "4", "--resume", expect=2).stderr
