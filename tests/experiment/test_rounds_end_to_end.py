"""A plain run's rounds, end to end on host benchmarks."""

import pytest

from tests.support.records import validate
from tests.support.running import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize("words", [[], ["--in-process"], ["--isolate"]])
def test_each_round_sets_up_again_and_all_are_pooled(project, words):
    project.write("""
        @host(axes={"n": [1, 2]}, noise_tolerance_percent=24, noise_timeout_secs=2)
        def sweep(state, n):
            log(n, os.getpid())
            state.run(nothing)
    """)
    project.run(".", *words)
    record = project.record()
    validate(record)
    pids = [[pid for n, pid in project.log() if n == own] for own in "12"]
    for entry, ran_in in zip(record["specializations"], pids, strict=True):
        assert 1 < entry["repeats"]["rounds"] <= len(ran_in)  # Those on a slowed core do not count.
        assert (len(set(ran_in)) == 1) == (words == ["--in-process"])
    assert set(pids[0]).isdisjoint(pids[1]) == (words == ["--isolate"])


def test_one_that_crashes_in_a_fresh_process_too_gets_a_warning(project):
    project.write("""
        @host(noise_tolerance_percent=24)
        def flaky(state):
            if os.path.exists("log"):
                os.abort()
            log("ran")
            state.run(nothing)
    """)
    project.run(".")
    validate(project.record())
    warning = project.record()["specializations"][0]["warnings"][-1]
    assert warning["code"] == "failed_round" and "SIGABRT" in warning["message"]
