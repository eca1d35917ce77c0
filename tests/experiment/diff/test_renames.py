"""A file that is new by its name only, or that a compiler made, is not lent to the revision."""

import shutil
import subprocess

import pytest

from tests.support.repositories import ONE_PASS, PRELUDE, benchmark_of

# Its kernel is in the file, and so short that the file is like nothing that came before.
INSIDE = "from common import *\n@host\ndef {}(state):\n    timed(state, {})\n"


def write(repo, name, text):
    repo.write(name)
    (repo.folder / name).write_text(text)


@pytest.fixture
def old(empty):
    empty.write("common.py", PRELUDE)
    write(empty, "old/bench_it.py", INSIDE.format("work", 1e-3) + INSIDE.format("other", 1e-3))
    empty.commit()
    return empty


@pytest.mark.parametrize(
    ("name", "named", "left"),
    [
        ("old/bench_new.py", "old/bench_new.py", None),
        ("new/deeper/bench_it.py", "new", None),
        ("old/bench_split.py", "old/bench_split.py", INSIDE.format("other", 1e-3)),
    ],
    ids=["file", "folder", "split"],
)
def test_the_revision_runs_the_file_that_declared_the_benchmark(old, name, named, left):
    shutil.rmtree(old.folder / "old")
    if left:
        write(old, "old/bench_it.py", left)
    write(old, name, INSIDE.format("work", 5e-3) + "# Rewritten from top to bottom.\n" * 9)
    found = old.compare("main", named, *ONE_PASS)
    assert found["ratios"] == {"work": 5} and not found["removed"]


def test_a_file_that_was_renamed_with_its_benchmark_is_not_compared_with_itself(old):
    (old.folder / "old").rename(old.folder / "new")
    write(old, "new/bench_it.py", INSIDE.format("renamed", 5e-3))
    assert "nothing in common" in old.run("main", "new", *ONE_PASS, expect=2).stderr


def test_a_helper_that_was_renamed_or_split_off_runs_in_the_revisions_version(empty):
    kernel = "def known_by_its_lines():\n    return {}\nSECS = known_by_its_lines()"
    empty.write("old/tiny.py", "SECS = 1e-3")
    empty.write("whole.py", kernel.format(1e-3))
    empty.commit()
    (empty.folder / "old").rename(empty.folder / "new")
    empty.write("new/tiny.py", "SECS = 5e-3")
    empty.write("whole.py")
    empty.write("new/part.py", kernel.format(5e-3))
    empty.write("new/bench_it.py", benchmark_of("tiny", "part"))
    assert empty.ratios("main", "new") == {"of_tiny": 5, "of_part": 5}
    assert empty.ratios("main", "new", "--same-benchmarks") == {"of_tiny": 5, "of_part": 5}


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_compiled_file_beside_a_new_benchmark_needs_build_or_share(empty):
    build = "test -f k.so || cc -shared -fPIC k.c -o k.so"  # as make would, of a file that is newer
    empty.write("k.c", "int ms(void) { return 1; }")
    empty.commit()
    empty.write("k.c", "int ms(void) { return 5; }")
    subprocess.run(f"{build}; cp k.so unused.so", shell=True, cwd=empty.folder, check=True)
    reads = "@host\ndef work(state):\n    open('k.so')\n    timed(state, ctypes.CDLL('./k.so').ms() / 1e3)"
    for text in ("ctypes.CDLL('./k.so')\n" + reads, reads):
        empty.write("bench_it.py", "import ctypes\n" + text)
        assert "use k.so, which is new and compiled" in empty.run("main", ".", expect=2).stderr
    assert empty.ratios("main", ".", "--build", build) == {"work": 5}
    assert empty.ratios("main", ".", "--share", "k.so") == {"work": 1}


def test_a_build_makes_anew_what_was_generated_beside_a_new_benchmark(empty):
    empty.write("made.in", "SECS = 1e-3")
    empty.commit()
    for name in ("made.in", "made.py"):
        empty.write(name, "SECS = 5e-3")
    empty.write("bench_it.py", benchmark_of("made"))
    build = "if test made.in -nt made.py; then cp made.in made.py; fi"
    assert empty.ratios("main", ".", "--build", build) == {"of_made": 5}


def test_a_helper_that_was_renamed_and_rewritten_runs_in_the_revisions_version(empty):
    empty.write("kernel.py", "def secs():\n    return 1e-3\nSECS = secs()")
    empty.commit()
    (empty.folder / "kernel.py").unlink()
    empty.write("better.py", "def secs(turns):\n    return sum([0.001] * turns)\nSECS = secs(turns=5)")
    empty.write("bench_it.py", benchmark_of("better"))
    assert empty.ratios("main", "bench_it.py") == {"of_better": 5}


def test_a_copy_of_a_benchmark_that_holds_all_its_code_is_not_compared_with_itself(empty):
    text = "@host\ndef work(state):\n    timed(state, 1e-3)"
    empty.write("bench_it.py", text)
    empty.commit()
    empty.write("bench_copy.py", text.replace("1e-3", "5e-3"))
    assert "use none of the revision's files" in empty.run("main", "bench_copy.py", expect=2).stderr
