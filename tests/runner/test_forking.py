"""Workers are forked from a template where that can work, and start from scratch where it cannot."""

import os
import shutil
import subprocess
import textwrap

import pytest

from adaptbench.workers import client, descendants, template
from adaptbench.workers.limits import Limit
from adaptbench.workers.messages import Request
from tests.support.running import is_alive, names

THREE = """
log("import", os.getpid())

@host(axes={"n": range(3)})
def sweep(state, n):
    log("ran", os.getpid())
    state.run(nothing)
"""


def pids(project, event):
    return [line[1] for line in project.log() if line[0] == event]


def isolated(project, at_import=""):
    """Run three specializations under --isolate, and return the processes that imported and measured."""
    project.write(textwrap.dedent(at_import) + THREE)
    done = project.run(".", "--isolate", "--repeat", "1")
    assert len(names(project.record())) == 3 and "fork" not in done.stderr.lower()
    assert not any(is_alive(pid) for _, pid in project.log())
    return pids(project, "import"), pids(project, "ran")


@pytest.mark.parametrize("at_import", ["", "import numpy; numpy.ones((500, 500)) @ numpy.ones((500, 500))"])
def test_isolate_imports_once_and_gives_each_a_process(project, at_import):
    imported, ran = isolated(project, at_import)
    assert len(imported) == 1 and len({*imported, *ran}) == 4


@pytest.mark.parametrize(
    "at_import",
    [
        "import threading; threading.Thread(target=time.sleep, args=[100], daemon=True).start()",
        "c = ctypes.CDLL(None); c.pthread_create(ctypes.byref(ctypes.c_ulong()), None, c.pause, None)",
        "server = subprocess.Popen(['sleep', '100'])",
        "data = open(__file__)",
        "os.register_at_fork(after_in_child=os.abort)",
    ],
    ids=["thread", "native thread", "child", "open file", "the fork dies"],
)
def test_where_forking_cannot_work_the_importer_measures(project, at_import):
    imported, ran = isolated(project, at_import)
    assert imported == ran and len(set(ran)) == 3


@pytest.mark.parametrize(("flags", "lasting"), [(0x400040, ["pool"]), (0x400044, [])])
def test_a_thread_that_is_on_its_way_out_is_no_obstacle(tmp_path, monkeypatch, flags, lasting):
    (tmp_path / "comm").write_text("pool\n")
    (tmp_path / "stat").write_text(f"7 (pool) R 1 1 1 0 -1 {flags} 0 0")
    monkeypatch.setattr(descendants, "threads", lambda pid: [str(tmp_path)])
    assert template._other_threads() == lasting


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize("initialized", [False, True])
def test_a_loaded_driver_is_no_obstacle_until_it_is_initialized(project, initialized):
    source = """
        static int answer = 3;
        int cuInit(int flags) { return answer = 0; }
        int cuDeviceGetCount(int* count) { return answer; }
        int cuCtxGetCurrent(void** context) { return answer; }
    """
    build = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "driver.so", "-xc", "-"]
    subprocess.run(build, input=source, text=True, cwd=project.folder, check=True)
    imported, _ = isolated(project, "ctypes.CDLL('./driver.so')" + ".cuInit(0)" * initialized)
    assert len(imported) == (3 if initialized else 1)


@pytest.mark.parametrize(("work", "imports"), [("", 1), ("torch.ones(1 << 22).exp()", 3)])
@pytest.mark.skipif(os.cpu_count() < 2, reason="one core needs no pool")
def test_pytorch_is_forked_until_its_pool_has_run(project, work, imports):
    pytest.importorskip("torch")
    project.env["OMP_NUM_THREADS"] = "2"
    imported, _ = isolated(project, f"import torch; {work}")
    assert len(imported) == imports


def test_a_benchmark_file_comes_before_numpy_and_so_can_set_its_variables(project):
    project.write('import sys; log("numpy", int("numpy" in sys.modules))' + THREE)
    project.run(".", "--repeat", "1")
    assert pids(project, "numpy") == ["0"]


