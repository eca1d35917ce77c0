"""Runs on a healthy cluster."""

import os
import platform
import shutil
import signal

import pytest

import adaptbench as ab
from adaptbench.experiment.saved import open_run
from tests.support.records import validate
from tests.support.running import is_alive, names, until

H100 = {"MODEL": "H100"}


def gpus_of(record):
    return {entry["gpu"]["uuid"] for entry in record["specializations"]}


def test_a_sweep_is_spread_with_rivals_together_and_failures_as_at_home(project, cluster):
    workers = cluster.add_workers({}, {})
    project.write(
        """
        from helpers import COUNT

        @host(axes={"impl": ["a", "b"], "n": range(COUNT)}, baseline={"impl": "a"})
        def spread(state, impl, n):
            log(WORKER, n, os.getpid(), __file__, "distributed" in sys.modules)
            wait_for(2)
            state.run(nothing)

        @host
        def raises(state):
            print("read", open("data/input.txt").read(), os.path.exists("secret.pem"))
            raise ValueError("no")

        @host
        def crashes(state):
            os.abort()
        """,
        "suite/bench_it.py",
    )
    (project.folder / "suite/helpers.py").write_text("COUNT = 4")
    (project.folder / "secret.pem").write_text("key")
    (project.folder / "data").mkdir()
    (project.folder / "data/input.txt").write_text("42")

    done = project.run("suite", "--cluster", cluster.file, "--cluster-files", "data", expect=1)

    record = project.record()
    validate(record)
    assert record["summary"]["complete"] and len(record["specializations"]) == 8
    assert {entry["host_name"] for entry in record["specializations"]} == {platform.node()}
    ran_on, counts, pids, files, in_dask = map(set, zip(*project.log(), strict=True))
    assert ran_on == {str(worker.pid) for worker in workers} and not ran_on & pids and in_dask == {"False"}
    assert len({(worker, n) for worker, n, *_ in project.log()}) == len(counts) == 4
    assert all(file.startswith(str(cluster.folder)) and not os.path.exists(file) for file in files)
    raised, crashed = record["failures"]
    assert (
        f'File "{project.folder}/suite/bench_it.py"' in raised["traceback"] and "SIGABRT" in crashed["error"]
    )
    assert "read 42 False" in done.stderr and "[10/10]" in done.stderr and "speed-up" in done.stdout
    assert not any(map(is_alive, pids))


def test_each_gpu_is_used_once_by_the_worker_that_lists_it_first(project, cluster):
    first, second = cluster.add_workers(*(H100 | {"CUDA_VISIBLE_DEVICES": seen} for seen in ("0,1,2", "1,0")))
    project.write("""
        @ab.benchmark(axes={"n": range(9)})
        def kernel(state, n):
            log(os.environ["CUDA_VISIBLE_DEVICES"], WORKER)
            wait_for(3)

        @host
        def on_host(state): pass
    """)
    assert "with 3 GPUs" in project.run(".").stderr
    record = project.record()
    validate(record)
    assert {(gpu, int(pid)) for gpu, pid in project.log()} == {
        ("0", first.pid),
        ("1", second.pid),
        ("2", first.pid),
    }
    assert gpus_of(record | {"specializations": record["specializations"][:9]}) == {"GPU-a", "GPU-b", "GPU-c"}
    assert len(record["context"]["gpus"]) == 3 and names(record)[-1] == "on_host"
    assert all(entry["repeats"]["processes"] >= 3 for entry in record["specializations"][:9])


