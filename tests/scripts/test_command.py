"""adaptbench script, and a diff of one."""

import json

import pytest

import adaptbench as ab
from adaptbench.sources.scripts import is_script
from tests.support import records
from tests.support.repositories import Repository

START = "import sys\nfrom card import work\nfrom triton.testing import Benchmark, Mark, do_bench\n"
REPORT = """
def measure(n, provider, dtype):
    return round(do_bench(lambda: work(n * 1e-5 * len(provider))), 2)

bench = Benchmark(x_names=["n"], x_vals=[1, 2], line_arg="provider", line_vals=["a", "bb"], plot_name="add")
bench.args = {"dtype": "half"}
Mark(measure)._run(bench)
print(sys.argv[1:], __name__, __file__.endswith("/script.py"))
"""
LOOPS = """
import dataclasses, time
from types import SimpleNamespace
from triton.runtime.autotuner import Autotuner

@dataclasses.dataclass
class Options:
    mode: str
    began: float

def timed(fn):
    return do_bench(fn)

def compare(size, options):
    ours = timed(lambda: work(2e-5))
    theirs = timed(lambda: work(3e-5))

for size in (8, 16):
    compare(size, Options("forward", time.time()))
for _ in range(2):
    do_bench(lambda: work(1e-7))
tuner = Autotuner(SimpleNamespace(run=work), len, lambda *_, **__: 0)
tuner._bench(1e-5, config=SimpleNamespace(pre_hook=None))
"""


@pytest.fixture
def script(project, tools):
    project.env["PYTHONPATH"] += f":{tools}"

    def run(text, *ours, theirs=(), **options):
        (project.folder / "script.py").write_text(START + text)
        return project.run(*ours, "script.py", *theirs, command="script", **options)

    return run


def test_a_report_keeps_its_output_and_its_points_become_axes(script, project):
    done = script(REPORT, "--repeat", 2, theirs=["--repeat", "x"])

    table = "1 a 0.01\n1 bb 0.02\n2 a 0.02\n2 bb 0.04\n['--repeat', 'x'] __main__ True\n"
    assert done.stdout == 2 * table
    records.validate(project.record())
    result = ab.load(project.folder / "results.json")["add, dtype: half, n: 2, provider: bb"]
    assert result.seconds == pytest.approx(40e-6, rel=0.05) and result.record["repeats"]["processes"] == 2
    assert result.record["kernels"][0]["name"] == "work" and result.record["loop_secs"]
    assert "script.py" in project.record()["context"]["environment"]["sources"]


def test_other_calls_are_named_by_their_variables_wherever_their_lines_are(script):
    done = [script(moved + LOOPS, "--json-out", "-") for moved in ("", "\nprint('mine')\n")]

    first, second = ([entry["name"] for entry in json.loads(each.stdout)["specializations"]] for each in done)
    assert (
        first
        == second
        == [
            *(
                f"compare, call: {who}, mode: forward, size: {n}"
                for n in (8, 16)
                for who in ("ours", "theirs")
            ),
            "script, call: work(1e-07)",
            "script, call: work(1e-07), call number: 2",
        ]
    )
    assert "mine" in done[1].stderr and "In 2 calls the host takes longer than the GPU" in done[0].stderr


@pytest.mark.parametrize(
    ("end", "code", "said"),
    [
        ("sys.exit(7)", 7, ""),
        ("import os; os.abort()", 134, ""),
        ("def broken():\n    do_bench(lambda: 1 / 0)\nbroken()", 1, "ZeroDivisionError"),
    ],
)
def test_what_was_measured_survives_the_scripts_end(script, project, end, code, said):
    assert said in script(f"do_bench(lambda: work(2e-5))\n{end}", expect=code).stderr

    record = project.record()
    assert (len(record["specializations"]), record["summary"]["complete"]) == (1, False)
    assert [failure["name"] for failure in record["failures"]] == ["broken"] * bool(said)