def test_the_template_leaves_the_gpu_to_its_workers(fake_gpus):
    fake_gpus.write("""
        @ab.benchmark(axes={"n": range(2)})
        def kernel(state, n):
            log("ran", os.getpid())
    """)
    with open(fake_gpus.folder / "bench_it.py", "a") as file:
        file.write(
            "from adaptbench.backends.cuda import info\n"
            "info.preflight = lambda settings: log('survey', os.getpid())\n"
            "log('import', os.getpid())\n"
        )
    fake_gpus.run(".", "--isolate", "--repeat", "1")
    assert pids(fake_gpus, "survey") == pids(fake_gpus, "ran")[:1] != pids(fake_gpus, "import")
    assert len(pids(fake_gpus, "import")) == 1


def test_a_forked_worker_that_hangs_on_start_gives_way_to_the_template(project, monkeypatch):
    project.write("os.register_at_fork(after_in_child=lambda: time.sleep(100))" + THREE)
    request = Request([project.folder], {}, {}, {}, [])
    worker = client.WorkerClient(request, print, project.env, cwd=project.folder)
    ask = client.Process.ask

    def impatient(self, order, limit, *rest, **named):
        forked = self is worker._worker and worker.why_not_forked is None
        return ask(self, order, Limit(0.1) if forked else limit, *rest, **named)

    monkeypatch.setattr(client.Process, "ask", impatient)
    try:
        assert worker.attempt(worker.load().specializations[0], lambda progress: None).body
    finally:
        worker.close()
    assert "Timed out" in worker.why_not_forked and pids(project, "import") == pids(project, "ran")


def test_a_template_that_is_killed_costs_one_specialization_at_most(project):
    project.write("""
        template = os.getpid()

        @host(axes={"n": range(3)})
        def sweep(state, n):
            if n == 1:
                log("doomed", os.getpid())
                os.kill(template, signal.SIGKILL)
                time.sleep(100)
            state.run(nothing)
    """)
    project.run(".", expect=1)
    assert names(project.record()) == ["sweep, n: 0", "sweep, n: 2"]
    assert not is_alive(pids(project, "doomed")[0])


@pytest.mark.parametrize("library", ["random", "numpy", "torch"])
@pytest.mark.parametrize("seeded", [False, True])
def test_workers_draw_the_same_numbers_only_if_the_imports_seeded_them(project, library, seeded):
    pytest.importorskip(library)
    seed, draw = {
        "random": ("random.seed(1)", "random.random()"),
        "numpy": ("numpy.random.seed(1)", "numpy.random.rand()"),
        "torch": ("torch.manual_seed(1)", "torch.rand(1, dtype=torch.float64).item()"),
    }[library]
    project.write(f"""
        import {library}
        {seed * seeded}
        log("import", 0)

        @host(axes={{"n": range(3)}})
        def sweep(state, n):
            log("drew", {draw})
            state.run(nothing)
    """)
    project.run(".", "--isolate", "--repeat", "1")
    assert len(pids(project, "import")) == 1 and len(set(pids(project, "drew"))) == (1 if seeded else 3)


def test_a_template_that_came_to_measure_loses_nothing_that_was_written(project):
    project.write("""
        importer, kept = os.getpid(), []
        os.register_at_fork(after_in_child=lambda: os._exit(1))

        @host()
        def writes(state):
            kept.append(open("notes", "a"))
            kept[-1].write(str(os.getpid() == importer))
            state.run(nothing)
    """)
    project.run(".", "--repeat", "1")
    assert (project.folder / "notes").read_text() == "True"


def test_each_process_tidies_up_what_it_made_itself(project):
    project.write("""
        import atexit, tempfile

        shared, kept = tempfile.TemporaryDirectory(dir="."), []
        atexit.register(log, "template")

        @host(axes={"n": range(2)})
        def sweep(state, n):
            assert os.path.isdir(shared.name)
            atexit.register(log, "worker")
            kept.extend([tempfile.TemporaryDirectory(dir="."), open("notes", "a")])
            kept[-1].write("x")
            state.run(nothing)
    """)
    project.run(".", "--isolate", "--repeat", "1")
    assert project.log() == [["worker"], ["worker"], ["template"]]
    assert project.files() == ["bench_it.py", "log", "notes", "results.json"]
    assert (project.folder / "notes").read_text() == "xx"
