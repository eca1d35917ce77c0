"""Workers and schedulers that are killed in the middle of a run, and workers that come late."""

import os
import signal
from collections import Counter

import pytest

from tests.support.records import validate
from tests.support.running import is_alive, names, until


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_lost_workers_share_goes_whole_to_one_that_joins_late(project, cluster, number):
    (first,) = cluster.add_workers({"FIRST": "1"})
    project.write("""
        @host(axes={"n": range(3), "impl": ["a", "b"]}, baseline={"impl": "a"})
        def pair(state, n, impl):
            log(os.getpid(), n, impl)
            if (n, impl) == (1, "b") and "FIRST" in os.environ:
                hold()
            state.set_items(WORKER)
            state.run(nothing)
    """)
    with project.start(".", "--repeat", "1") as run:
        until(lambda: len(project.log()) == 4)
        os.kill(int(project.log()[0][0]), number)  # as a batch system signals a whole job
        first.send_signal(number)
        (second,) = cluster.add_workers({})
        said = run.communicate(timeout=120)[1]

    assert run.returncode == 0 and "was lost" in said and said.count("/6] ") == 6, said
    record = project.record()
    validate(record)
    assert [entry["items"] for entry in record["specializations"]] == [first.pid] * 2 + [second.pid] * 4


def test_what_a_worker_gives_up_half_measured_is_measured_in_full_by_another(project, cluster):
    cluster.add_workers({"FIRST": "1"})
    project.write("""
        @host
        def twice(state):
            log("measured")
            state.run(nothing)

        if "FIRST" in os.environ and os.path.exists(os.environ["LOG"]):
            raise ImportError("not a second time")
    """)
    with project.start(".", "--repeat", "2") as run:
        until(lambda: "Leaving out the worker" in run.said() or run.poll() is not None)
        cluster.add_workers({})
        assert run.wait(120) == 0 and "not a second time" in run.said(), run.said()
    record = project.record()
    assert record["summary"]["complete"] and record["specializations"][0]["repeats"]["processes"] == 2


def test_what_kills_two_workers_fails_and_the_rest_go_on(project, cluster):
    project.write("""
        @host(axes={"n": range(3), "impl": ["a", "b"]}, baseline={"impl": "a"})
        def pair(state, n, impl):
            log(os.getpid(), n, impl, *map(os.environ.get, ["PYTHONHASHSEED", "MKL_NUM_THREADS"]))
            if (n, impl) == (0, "b"):
                os.kill(WORKER, signal.SIGKILL)
                hold()
            state.run(nothing)
    """)
    with project.start(".", "--repeat", "1", "--cluster-wait-secs", "120") as run:
        for _ in range(2):
            cluster.add_workers({})[0].wait(120)
        cluster.add_workers({}, kind="nanny")
        assert run.wait(120) == 1, run.said()

    record = project.record()
    assert record["summary"]["complete"] and len(names(record)) == 5
    (failure,) = record["failures"]
    assert failure["name"] == "pair, impl: b, n: 0" and "Two Dask workers were lost" in failure["error"]
    assert Counter(n + impl for _, n, impl, *_ in project.log())["0b"] == 2
    assert {tuple(words[3:]) for words in project.log()} == {("None", "None")}  # the nanny's own variables
    until(lambda: not any(is_alive(words[0]) for words in project.log()))


@pytest.mark.parametrize("lost", ["scheduler", "worker"])
def test_a_lost_cluster_leaves_a_run_that_resumes(project, cluster, lost):
    (worker,) = cluster.add_workers({})
    project.write("""
        @host(axes={"n": range(3)})
        def sweep(state, n):
            log(os.getpid(), n)
            if n == 1:
                hold()
            state.run(nothing)
    """)
    with project.start(".", "--repeat", "1", "--cluster-wait-secs", "1") as run:
        until(lambda: len(project.log()) == 2 and names(project.record()))
        (cluster.scheduler if lost == "scheduler" else worker).kill()
        said = run.communicate(timeout=60)[1]

    assert run.returncode == 2 and "Traceback" not in said and "Stopped after 1 of 3. Add --resume" in said
    assert {"scheduler": f"scheduler at {cluster.address} was lost", "worker": "no workers left"}[
        lost
    ] in said
    until(lambda: not is_alive(project.log()[0][0]))
    (project.folder / "log.go").touch()
    (project.folder / "pyproject.toml").unlink()
    project.run(".", "--repeat", "1", "--resume")  # on this machine, even
    assert [n for _, n in project.log()] == ["0", "1", "1", "2"] and len(names(project.record())) == 3


def test_imports_that_kill_every_worker_end_the_run(project, cluster):
    cluster.add_workers({}, {}, {})
    project.write("os.kill(int(os.environ['DASK_WORKER_PID']), signal.SIGKILL)\ntime.sleep(60)")
    assert "keep dying as they import" in project.run(".", expect=2).stderr


def test_ctrl_c_does_not_wait_out_a_silent_scheduler(project, cluster):
    cluster.add_workers({})
    project.write("@host\ndef held(state):\n    log('in')\n    hold()")
    waits = "it.ANSWER_SECS, it._LAST_ANSWER_SECS = 3600, 0.5"
    project.env["BEFORE_DASK"] = f"import adaptbench.experiment.cluster.nodes as it; {waits}"
    with project.start(".") as run:
        try:
            until(project.log)
            cluster.scheduler.send_signal(signal.SIGSTOP)
            run.send_signal(signal.SIGINT)
            said = run.communicate(timeout=120)[1]
        finally:
            run.kill()
    assert run.returncode == 130 and "Interrupted after 0 of 1" in said
