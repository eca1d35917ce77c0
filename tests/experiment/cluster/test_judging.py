from importlib.util import find_spec

import pytest

from benchmarks.judging import problems
from benchmarks.judging.candidates import HONEST
from tests.support.running import names


@pytest.mark.skipif(find_spec("torch") is None, reason="needs PyTorch")
def test_a_problem_and_its_candidates_travel_to_a_worker(project, cluster):
    cluster.add_workers({})
    problems.write(project.folder, "norm", "cpu")
    next(candidate for candidate in HONEST if candidate.name == "fills").write(project.folder)

    project.run("norm", "fills.json", "--device", "cpu", "--repeat", "1", "--filter", "=1", command="judge")

    record = project.record()
    assert names(record) == [f"norm, candidate: {name}, workload: batch=1" for name in ("reference", "fills")]
    assert record["specializations"][1]["host_name"] and record["context"]["problem"]["name"] == "norm"
