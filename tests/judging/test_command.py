"""`adaptbench judge`, end to end on the host."""

import json
import shutil
from importlib.util import find_spec

import pytest

import adaptbench as ab
from benchmarks.judging import problems
from benchmarks.judging.candidates import HONEST, WRONG
from tests.support import records
from tests.support.running import ROOT

pytestmark = pytest.mark.skipif(find_spec("torch") is None, reason="needs PyTorch")
QUICK = ("--device", "cpu", "--repeat", "1")


def statuses(table):
    return dict(line.split()[:2] for line in table.split("\n\n")[0].splitlines()[2:])


def test_the_example_is_judged_and_its_run_is_an_ordinary_one(project):
    shutil.copytree(ROOT / "benchmarks/examples/judging", project.folder, dirs_exist_ok=True)

    table = project.run("problem.py", "candidates", *QUICK, command="judge").stdout

    wanted = {"sums_first": "ok", "einsum": "ok", "reference": "ok", "cached": "wrong", "no_relu": "wrong"}
    assert statuses(table) == wanted == statuses(project.run("results.json", command="show").stdout)
    records.validate(project.record())
    assert ab.load(project.folder / "results.json").speedup("problem, candidate: sums_first") > 0
    project.run("results.json", "-o", "report.html", command="report")

    project.leave_unfinished()
    resumed = project.run("problem.py", "candidates", *QUICK, "--resume", command="judge")
    assert statuses(resumed.stdout) == wanted and "einsum" not in resumed.stderr


def test_with_no_right_candidate_it_exits_1_and_trace_lines_say_why(project):
    path = problems.write(project.folder, "norm", "cpu")
    wrong = next(candidate for candidate in WRONG if candidate.name == "first_rows").write(project.folder)

    assert "At batch=3: " in project.run(path, wrong, *QUICK, command="judge", expect=1).stdout

    line = json.loads(project.run("results.json", "--format", "flashinfer", command="export").stdout)
    assert (line["solution"], line["workload"]["uuid"]) == ("norm_solution", "w3")
    assert line["evaluation"]["status"] == "INCORRECT_NUMERICAL" and "seed" in line["evaluation"]["log"]


@pytest.mark.parametrize(
    ("result", "said"),
    [
        ("x @ x", "its reference fails"),
        ("x + __import__('secrets').randbits(20)", "does not pass as its own candidate"),
    ],
)
def test_a_broken_problem_is_an_error_and_no_candidate_is_built(project, result, said):
    problems.kernelbench(project.folder / "problem.py", "pass", "x", result, "torch.rand(ROWS, WIDTH)")
    (project.folder / "candidate.py").write_text("open('log', 'w').write('built')\n" + HONEST[0].text)

    error = project.run("problem.py", "candidate.py", *QUICK, command="judge", expect=2).stderr

    assert said in error and "--resume" not in error and not project.log()
