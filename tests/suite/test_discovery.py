import copy
import sys
from pathlib import Path

import pytest

from adaptbench import NoGpuError, UsageError
from tests.support.suites import call, inventory


def declaring(name, body="pass"):
    return f"@ab.benchmark\ndef {name}(state):\n    {body}\n"


def names(*paths):
    return [case.name for case in inventory(paths).cases]


def called(*paths):
    return list(map(call, inventory(paths).cases))


def test_a_folder_gives_its_bench_files_in_order_and_each_once(project):
    for file in ("bench_b", "bench_a", "deep/bench_c", "other", ".hidden/bench_d", "env/bench_e"):
        project.write(f"suite/{file}.py", declaring(file.split("/")[-1]))
    (project.folder / "suite/env/pyvenv.cfg").touch()
    project.write("suite/bench_helpers.py")
    assert names("suite", "suite/other.py", "suite/../suite/bench_a.py") == [
        "bench_a",
        "bench_b",
        "bench_c",
        "other",
    ]


def test_folders_keep_their_own_namesakes_even_for_late_imports(project):
    for side in "ab":
        project.write(f"{side}/helper.py", f"SIDE = {side!r}")
        late = "import helper, pickle; return SIDE, helper.SIDE, pickle.loads(pickle.dumps(Own)) is Own"
        project.write(
            f"{side}/bench_x.py", "from helper import SIDE\nclass Own: pass\n" + declaring(side, late)
        )
    assert called("a", "b") == [("a", "a", True), ("b", "b", True)]


def test_a_file_that_another_imports_is_neither_doubled_nor_dragged_in(project):
    project.write("bench_a.py", "from bench_b import SIZE\n" + declaring("a"))
    project.write("bench_b.py", "SIZE = 1\n" + declaring("b"))
    assert names("bench_a.py") == ["a"]
    assert names(".") == ["a", "b"]


def test_factories_and_imported_benchmarks_belong_to_the_file_that_uses_them(project):
    project.write(
        "shared.py", "def make(name): ab.benchmark(name=name)(lambda state: 0)\n" + declaring("lent")
    )
    project.write("bench_a.py", "from shared import make, lent\nfor name in 'xy': make(name)")
    assert names("bench_a.py") == ["x", "y", "lent"]


def test_a_file_in_a_package_can_import_relatively(project):
    project.write("kit/__init__.py")
    project.write("kit/sizes.py", "N = 5")
    project.write("kit/bench_a.py", "from .sizes import N\n" + declaring("a", "return N, __name__"))
    assert called("kit") == [(5, "kit.bench_a")]


@pytest.mark.parametrize("module", ["copy", "colorsys"])
def test_a_file_named_after_a_module_does_not_replace_it(project, module):
    project.write(f"sub/{module}.py", f"import {module} as real\n" + declaring("a", "return real.__file__"))
    [file] = called(f"sub/{module}.py")
    assert Path(file).parent == Path(copy.__file__).parent
    assert sys.modules["copy"] is copy


def test_source_is_there_for_inspect_whatever_the_file_is_called_or_saved_as(project):
    source = "import adaptbench as ab, inspect\n" + declaring("a", "return inspect.getsource(a) + 'µ'")
    Path("my bench-1.2.py").write_bytes(b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode())
    [text] = called("my bench-1.2.py")
    assert text.startswith("@ab.benchmark\n") and text.endswith("µ")


def test_duplicate_names_give_both_places(project):
    project.write("bench_a.py", declaring("copy") * 2)
    with pytest.raises(UsageError, match=r"called copy, at .*bench_a.py:2 and .*bench_a.py:5"):
        names("bench_a.py")
    project.write("bench_b.py", declaring("copy"))
    project.write("bench_c.py", declaring("copy"))
    with pytest.raises(UsageError, match=r"bench_b.py:2 and .*bench_c.py:2"):
        names("bench_b.py", "bench_c.py")


@pytest.mark.parametrize(
    ("source", "parts"),
    [
        ("def broken(:\n", ['bench_a.py", line 2', "def broken(:", "SyntaxError"]),
        ("x = 1\nimport not_installed\n", ['bench_a.py", line 3', "No module named 'not_installed'"]),
        ("import sys\nsys.exit(0)\n", ["bench_a.py:3", "exits while it is imported"]),
        (
            "@ab.benchmark(axes={'n': []})\ndef a(state, n): pass",
            ["bench_a.py:2: Benchmark a: The axis n is"],
        ),
        ("x = '\0'", ["Cannot import bench_a.py", "null bytes"]),
        ("x = 1", ["bench_a.py has no benchmarks"]),
    ],
)
def test_a_broken_file_shows_the_users_line_and_none_of_ours(project, source, parts):
    project.write("bench_a.py", source)
    with pytest.raises(UsageError) as caught:
        names("bench_a.py")
    for part in parts:
        assert part in str(caught.value)
    assert "importing.py" not in str(caught.value) and "importlib" not in str(caught.value)


def test_a_missing_gpu_at_import_stays_that_error(project):
    project.write("bench_a.py", "raise ab.NoGpuError('No driver.')")
    with pytest.raises(NoGpuError, match=r"bench_a.py:2: No driver"):
        names("bench_a.py")


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("bench_cpy.py", "no such file or folder. Did you mean bench_copy.py"),
        ("empty", r"has no bench_\*.py"),
        ("results.json", "not a Python file"),
        ("x" * 300, "Cannot read"),
    ],
)
def test_paths_are_checked_before_any_is_imported(project, path, message):
    project.write("bench_copy.py", "raise RuntimeError")
    Path("empty").mkdir()
    Path("results.json").touch()
    with pytest.raises(UsageError, match=message):
        names("bench_copy.py", path)


def test_a_benchmark_that_another_file_imports_is_measured_with_its_own_file(project):
    project.write("bench_a.py", "from bench_b import b\n" + declaring("a"))
    project.write("bench_b.py", declaring("b"))
    cases = inventory(["."]).cases
    assert [(case.name, case.source.path.name) for case in cases] == [
        ("a", "bench_a.py"),
        ("b", "bench_b.py"),
    ]
