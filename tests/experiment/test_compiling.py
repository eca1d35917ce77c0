"""Compiling side by side: the forks, and each compiler that defers to them."""

import math
import os
import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec

import pytest

import adaptbench as ab
from adaptbench import cuda
from adaptbench.backends.cuda.compile import forks, nvrtc
from adaptbench.backends.cuda.compile.queue import CompileQueue, Deferred, defer
from adaptbench.cpp.build import Build
from tests.cpp.conftest import nvcc  # noqa: F401
from tests.support.running import Project, is_alive, until


def run_all(*jobs, secs=math.inf, limit_secs=60):
    ended = forks.run_all(jobs, secs, limit_secs, lambda *_: None)
    return {index: failure and failure.error() for index, failure in ended.items()}


@pytest.fixture
def cores(monkeypatch):
    monkeypatch.setattr(forks, "cores", lambda: 3)


def test_jobs_run_at_the_same_time(cores, tmp_path):
    def meet(name):
        (tmp_path / name).touch()
        until(lambda: len(os.listdir(tmp_path)) == 3, 20)

    assert run_all(*(partial(meet, name) for name in "abc")) == {0: None, 1: None, 2: None}


def test_errors_and_crashes_fail_their_own_job_alone(cores):
    class Local(Exception):
        pass

    def chained():
        raise KeyError("tile") from Local("cannot be pickled")

    def wants_the_gpu():
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")

    ended = run_all(os.abort, chained, partial(os._exit, 3), os.abort, int, wants_the_gpu)

    assert str(ended[0]) == str(ended[3]) == "The compiler crashed (Aborted)."
    assert type(ended[1]) is KeyError and str(ended[1].__cause__) == "Local: cannot be pickled"
    assert str(ended[2]) == "The compiler crashed (status 3)."
    assert ended[4] is ended[5] is None


def test_a_job_past_its_time_is_ended_with_its_children(cores, tmp_path):
    def hang():
        child = subprocess.Popen(["sleep", "60"])
        (tmp_path / "new").write_text(str(child.pid))
        (tmp_path / "new").rename(tmp_path / "pid")
        child.wait()

    assert run_all(hang, lambda: until((tmp_path / "pid").exists), secs=0) == {1: None}
    until(lambda: not is_alive((tmp_path / "pid").read_text()))
    assert "took over 0.1 s" in str(run_all(partial(time.sleep, 60), limit_secs=0.1)[0])


def test_jobs_start_from_both_ends(monkeypatch, tmp_path):
    monkeypatch.setattr(forks, "cores", lambda: 1)
    with open(tmp_path / "order", "wb", buffering=0) as order:
        run_all(*(partial(order.write, b"%d" % job) for job in range(5)))

    assert (tmp_path / "order").read_text() == "04132"


def test_where_no_fork_can_be_made_the_caller_compiles(monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    queue = CompileQueue()
    with queue.collecting(may_defer=True), pytest.raises(Deferred):
        defer({"kernel": int})
    queue.run(math.inf, 60, lambda *_: None)

    with queue.collecting(may_defer=True):
        assert defer({"kernel": int}) is None


def test_a_callable_with_several_kernels_compiles_them_in_waves_before_it_is_timed(tmp_path):
    def need(name):
        if not (tmp_path / name).exists():
            defer({name: lambda: (tmp_path / name).write_text(str(os.getpid()))})
            (tmp_path / name).write_text(str(os.getpid()))

    found = ab.tune(
        lambda kernels: lambda: [need(f"{kernels}-{k}") for k in range(kernels)],
        {"kernels": [1, 3, 10]},
        device="cpu",
    )

    assert all(row["seconds"] for row in found.rows())
    here = sorted(file.name for file in tmp_path.iterdir() if file.read_text() == str(os.getpid()))
    assert here == ["10-8", "10-9"]


def test_a_budget_cuts_compiling_short(cores, tmp_path):
    def make(slow):
        if not (tmp_path / str(slow)).exists():
            defer({slow: lambda: (time.sleep(60 * slow), (tmp_path / str(slow)).touch())})
        return int

    found = ab.tune(make, {"slow": [0, 1]}, budget_secs=0.5, device="cpu")

    assert [row["reason"] for row in found.rows()] == [None, "The time budget ran out."]


def only_in_forks(monkeypatch, owner, name, allowed=lambda *_: False):
    here, real = os.getpid(), getattr(owner, name)

    def checked(*arguments):
        assert os.getpid() != here or allowed(*arguments), "it compiled beside the timing"
        return real(*arguments)

    monkeypatch.setattr(owner, name, checked)


def test_nvrtc_compiles_in_forks_and_its_log_is_the_reason(fake_gpu, monkeypatch, tmp_path):
    monkeypatch.setenv("ADAPTBENCH_CACHE_DIR", str(tmp_path))
    only_in_forks(monkeypatch, nvrtc, "_compile", lambda source, name, *_: name.startswith("adaptbench_"))
    source = 'template <int N> __global__ void work() { static_assert(N < 300, "too wide"); }'

    def make(n):
        cuda.compile(source, f"work<{n}>")
        return lambda: fake_gpu.work(n * 1e-6)

    found = ab.tune(make, {"n": [256, 512, 128]})

    assert [row["status"] for row in found.rows()] == ["best", "lost", "failed"]
    assert "work<512> did not compile: " in repr(found) and "too wide" in repr(found)


def test_nvcc_builds_in_forks(nvcc, monkeypatch, tmp_path):  # noqa: F811
    only_in_forks(monkeypatch, Build, "run")
    (tmp_path / "f.cu").write_text('extern "C" int answer() { return ANSWER; }\n')

    def make(answer):
        return cuda.build(tmp_path / "f.cu", options=[f"-DANSWER={answer}"]).answer.bind()

    found = ab.tune(make, {"answer": ["oops", "42"]}, reference=lambda: 42, device="cpu")

    assert found.best == {"answer": "42"} and '"oops" is undefined' in repr(found)


TRITON = """
    import triton, triton.language as tl
    from tests.support.fake_triton import driver

    @triton.jit
    def inner(BLOCK: tl.constexpr):
        return tl.arange(0, BLOCK)

    @triton.jit
    def kernel(n, BLOCK: tl.constexpr):
        tl.static_assert(BLOCK < 100, "too wide")
        inner(BLOCK)

    triton.runtime.driver.set_active(driver(lambda source, metadata: sum(range(50 ** metadata.num_warps))))
    triton.knobs.compilation.listener = lambda cache_hit, **_: cache_hit or log(os.getpid() == here)
    here, make_ir = os.getpid(), triton.compiler.ASTSource.make_ir
    space = [triton.Config({"BLOCK": b}, num_warps=w) for b, w in [(32, 2), (32, 1), (33, 1), (128, 1)]]
    found = ab.tune(lambda **config: lambda: kernel[(1,)](5, **config), space, device="cpu")
    assert found.triton_config() == space[1] and triton.compiler.ASTSource.make_ir is make_ir
    print(found)
"""


@pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")
def test_triton_compiles_in_forks(tmp_path):
    project = Project(tmp_path)
    project.write(TRITON, "search.py")
    env = project.env | {"TRITON_CACHE_DIR": str(tmp_path / "cache")}

    done = subprocess.run(
        [sys.executable, "search.py"], cwd=tmp_path, env=env, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert project.log() == [["False"], ["False"]]
    assert "too wide" in done.stdout and "power of 2" in done.stdout
