"""Workers are forked from a template where that can work, and start from scratch where it cannot."""

import os
import shutil
import subprocess
import sys
from types import ModuleType

import pytest

from adaptbench.workers import forked, forking
from adaptbench.workers.jobs import Measured
from adaptbench.workers.limits import Limit
from tests.support.running import is_alive, measure, names

THREE = """
log("import", os.getpid(), __name__)

@host(name=__name__, axes={"n": range(3)})
def sweep(state, n):
    log("ran", os.getpid(), __name__)
    state.run(nothing)
"""


def pids(project, event, *module):
    return [line[1] for line in project.log() if line[0] == event and line[2:][: len(module)] == list(module)]


def isolated(project, *at_import, preloaded=False):
    """Run files of three specializations under --isolate. For each, who imported it and who measured."""
    modules = [f"bench_{number}" for number in range(len(at_import))]
    for module, code in zip(modules, at_import, strict=True):
        project.write(code + THREE, f"{module}.py", preloaded=preloaded)
    done = project.run(".", "--isolate")
    assert len(names(project.record())) == 3 * len(modules) and "fork" not in done.stderr.lower()
    assert not any(is_alive(line[1]) for line in project.log())
    return [(pids(project, "import", module), pids(project, "ran", module)) for module in modules]


def test_isolate_imports_once_and_gives_each_a_process(project):
    del project.env["OPENBLAS_NUM_THREADS"]
    for imported, ran in isolated(
        project, "", "import numpy; numpy.ones((500, 500)) @ numpy.ones((500, 500))"
    ):
        assert len(imported) == 1 and len({*imported, *ran}) == 4


def test_where_forking_cannot_work_the_importer_measures(project):
    obstacles = [
        "import threading; threading.Thread(target=time.sleep, args=[100], daemon=True).start()",
        "c = ctypes.CDLL(None); c.pthread_create(ctypes.byref(ctypes.c_ulong()), None, c.pause, None)",
        "server = subprocess.Popen(['sleep', '100'])",
        "data = open(__file__)",
        "os.register_at_fork(after_in_child=os.abort)",
    ]
    for obstacle, (imported, ran) in zip(
        obstacles, isolated(project, *obstacles, preloaded=True), strict=True
    ):
        # The first import was for the plan, and has made way for the other files.
        assert imported[1:] == ran and len(set(ran)) == 3, obstacle


def test_a_lone_file_that_cannot_be_forked_is_measured_by_its_first_import(project):
    ((imported, ran),) = isolated(project, "data = open(__file__)", preloaded=True)
    assert imported == ran and len(set(ran)) == 3


@pytest.mark.parametrize(("looks", "lasting"), [(1000, ["pool"]), (3, [])])
def test_a_thread_that_is_on_its_way_out_is_no_obstacle(monkeypatch, looks, lasting):
    seen = iter([["pool"]] * looks)
    monkeypatch.setattr(forking, "_other_threads", lambda: next(seen, []))
    assert forking._lasting_threads() == lasting


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_loaded_driver_is_no_obstacle_until_it_is_initialized(project):
    source = """
        static int answer = 3;
        int cuInit(int flags) { return answer = 0; }
        int cuDeviceGetCount(int* count) { return answer; }
        int cuCtxGetCurrent(void** context) { return answer; }
    """
    build = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "driver.so", "-xc", "-"]
    subprocess.run(build, input=source, text=True, cwd=project.folder, check=True)
    load = "ctypes.CDLL('./driver.so')"
    (loaded, _), (initialized, ran) = isolated(project, load, f"{load}.cuInit(0)", preloaded=True)
    assert len(loaded) == 1 and initialized[1:] == ran


@pytest.mark.parametrize(("work", "imports"), [("", 1), ("torch.ones(1 << 22).exp()", 3)])
@pytest.mark.skipif(os.cpu_count() < 2, reason="one core needs no pool")
def test_pytorch_is_forked_until_its_pool_has_run(project, work, imports):
    pytest.importorskip("torch")
    project.env["OMP_NUM_THREADS"] = "2"
    ((imported, _),) = isolated(project, f"import torch; {work}")
    assert len(imported) == imports