def test_a_failure_that_the_script_has_caught_is_told(script):
    said = script("try:\n    do_bench(lambda: 1 / 0)\nexcept Exception: pass").stderr

    assert "failed: script" in said and "ZeroDivisionError" in said and "show results.json" in said


def test_the_scripts_own_results_file_stays(script, project):
    for _ in range(2):
        script("do_bench(lambda: work(2e-5))\nopen('results.json', 'w').write('[1]')")

    assert project.record() == [1] and len(project.record("adaptbench-results.json")["specializations"]) == 1


def names(done):
    return [entry["name"] for entry in json.loads(done.stdout)["specializations"]]


def test_a_name_has_no_secret_and_nothing_that_another_run_would_change(script):
    text = """
import os
class Odd:
    def __getattr__(self, name):
        raise KeyError(name)
def sweep(sizes, rows, given, api_key, variables, odd, model):
    for n in sizes:
        rows[f"n{n}"] = round(do_bench(lambda: work(2e-5)), 4)
sweep([1, 2], {}, sys.argv[2], "k3y", dict(os.environ), Odd(), "org/llama")
def login(password):
    do_bench(lambda: work(2e-5))
login("hunter2"), login("hunter3")
"""
    done = script(text, "--json-out", "-", theirs=["--token", "Zx81kkQ0aa77bbcc"])

    assert names(done)[:2] == [f"sweep, model: org/llama, n: {n}" for n in (1, 2)]
    assert not any(secret in done.stdout for secret in ("Zx81", "k3y", "hunter"))


def test_a_drivers_arguments_and_a_closure_count_only_where_they_tell_calls_apart(script):
    text = """
def point(n):
    modes = ["forward", "backward"]
    while modes and (mode := modes.pop()):
        do_bench(lambda: work(1e-5 * len(mode)))
def drive(dtype, label):
    for n in (8,):
        point(n)
for _ in range(2):
    drive(["half", "float"][_], "size")
"""
    assert names(script(text, "--json-out", "-")) == [
        f"point, dtype: {dtype}, mode: {mode}, n: 8"
        for dtype in ("half", "float")
        for mode in ("backward", "forward")
    ]


@pytest.mark.parametrize(
    ("text", "beside", "surely", "maybe"),
    [
        ("# Run: adaptbench script a.py\nfrom triton.testing import *\ndo_bench(f)", "", True, True),
        ("from beside import time_it", "import triton\ntriton.testing.do_bench", True, True),
        ("from beside import copy\nif __name__ == '__main__': 0", "import adaptbench as ab", False, False),
        ("from installed import main\nif __name__ == '__main__': 0", "", False, True),
        ("from lib import bench\n@bench\ndef copy(state): do_bench", "", False, False),
        ("# do_bench", "", False, False),
    ],
)
def test_a_script_is_told_by_its_code_and_the_modules_beside_it(tmp_path, text, beside, surely, maybe):
    (file := tmp_path / "a.py").write_text(text)
    (tmp_path / "beside.py").write_text(beside)

    assert (is_script(file, surely=True), is_script(file)) == (surely, maybe)


def test_one_with_no_known_timer_is_told_so_and_run_points_here(script, project):
    assert "bench_gpu_time" in script("", expect=2).stderr and not (project.folder / "results.json").exists()
    assert "use adaptbench script script.py" in project.run("script.py", expect=2).stderr


def test_a_diff_runs_each_sides_own_code(tmp_path, tools):
    repo = Repository(tmp_path)
    repo.add_to_path(tools)
    timing = "import kernel\nfor n in map(int, sys.argv[2:]):\n    do_bench(lambda: work(n * kernel.SECS))"
    repo.write("script.py", START + timing)
    repo.write("kernel.py", "SECS = 1e-4")
    repo.commit()
    repo.write("kernel.py", "SECS = 5e-4")

    found = repo.compare("main", "script.py", "--sizes", 1, 2, expect=1)

    assert found["verdicts"] == {"script, n: 1": "slower", "script, n: 2": "slower"}
    assert list(found["ratios"].values()) == pytest.approx([5, 5], rel=0.02)
