"""A plain run's rounds, end to end on host benchmarks."""

import os
import signal

import pytest

from tests.support.records import validate
from tests.support.running import names, until


@pytest.mark.parametrize("words", [[], ["--in-process"], ["--isolate"]])
def test_each_round_sets_up_again_and_all_are_pooled(project, words):
    project.write("""
        @host(axes={"n": [1, 2]})
        def sweep(state, n):
            log(n, os.getpid())
            state.run(nothing)
    """)
    project.run(".", *words)
    record = project.record()
    validate(record)
    pids = [[pid for n, pid in project.log() if n == own] for own in "12"]
    for entry, ran_in in zip(record["specializations"], pids, strict=True):
        assert entry["repeats"]["rounds"] == len(ran_in) > 1
        assert entry["repeats"]["processes"] == len(set(ran_in))
    assert set(pids[0]).isdisjoint(pids[1]) == (words == ["--isolate"])


@pytest.mark.parametrize("words", [["--isolate"], ["--in-process"]])
def test_a_benchmark_that_cannot_run_twice_still_passes(project, words):
    project.write("""
        registered = set()

        @host(axes={"n": [1, 2]})
        def registers(state, n):
            if n in registered:
                raise RuntimeError("registered already")
            registered.add(n)
            state.run(nothing)
    """)
    (note,) = [line for line in project.run(".", *words).stderr.splitlines() if "already" in line]
    assert "failed in round 2" in note and "--repeat" in note
    entries = project.record()["specializations"]
    assert len(entries) == 2 and "failed_round" not in str([entry["warnings"] for entry in entries])


def test_one_that_crashes_in_a_fresh_process_too_gets_a_warning(project):
    project.write("""
        @host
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


def test_an_interrupt_keeps_the_rounds_that_are_finished(project):
    project.write("""
        @host
        def stalls(state):
            log("ran")
            if len(open("log").readlines()) == 2:
                time.sleep(100)
            state.run(nothing)
    """)
    process = project.start(".")
    until(lambda: len(project.log()) == 2)
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode == 130 and names(project.record()) == ["stalls"]