def test_unlike_models_are_mixed_only_on_request(project, cluster):
    cluster.add_workers(
        H100 | {"CUDA_VISIBLE_DEVICES": "0"},
        {"MODEL": "A100", "CUDA_VISIBLE_DEVICES": "2", "DRIVER": "590.2"},
    )
    project.write("""
        @ab.benchmark(axes={"n": range(4)})
        def kernel(state, n):
            log(os.environ["CUDA_VISIBLE_DEVICES"])
            wait_for(2)
    """)
    assert "the driver is 5" in project.run(".", "--repeat", "1", "--cluster-mixed").stderr
    assert sorted(gpu["name"] for gpu in project.record()["context"]["gpus"]) == ["A100", "H100"]
    assert gpus_of(project.record()) == {"GPU-a", "GPU-c"}
    (project.folder / "log").write_text("both have\nbegun")
    said = project.run(".", "--repeat", "1").stderr
    assert "The H100 of" in said and "--cluster-mixed" in said and gpus_of(project.record()) == {"GPU-c"}


def test_two_runs_take_turns_on_a_gpu(project, cluster):
    cluster.add_workers(*[H100 | {"CUDA_VISIBLE_DEVICES": "0"}] * 2)
    project.write("""
        @ab.benchmark(axes={"n": range(3)})
        def kernel(state, n):
            log("in")
            hold()
            log("out")
    """)
    with project.start(".", "--repeat", "1", "--json-out", "first.json") as first:
        until(project.log)
        with project.start(".", "--repeat", "1") as second:
            until(lambda: "is waiting for another run" in second.said())
            (project.folder / "log.go").touch()
            assert (first.wait(120), second.wait(120)) == (0, 0)
    assert project.log() == [["in"], ["out"]] * 6


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_submitter_leaves_nothing_running_and_resumes(project, cluster, number):
    cluster.add_workers({})
    project.write("""
        @host(axes={"n": range(2), "impl": ["a", "b"]}, baseline={"impl": "a"})
        def pair(state, n, impl):
            log(os.getpid(), n, impl)
            if (n, impl) == (1, "b"):
                hold()
            state.run(nothing)
    """)
    with project.start(".", "--repeat", "1") as run:
        until(lambda: len(project.log()) == 4 and len(project.record()["specializations"]) == 2)
        os.killpg(run.pid, number)
        said = run.communicate(timeout=60)[1]
    until(lambda: not is_alive(project.log()[0][0]))
    assert not project.record()["summary"]["complete"]
    if number == signal.SIGINT:
        assert run.returncode == 130 and "Interrupted after 3 of 4" in said

    (project.folder / "log.go").touch()
    assert "2 of 4 are finished" in project.run(".", "--repeat", "1", "--resume").stderr
    assert [words[1:] for words in project.log()[4:]] == [["1", "a"], ["1", "b"]]  # The rivals stay together.
    assert project.record()["summary"]["complete"] and len(names(project.record())) == 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_each_finished_round_reaches_the_submitters_journal(project, cluster, number):
    """The next process never gets past its imports, so nothing follows the round that could take it along."""
    cluster.add_workers({})
    project.write("""
        @host
        def slow_to_start(state):
            log("measured")
            state.run(nothing)

        if os.path.exists(os.environ["LOG"]):
            log("importing")
            time.sleep(200)
    """)
    journal = project.folder / "results.json.journal"
    with project.start(".", "--repeat", "2") as run:
        until(lambda: ["importing"] in project.log() and journal.read_bytes().endswith(b"\n"))
        os.killpg(run.pid, number)
        run.wait(60)
    saved = open_run(str(project.folder / "results.json"))
    (result,) = saved
    assert not saved.complete and result.record["host_name"] == platform.node()
    assert "unfinished" in [warning["code"] for warning in result.record["warnings"]]


def test_a_run_resumes_on_other_gpus_of_its_model(project, cluster):
    cluster.add_workers(H100 | {"CUDA_VISIBLE_DEVICES": "0"})
    project.write("""
        @ab.benchmark(axes={"n": range(2)})
        def kernel(state, n):
            assert n == 0 or os.environ["CUDA_VISIBLE_DEVICES"] == "1"
    """)
    project.run(".", "--repeat", "1", expect=1)
    project.leave_unfinished()
    cluster.remove_workers()
    cluster.add_workers(H100 | {"CUDA_VISIBLE_DEVICES": "1", "DRIVER": "590.2"})
    assert "the driver was 580.1" in project.run(".", "--repeat", "1", "--resume").stderr
    record = project.record()
    assert [gpu["uuid"] for gpu in record["context"]["gpus"]] == ["GPU-a", "GPU-b"]
    assert [entry["gpu"]["uuid"] for entry in record["specializations"]] == ["GPU-a", "GPU-b"]


