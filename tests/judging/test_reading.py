"""Problems as they are read, before any of their code runs."""

import json
import re

import pytest

from adaptbench.errors import UsageError
from adaptbench.settings import resolve
from adaptbench.sources.judging.own_kernels import own_percent
from adaptbench.sources.judging.plan import Plan
from adaptbench.sources.problems import read_problem
from adaptbench.sources.problems.axes import Axis
from adaptbench.sources.problems.axes import resolve as sizes_of
from adaptbench.sources.problems.problem import Stated, lay_out
from benchmarks.judging import problems


def seen(path):
    problem = read_problem(path)
    return problem.format, problem.name, [(w.label, w.is_timed, w.tolerance) for w in problem.workloads]


SEEN = {
    "gate": ("kernelbench", "gate", [("", True, None)]),
    "norm": ("trace", "norm", [(f"batch={n}", True, Stated(0.02, 0.01, 0.99, 0.5)) for n in (1, 3)]),
    "gemm": ("trace", "gemm", [("M=32", True, None)]),
    "add": (
        "gpumode",
        "add",
        [
            ("size=65536 halved=False", True, None),
            ("size=1001 halved=False", False, None),
            ("size=64 halved=True", False, None),
        ],
    ),
}


@pytest.mark.parametrize("name", SEEN)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_format_reads_the_same_however_its_files_were_saved(tmp_path, name, encoding):
    path = problems.write(tmp_path, name, "cpu")
    for file in (file for suffix in ("json", "jsonl", "yml") for file in tmp_path.rglob(f"*.{suffix}")):
        file.write_bytes((file.read_text() + "\n\n").replace("\n", "\r\n").encode(encoding))

    assert seen(path) == SEEN[name]


@pytest.mark.parametrize(
    ("name", "file", "old", "new", "said"),
    [
        ("norm", "norm/definition.json", '"reference"', '"other"', "missing required field `reference`"),
        ("norm", "norm/definition.json", "batch * 64 // 2", "__import__('os')", "no number, known axis or"),
        ("norm", "norm/definition.json", "batch * 64 // 2", "9 ** 9 ** 9", "The axis tokens"),
        ("norm", "norm/definition.json", "batch * 64 // 2", "batch / 2", "0.5 is no whole number"),
        ("norm", "norm/workload.jsonl", '"batch": 3', '"batch": -3', "line 2 of .*tokens needs a size"),
        ("norm", "norm/workload.jsonl", '"batch": 3', '"batch": "three"', "line 2 of .*Expected `int`"),
        (
            "norm",
            "norm/workload.jsonl",
            '"random"',
            '"safetensors", "path": "blob/x"',
            "blob/x is in no folder",
        ),
        (
            "gemm",
            "definitions/gemm/gemm.json",
            '"name": "gemm"',
            '"name": "other"',
            "no workload.jsonl beside it",
        ),
        (
            "gemm",
            "definitions/gemm/gemm.json",
            '"op_type": "gemm"',
            '"op_type": "sampling"',
            "random samples",
        ),
        ("add", "add/task.yml", 'lang: "py"', "multi_gpu: true", "for one GPU"),
        ("add", "add/task.yml", "tests:", "tests: [", "Cannot read .*task.yml"),
        ("add", "add/task.yml", "../shared_utils.py", "gone.py", "gone.py: No such file"),
    ],
)
def test_a_problem_that_cannot_be_read_is_refused_with_the_cause(tmp_path, name, file, old, new, said):
    path = problems.write(tmp_path, name, "cpu")
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))

    with pytest.raises(UsageError, match=re.compile(said, re.DOTALL)):
        read_problem(path)


def test_an_expression_may_use_the_ones_before_it():
    axes = {
        "a": Axis("const", 6),
        "b": Axis("expr", None, "-(n - 2 ** 3) * a / 2"),
        "c": Axis("expr", None, "b % 5"),
    }

    assert sizes_of(axes, {"n": 2}) == {"a": 6, "n": 2, "b": 18, "c": 3}


def test_a_solutions_source_cannot_be_written_outside_its_folder(tmp_path):
    with pytest.raises(UsageError, match="leads out of its folder"):
        lay_out(tmp_path / "build", {"../outside.py": b""})
    assert not list(tmp_path.iterdir())


def test_a_folder_gives_its_candidates_and_not_the_problem_or_other_problems_solutions(tmp_path):
    path = problems.write(tmp_path, "norm", "cpu")
    files = {
        "mine.py": "",
        "_helper.py": "",
        "reference.py": "",
        "results.json": json.dumps({"context": {}}),
        "a/fast.json": json.dumps({"spec": {}, "definition": "norm"}),
        "b/fast.json": "{cut short",
        "b/else.json": json.dumps({"spec": {}, "definition": "gemm"}),
        ".adaptbench/history/results.json": "",
    }
    lay_out(path, {name: text.encode() for name, text in files.items()})
    plan = Plan(path, "cpu", resolve({"filter": "=3"}))

    assert list(plan.candidates([path, path / "reference.py"])) == [
        "a/fast",
        "b/fast",
        "mine",
        "reference (2)",
    ]
    assert [case.name for case in plan.cases({"x": None})] == ["norm, candidate: x, workload: batch=3"]


def test_own_kernels_are_those_that_the_candidate_or_a_source_beside_it_names(tmp_path):
    (tmp_path / "tiles.cu").write_text("__global__ void tile_sum(float*) {}")
    (tmp_path / "unused.cu").write_text("__global__ void nvjet_tst_64x8() {}")
    (file := tmp_path / "mine.py").write_text("def scale(): ...\nload('tiles.cu')  # no reduce_kernel")
    times = {
        "scale": 1,
        "void tile_sum<64>(float*)": 2,
        "void at::native::reduce_kernel<512>(int)": 3,
        "nvjet_tst_64x8": 3,
        "[memset]": 1,
    }

    assert own_percent([{"name": name, "time_secs": secs} for name, secs in times.items()], file) == 30
    assert own_percent(None, file) is None