def test_the_template_leaves_the_gpu_to_its_workers(project):
    project.write("""
        from adaptbench.backends.cuda import info
        from adaptbench.workers import forking
        from tests.support.fake_gpus import install

        preload = forking.preload
        install()
        forking.preload = preload
        info.preflight = lambda settings: log("survey", os.getpid())
        log("import", os.getpid())

        @ab.benchmark(axes={"n": range(2)})
        def kernel(state, n):
            log("ran", os.getpid())
    """)
    project.env.pop("CUDA_VISIBLE_DEVICES", None)
    project.run(".", "--isolate", "--repeat", "1")
    assert pids(project, "survey") == pids(project, "ran")[:1] != pids(project, "import")
    assert len(pids(project, "import")) == 1


@pytest.mark.parametrize("home", ["triton.runtime.cache", "triton.compiler.compiler"])
def test_triton_hashes_itself_once_for_all_forks(monkeypatch, home):
    hashed = []
    for name in ("triton", "triton.runtime.cache", "triton.compiler.compiler"):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    sys.modules[home].triton_key = lambda: hashed.append(home)
    monkeypatch.setattr(forking, "import_module", lambda name: None)
    monkeypatch.setattr(forking, "_gpu_modules", tuple)
    forking.preload([], for_gpu=True)
    assert hashed == [home]


def test_on_a_gpu_the_next_process_starts_while_one_measures_and_none_is_left(fake_gpus):
    fake_gpus.write("""
        from adaptbench.workers import libcuda
        from tests.support.running import until

        libcuda.initialize = lambda: log("driver", os.getpid())
        log("template", os.getpid())
        log("server", os.getppid())

        @ab.benchmark
        def kernel(state):
            until(lambda: (text := open("log").read()).count("driver") > text.count("ran"))
            log("ran", os.getpid())
    """)
    fake_gpus.run(".", "--repeat", "3")
    started, ran = pids(fake_gpus, "driver"), pids(fake_gpus, "ran")
    assert [event for event, _ in fake_gpus.log()[2:]] == ["driver", "ran"] * 3
    assert started[:2] == ran[1:] and len({*started, *ran}) == 4
    assert not any(is_alive(pid) for _, pid in fake_gpus.log())


def test_a_fork_that_hangs_on_start_gives_way_to_a_plain_process(project, monkeypatch):
    project.write("os.register_at_fork(after_in_child=lambda: time.sleep(100))" + THREE, preloaded=True)
    monkeypatch.setattr(forked, "FORKED_START_LIMIT", Limit(0.1))
    with project.worker() as (worker, cases):
        assert isinstance(measure(worker, cases[0]), Measured)
    assert pids(project, "import")[1:] == pids(project, "ran")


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
def test_workers_draw_the_same_numbers_only_if_the_imports_seeded_them(project, library):
    pytest.importorskip(library)
    seed, draw = {
        "random": ("random.seed(1)", "random.random()"),
        "numpy": ("numpy.random.seed(1)", "numpy.random.rand()"),
        "torch": ("torch.manual_seed(1)", "torch.rand(1, dtype=torch.float64).item()"),
    }[library]
    for name, seeding in (("bench_seeded", seed), ("bench_unseeded", "")):
        source = f"""
            import {library}
            {seeding}
            log("import", 0)

            @host(name=__name__, axes={{"n": range(3)}})
            def sweep(state, n):
                log("drew", {draw}, __name__)
                state.run(nothing)
        """
        project.write(source, f"{name}.py", preloaded=True)
    project.run(".", "--isolate")
    drawn = [set(pids(project, "drew", name)) for name in ("bench_seeded", "bench_unseeded")]
    assert len(pids(project, "import")) == 2 and list(map(len, drawn)) == [1, 3]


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