def test_a_search_races_each_shape_on_one_worker_and_outlives_another(project, cluster):
    cluster.add_workers({}, {"DOOMED": "1"}, {})
    project.write("""
        @ab.benchmark(device="cpu", cases=[dict(m=1), dict(m=2), dict(m=3)], axes={"k": [1, 2, 3, 4]})
        def work(state, m, k):
            log(WORKER)
            wait_for(3)
            if k == 3 and "DOOMED" in os.environ:
                os.kill(WORKER, signal.SIGKILL)
                hold()
            assert k != 4
            state.record(worker=WORKER)
            state.run(lambda: sum(range(100 if k == m else 20_000)))
    """)
    assert "was lost" in project.run(".", command="tune").stderr
    run = ab.load(project.folder / "results.json")
    assert [search.best for search in ab.Tuning.from_run(run)] == [{"k": 1}, {"k": 2}, {"k": 3}]
    assert len({(result.meta["m"], result.record["recorded"]["worker"]) for result in run}) == 3
    assert (len(run), len(run.failures)) == (9, 3)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_cpp_is_built_on_the_worker_with_its_headers(project, cluster):
    pytest.importorskip("nvidia.cu13")
    cluster.add_workers({})
    headers = project.folder.parent / "headers"
    headers.mkdir()
    (headers / "count").write_text("constexpr int kCount = 7;")
    (project.folder / "bench_it.cu").write_text("""
        #include <adaptbench.hpp>
        #include <count>
        void add(adaptbench::State& state) {
            volatile int n = 0;
            state.set_items(kCount);
            state.run([&] { n = n + 1; });
        }
        ADAPTBENCH(add).device("cpu");
    """)
    project.run(".", "--include-dir", headers, "--launches", "3")
    record = project.record()
    assert [(entry["items"], entry["settings"]) for entry in record["specializations"]] == [(7, {})]
    assert str(cluster.folder) not in str(record)


def test_an_edit_stops_a_resume_wherever_the_code_and_the_workers_folders_are(project, cluster, tmp_path):
    files = ["bench_it.py", "near.py", "../installed/far.py"]
    (tmp_path / "installed").mkdir()
    for name in files[1:]:
        (project.folder / name).write_text(f"# {name}\n")
    project.write("""
        @host(axes={"n": range(2)})
        def sweep(state, n):
            import near, far
            assert n == 0 or os.path.exists(LOG + ".go")
            state.run(nothing)
    """)
    path = {"PYTHONPATH": f"{project.env['PYTHONPATH']}:{tmp_path / 'installed'}"}
    cluster.add_workers(path)
    project.run(".", "--repeat", "1", expect=1)
    assert project.record()["context"]["environment"]["sources"].keys() >= set(files)
    project.leave_unfinished()

    cluster.remove_workers()
    (cluster.folder / ".deep/er").mkdir(parents=True)
    cluster.add_workers(path | {"DASK_TEMPORARY_DIRECTORY": str(cluster.folder / ".deep/er")})
    texts = {project.folder / name: (project.folder / name).read_text() for name in files}
    for file, text in texts.items():
        file.write_text(f"{text}# an edit\n")
    said = project.run(".", "--repeat", "1", "--resume", expect=2).stderr
    assert f": {'; '.join(sorted(files))} changed since" in said

    for file, text in texts.items():
        file.write_text(text)
    (project.folder / "log.go").touch()
    project.run(".", "--repeat", "1", "--resume")
    sources = project.record()["context"]["environment"]["sources"]
    assert sources.keys() >= set(files) and all(sources.values())
